package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
)

func TestANodeLooksForACommitSoonAndNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := awaitedCommits{sooner: newSignal()}
		a.add(1) // it is rolled back
		began, looks := time.Now(), 0
		for look := a.nextLook(); look != nil; look = a.nextLook() {
			before := time.Now()
			<-look
			looks++
			if before.Sub(began) < 100*time.Millisecond && time.Since(before) > 5*time.Millisecond {
				t.Errorf("after %s it waited %s", before.Sub(began), time.Since(before))
			}
		}
		if looks < 20 || looks > 120 {
			t.Errorf("it looked %d times", looks)
		}

		<-a.sooner
		a.add(2)
		if len(a.sooner) == 0 || a.nextLook() == nil {
			t.Error("it does not look for a later trigger")
		}
		a.remove([]*rules.Message{{ID: 2}})
		if a.nextLook() != nil {
			t.Error("it goes on looking after that has arrived")
		}
	})
}
