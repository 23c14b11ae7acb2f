package rules_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// docs/rules.md says how to read and write the files in testdata.

var update = flag.Bool("update", false, "rewrite the effects in testdata, and the manual's diagram")

const (
	titleMark  = "== "
	effectMark = "  -> "
)

// scenario is the part of a file from one title to the next.
type scenario struct {
	file, title string
	// line is the number of the first of its lines.
	line  int
	lines []string
}

func scenarioFiles(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	return paths
}

// readScenarios returns the comment at the top of a file as a scenario without a title.
func readScenarios(t *testing.T, path string) []scenario {
	t.Helper()
	all := []scenario{{file: path, line: 1}}
	for n, line := range strings.Split(strings.TrimSuffix(readFile(t, path), "\n"), "\n") {
		title, isTitle := strings.CutPrefix(line, titleMark)
		if isTitle {
			all = append(all, scenario{file: path, title: title, line: n + 1})
		}
		last := &all[len(all)-1]
		last.lines = append(last.lines, line)
	}
	return all
}

// play returns the scenario's lines with the effects that the rules have now.
func (s scenario) play() (played []string, _ error) {
	w := newWorld()
	for n := 0; n < len(s.lines); n++ {
		line, number := s.lines[n], s.line+n
		if strings.HasPrefix(line, effectMark) {
			continue
		}
		played = append(played, line)
		if line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, titleMark) {
			continue
		}
		var body []string
		for n+1 < len(s.lines) && strings.HasPrefix(s.lines[n+1], "  ") && !strings.HasPrefix(s.lines[n+1], effectMark) {
			n++
			body = append(body, s.lines[n])
		}
		played = append(played, body...)
		effects, err := w.run(line, body)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %s: %w", s.file, number, line, err)
		}
		for _, effect := range effects {
			played = append(played, effectMark+effect)
		}
	}
	return played, nil
}

// difference shows the first line that is not as expected.
func (s scenario) difference(played []string) string {
	n := 0
	for n < len(s.lines) && n < len(played) && s.lines[n] == played[n] {
		n++
	}
	from := func(lines []string) string { return strings.Join(lines[n:min(n+4, len(lines))], "\n") }
	return fmt.Sprintf("%s:%d: %s\nthe file has:\n%s\nthe rules give:\n%s", s.file, s.line+n, s.title, from(s.lines), from(played))
}

func TestScenarios(t *testing.T) {
	for _, path := range scenarioFiles(t) {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			var lines []string
			for _, s := range readScenarios(t, path) {
				played, err := s.play()
				switch {
				case err != nil:
					t.Error(err)
				case !*update && !slices.Equal(played, s.lines):
					t.Error(s.difference(played))
				}
				lines = append(lines, played...)
			}
			if *update && !t.Failed() {
				writeFile(t, path, strings.Join(lines, "\n")+"\n")
			}
		})
	}
}

// A row can pass through several phases in one batch, so the output does not show every transition.
// Instead, those not yet seen are forbidden, and a scenario shows that it takes one by failing on it.
func TestScenariosTakeEveryTransition(t *testing.T) {
	untaken := rules.Transitions()
	for _, path := range scenarioFiles(t) {
		for _, s := range readScenarios(t, path) {
			untaken = withoutTaken(t, s, untaken)
		}
	}
	for _, transition := range untaken {
		t.Errorf("no scenario goes %s", transition)
	}
}

func withoutTaken(t *testing.T, s scenario, untaken []rules.Transition) []rules.Transition {
	t.Helper()
	for len(untaken) > 0 {
		restore := rules.Forbid(untaken)
		_, err := s.play()
		restore()
		if err == nil {
			break
		}
		n := slices.IndexFunc(untaken, func(tr rules.Transition) bool { return strings.Contains(err.Error(), "cannot go "+tr.String()) })
		if n < 0 {
			t.Fatal(err)
		}
		untaken = slices.Delete(untaken, n, n+1)
	}
	return untaken
}
