package paging

import (
	"errors"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func FuzzPageToken(f *testing.F) {
	for _, seed := range []string{"WyJzaG9wIiwiam9iIl0", "WzEsMl0", "bnVsbA", "WyJcdTAwMDAiXQ", "="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		_, key, err := Open[[2]string](job.Page{Token: token})
		if err != nil {
			if !errors.Is(err, job.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		_, next := Cut([][2]string{key, {}}, 1, func(k [2]string) [2]string { return k })
		if _, again, err := Open[[2]string](job.Page{Token: next}); err != nil || again != key {
			t.Fatalf("%q reads back as %q: %v", key, again, err)
		}
	})
}
