// Package linediff shows how two texts differ.
//
// It uses no library, since those that were tried are either far from minimal
// (go-udiff, and go-internal where lines repeat) or not bounded in time (sergi/go-diff).
package linediff

import (
	"slices"
	"strings"
)

const (
	// contextLines is how many unchanged lines are shown on each side of a change.
	contextLines = 3
	// maxPairs bounds the pairs of lines that are compared, and so time and memory.
	// Past it, all from the first change to the last is shown as replaced.
	maxPairs = 4 << 20
)

// Compare returns the changed lines and their neighbours, each beginning with "+ ", "- " or two spaces.
// A stretch of unchanged lines that is far from a change becomes "…".
func Compare(before, after string) []string {
	a, b := lines(before), lines(after)
	head, tail, shorter := 0, 0, min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	middle := align(a[head:len(a)-tail], b[head:len(b)-tail])
	return abridge(slices.Concat(marked("  ", a[:head]), middle, marked("  ", a[len(a)-tail:])))
}

func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func marked(mark string, lines []string) (out []string) {
	for _, line := range lines {
		out = append(out, mark+line)
	}
	return out
}

// align marks every line of both texts, keeping as many unchanged as it can.
func align(a, b []string) (out []string) {
	if int64(len(a))*int64(len(b)) > maxPairs {
		return slices.Concat(marked("- ", a), marked("+ ", b))
	}
	common := commonLengths(a, b)
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		switch {
		case a[i] == b[j]:
			out = append(out, "  "+a[i])
			i++
			j++
		case common[i+1][j] >= common[i][j+1]:
			out = append(out, "- "+a[i])
			i++
		default:
			out = append(out, "+ "+b[j])
			j++
		}
	}
	return slices.Concat(out, marked("- ", a[i:]), marked("+ ", b[j:]))
}

// commonLengths returns, at [i][j], the length of the longest common subsequence of a[i:] and b[j:].
func commonLengths(a, b []string) [][]int32 {
	common := make([][]int32, len(a)+1)
	common[len(a)] = make([]int32, len(b)+1)
	for i := range slices.Backward(a) {
		common[i] = make([]int32, len(b)+1)
		for j := range slices.Backward(b) {
			if a[i] == b[j] {
				common[i][j] = common[i+1][j+1] + 1
			} else {
				common[i][j] = max(common[i+1][j], common[i][j+1])
			}
		}
	}
	return common
}

// abridge puts "…" for each stretch of unchanged lines that is far from a change.
func abridge(lines []string) (out []string) {
	changed := func(line string) bool { return line[0] != ' ' }
	skipping := false
	for i, line := range lines {
		near := slices.ContainsFunc(lines[max(0, i-contextLines):min(len(lines), i+contextLines+1)], changed)
		if near {
			out = append(out, line)
		} else if !skipping {
			out = append(out, "  …")
		}
		skipping = !near
	}
	return out
}
