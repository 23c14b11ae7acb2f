package check

import (
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/internal/canonical"
)

func FuzzName(f *testing.F) {
	for _, seed := range []string{" Close-Day ", "Straße", "e\u0301", "\u200b", "ᏸ", "İ", strings.Repeat("ΐ", 64)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		key, err := Key("name", name)
		if err != nil {
			return
		}
		if again := canonical.Key(key); again != key || len(key) > 400 { // the width of its column
			t.Fatalf("the key %+q has the key %+q", key, again)
		}
	})
}
