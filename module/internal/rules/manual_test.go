package rules_test

import (
	"os"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/internal/rules"
)

const manualPage = "../../../docs/rules.md"

func TestTheManualShowsThePhaseTable(t *testing.T) {
	const begin, end = "<!-- begin phases -->\n", "<!-- end phases -->\n"
	page := readFile(t, manualPage)
	before, rest, hasBegin := strings.Cut(page, begin)
	_, after, hasEnd := strings.Cut(rest, end)
	if !hasBegin || !hasEnd {
		t.Fatalf("%s needs the lines %q and %q", manualPage, begin, end)
	}
	current := before + begin + "\n" + rules.Diagram() + "\n" + end + after
	switch {
	case current == page:
	case *update:
		writeFile(t, manualPage, current)
	default:
		t.Errorf("the diagram in %s is stale; run this test with -update", manualPage)
	}
}

func TestTheManualListsEveryCommand(t *testing.T) {
	page := readFile(t, manualPage)
	for name := range commands {
		if !strings.Contains(page, "`"+name+"`") && !strings.Contains(page, "`"+name+" ") {
			t.Errorf("%s does not list the command %s", manualPage, name)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n") // Git may have changed the line ends
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
