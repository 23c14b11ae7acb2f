package main

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "5") // the trials mostly wait; the command line overrides this
	os.Exit(testdb.Main(m))
}

func TestEveryWorkAndTargetIsCountedInFull(t *testing.T) {
	for text := range strings.FieldsSeq(`second/xxl-job:5 mixed/http:5 slow/go-executor:5x2 retries/xxl-job:4 shards/in-process:8 workflows/go-executor:8
		logs/in-process:5 purged/in-process:2 queue/in-process:2 trigger/in-process:2 paced-tx/in-process:5
		paced-other/in-process:5 paced-api/go-executor:5`) {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			s := settings{url: testdb.URL(t, testdb.MariaDB), length: time.Second}
			if err := run(t.Context(), s, []string{text}, &out); err != nil || !strings.Contains(out.String(), text) {
				t.Fatalf("%v after:\n%s", err, &out)
			}
		})
	}
}

func TestTheTallyShowsWhatWentWrong(t *testing.T) {
	var seen tally
	first := time.UnixMicro(5000)
	for _, label := range []string{"0-0-5000", "0-0-5000", "1-0-5000", "1-1-5000", "1-1-6500"} {
		seen.note(parseLabel(label), first.Add(2*time.Second))
	}
	o := seen.outcome([]firing{{0, 0, 5000}, {0, 0, 6000}, {1, 0, 5000}, {1, 1, 5000}}, first, time.Second, usage{})
	if o.missed != 1 || o.doubled != 2 || o.worst != 2*time.Second {
		t.Fatalf("got %+v", o)
	}
}
