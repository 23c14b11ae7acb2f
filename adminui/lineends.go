package adminui

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	lineEnd   = regexp.MustCompile(`\r\n|\r|\n`)
	wholeLine = regexp.MustCompile(`([^\r\n]*)(\r\n|\r|\n)`)
)

// asShown returns a text as a textarea holds it, which is with line feeds only.
func asShown(text string) string { return lineEnd.ReplaceAllLiteralString(text, "\n") }

// withLineEnds gives an edited text the line ends of the stored one. A line that
// was kept has its own, and a new line that of the first kept one, or else a line feed.
func withLineEnds(edited, stored string) string {
	storedEnds := map[string][]string{}
	for _, line := range wholeLine.FindAllStringSubmatch(stored, -1) {
		storedEnds[line[1]] = append(storedEnds[line[1]], line[2])
	}
	lines := strings.Split(edited, "\n")
	ends, usual := make([]string, len(lines)-1), ""
	for i := range ends {
		kept := storedEnds[lines[i]]
		if len(kept) > 0 {
			ends[i], storedEnds[lines[i]] = kept[0], kept[1:]
			usual = cmp.Or(usual, ends[i])
		}
	}
	for i, end := range ends {
		lines[i] += cmp.Or(end, usual, "\n")
	}
	return strings.Join(lines, "")
}
