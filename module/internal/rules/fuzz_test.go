package rules

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

func FuzzVariables(f *testing.F) {
	f.Add(`{"day":"${belfry.date}","part":${belfry.shard}}`, "eu")
	f.Add("${belfry.shard_param}${belfry.shard_param}", "${belfry.run_id}")
	f.Add("${belfry.${belfry.date}} ${belfry.nothing} ${belfry.", "}")
	f.Add("${belfry.shard_param}${belfry.", "")
	f.Add("${belfry..date} ${belfry.shard} ${belfry..${belfry.date}} ${belfry..", "")
	variable := regexp.MustCompile(`\$\{belfry\.([^}]*)\}`)
	f.Fuzz(func(t *testing.T, text, shardParam string) {
		values := taskVariables(&work.Task{RunID: 7, Shard: 3, ShardParam: shardParam, ScheduledAt: time.Unix(1_800_000_000, 0).UTC()})
		allKnown := true
		want := variable.ReplaceAllStringFunc(text, func(written string) string {
			if strings.HasPrefix(written, "${belfry..") {
				return strings.Replace(written, "..", ".", 1)
			}
			value, known := values(variable.FindStringSubmatch(written)[1])
			if !known {
				allKnown = false
				return written
			}
			return value
		})
		if got := expand(text, values); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		if got := expand(job.Escape(text), values); got != text {
			t.Fatalf("escaped, it comes back as %q", got)
		}
		if CheckVariables(text, shardParam) == nil && (!allKnown || len(want) > job.MaxParamsBytes) {
			t.Fatal("it passed the check")
		}
	})
}

func FuzzTrace(f *testing.F) {
	f.Add("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "a=1, b=2")
	f.Add("01-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01-more", " \xff")
	f.Fuzz(func(t *testing.T, parent, state string) {
		stored := encodeTrace(job.Trace{Parent: parent, State: state})
		if again := encodeTrace(decodeTrace(stored)); again != stored || len(stored) > 400 { // the width of its column
			t.Fatalf("%q is stored again as %q", stored, again)
		}
	})
}
