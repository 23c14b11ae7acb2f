package linediff

import (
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
