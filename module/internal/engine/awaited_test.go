package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
)

func TestANodeLooksForACommitSoonAndNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a awaitedCommits
		a.add(1) // it is rolled back
		began, looks := time.Now(), 0
		for look := a.nextLook(); look != wait.Forever; look = a.nextLook() {
			before := time.Now()
			time.Sleep(look)
			looks++
			if before.Sub(began) < 100*time.Millisecond && time.Since(before) > 5*time.Millisecond {
				t.Errorf("after %s it waited %s", before.Sub(began), time.Since(before))
			}
		}
		if looks < 20 || looks > 120 {
			t.Errorf("it looked %d times", looks)
		}

		sooner := a.add(2)
		if !sooner || a.nextLook() == wait.Forever {
			t.Error("it does not look for a later trigger")
		}
		a.remove([]*rules.Message{{ID: 2}})
		if a.nextLook() != wait.Forever {
			t.Error("it goes on looking after that has arrived")
		}
	})
}
