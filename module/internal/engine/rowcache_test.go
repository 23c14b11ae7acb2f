package engine

import (
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/internal/rules"
)

func TestARowIsRecalledOnlyWhileEveryVersionSinceHasBeenOurs(t *testing.T) {
	m := rowCache{chains: map[int64]chain{}, rows: map[int64]cachedRow{}}
	write := func(from, to int64, rows ...rules.Run) {
		j := rules.JobChange{Change: rules.Change[rules.JobState]{Was: &rules.JobState{Version: from}, Now: &rules.JobState{JobID: 1, Version: to, ActiveRuns: 1}}}
		for _, row := range rows {
			row.JobID = 1
			j.Runs = append(j.Runs, rules.Change[rules.Run]{Now: &row})
		}
		m.remember([]rules.JobChange{j}, 0)
	}
	expect := func(what string, version, id int64, want bool) {
		t.Helper()
		rows, unknown := m.recall([]int64{id}, map[int64]*rules.Job{1: {State: &rules.JobState{Version: version}}})
		if got := len(rows) == 1; got != want || len(rows)+len(unknown) != 1 {
			t.Errorf("%s: recalled %v, and left %v", what, got, unknown)
		}
	}
	running := func(id int64) rules.Run { return rules.Run{ID: id, Phase: rules.Running} }

	write(10, 11, running(1), running(2), running(3))
	write(11, 12, rules.Run{ID: 2, Phase: rules.Done}, rules.Run{ID: 3, Phase: rules.Running, Output: strings.Repeat("x", rememberBytes)})
	expect("after two commits of ours", 12, 1, true)
	expect("a row that has ended", 12, 2, false)
	expect("a row that has grown too large", 12, 3, false)
	expect("after our commit has failed", 11, 1, false)
	expect("after another node's commit", 99, 1, false)

	write(99, 13, running(4))
	expect("a row from before another node's commit", 13, 1, false)
	expect("a row from after it", 13, 4, true)

	write(13, 14, running(5)) // it has lost its lock, and will fail
	write(13, 15, running(6))
	expect("a row of a failed commit that another of ours overtook", 15, 5, false)
}
