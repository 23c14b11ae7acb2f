package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Transition is a way from one phase to another.
type Transition struct{ From, To Phase }

func (t Transition) String() string { return fmt.Sprintf("from %s to %s", t.From, t.To) }

// Transitions returns all those of the phase table.
func Transitions() (all []Transition) {
	for _, from := range slices.Sorted(maps.Keys(phaseTable)) {
		for _, t := range phaseTable[from].next {
			all = append(all, Transition{from, t.to})
		}
	}
	return all
}

// Forbid takes transitions out of the phase table until restore is called, so that a batch which takes one fails.
func Forbid(forbidden []Transition) (restore func()) {
	whole := phaseTable
	phaseTable = map[Phase]phaseRule{}
	for from, rule := range whole {
		rule.next = slices.DeleteFunc(slices.Clone(rule.next), func(t transition) bool {
			return slices.Contains(forbidden, Transition{from, t.to})
		})
		phaseTable[from] = rule
	}
	return func() { phaseTable = whole }
}

// Diagram returns the phases as Markdown: a Mermaid diagram, and a table of their meanings.
func Diagram() string {
	var arrows, meanings strings.Builder
	order := []Phase{unborn}
	for n := 0; n < len(order); n++ {
		from := order[n]
		for _, t := range phaseTable[from].next {
			fmt.Fprintf(&arrows, "    %s --> %s: %s\n", from, t.to, t.when)
			if !slices.Contains(order, t.to) {
				order = append(order, t.to)
			}
		}
	}
	for _, p := range order[1:] {
		fmt.Fprintf(&meanings, "| `%s` | %s |\n", p, phaseTable[p].meaning)
	}
	return "```mermaid\nstateDiagram-v2\n" + arrows.String() + "```\n\n| Phase | Meaning |\n|---|---|\n" + meanings.String()
}
