// Package linediff shows how two texts differ.
package linediff

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

var marks = map[udiff.OpKind]string{udiff.Insert: "+ ", udiff.Delete: "- ", udiff.Equal: "  "}

// Compare returns the changed lines and their neighbours, each beginning with "+ ", "- " or two spaces.
// A stretch of unchanged lines that is far from a change becomes "…".
func Compare(before, after string) (out []string) {
	const gap = "  …"
	before, after = endLine(before), endLine(after)
	// It fails only on edits that were not made for this text.
	diff, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	next := 1 // the first line of before that has not been passed
	for _, hunk := range diff.Hunks {
		if hunk.FromLine > next {
			out = append(out, gap)
		}
		next = hunk.FromLine
		for _, line := range hunk.Lines {
			out = append(out, marks[line.Kind]+strings.TrimSuffix(line.Content, "\n"))
			if line.Kind != udiff.Insert {
				next++
			}
		}
	}
	if next <= strings.Count(before, "\n") {
		out = append(out, gap)
	}
	return out
}

// endLine keeps a missing final newline from showing as a change.
func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
