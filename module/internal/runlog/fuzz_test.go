package runlog

import (
	"errors"
	"maps"
	"testing"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

func FuzzToken(f *testing.F) {
	for _, seed := range []string{"", "AgQ", "AgYEAQ", "Ag", "____________AQ", "not a token"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		marks, err := parseToken(token)
		if err != nil {
			if !errors.Is(err, job.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		maps.DeleteFunc(marks, func(_ int64, m mark) bool { return m == mark{} })
		var attempts []Attempt
		for id, m := range marks {
			if attempts = append(attempts, Attempt{Attempt: rules.Attempt{ID: id}}); m.offset < 0 {
				t.Fatalf("the offset is %d", m.offset)
			}
		}
		if again, err := parseToken(formatToken(attempts, marks)); err != nil || !maps.Equal(again, marks) {
			t.Fatalf("%v reads back as %v: %v", marks, again, err)
		}
	})
}
