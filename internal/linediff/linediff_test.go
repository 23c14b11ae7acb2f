package linediff

import (
	"fmt"
	"strings"
	"testing"
)

func TestCompare(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"", "", ""},
		{"a\nb", "a\nb\n", "  …"},
		{"a", "a\nb", "  a|+ b"},
		{"a\n1\n2\n3\n4\n5\n6\nb", "1\n2\n3\n4\n5\n6", "- a|  1|  2|  3|  4|  5|  6|- b"},
		{"a\n1\n2\n3\n4\n5\n6\n7\nb", "1\n2\n3\n4\n5\n6\n7", "- a|  1|  2|  3|  …|  5|  6|  7|- b"},
		{"1\n2\n3\n4\n5\n6\n7\n8", "1\n2\n3\n4\nx\n5\n6\n7\n8", "  …|  2|  3|  4|+ x|  5|  6|  7|  …"},
	} {
		got := strings.Join(Compare(c.before, c.after), "|")
		if got != c.want {
			t.Errorf("%q to %q: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestScatteredChangesShowOnlyTheirOwnLines(t *testing.T) {
	for _, distinct := range []int{1000, 7} { // lines repeat in YAML and in scripts
		var before, after strings.Builder
		for i := range 1000 {
			fmt.Fprintln(&before, "line", i%distinct)
			if i%10 == 5 {
				fmt.Fprintln(&after, "changed", i)
			} else {
				fmt.Fprintln(&after, "line", i%distinct)
			}
		}
		removed, added := countChanges(Compare(before.String(), after.String()))
		if removed != 100 || added != 100 {
			t.Errorf("%d distinct lines: %d removed and %d added, want 100 of each", distinct, removed, added)
		}
	}
}

func TestAStretchTooLongToCompareIsShownAsReplaced(t *testing.T) {
	before := "same\na\n" + strings.Repeat("\n", 100_000) + "b\nsame"
	after := "same\nc\n" + strings.Repeat("\n", 90_000) + "d\nsame"
	removed, added := countChanges(Compare(before, after))
	if removed != 100_002 || added != 90_002 {
		t.Errorf("%d removed and %d added", removed, added)
	}
}

func countChanges(diff []string) (removed, added int) {
	text := "\n" + strings.Join(diff, "\n")
	return strings.Count(text, "\n- "), strings.Count(text, "\n+ ")
}
