package module_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/job"
)

// commitTrigger makes a transaction of one trigger.
func (n node) commitTrigger(db *gorm.DB, t job.Trigger) (id int64, err error) {
	err = db.Transaction(func(tx *gorm.DB) error {
		id, err = n.TriggerTx(tx, t)
		return err
	})
	return id, err
}

// hearsOf waits for an alert that says why a run will not happen.
func (i *inbox) hearsOf(runID int64, why string) {
	i.Helper()
	i.eventually("an alert says "+why, func() bool {
		for _, a := range i.alerts() {
			if a.Run == runID && strings.Contains(a.Text, why) {
				return true
			}
		}
		i.advance(25 * time.Millisecond)
		return false
	})
}

func TestAKeyWhoseRunWillNotHappenIsRefused(t *testing.T) {
	onEachDB(t, func(s site) {
		var db *gorm.DB
		n, c := s.crewNode(lendsDB(&db))
		n.save("cancelled", workJob("replaced", job.OverlapReplace), workJob("skipped", job.OverlapSkip))
		c.hold("replaced")
		c.hold("skipped")
		isRefused := func(t job.Trigger, id int64, state job.State) {
			s.Helper()
			n.reaches(id, state)
			s.fails(second(n.Trigger(s.Context(), t)), job.ErrRefused, fmt.Sprint(id), string(state), "new key")
			s.fails(second(n.commitTrigger(db, t)), job.ErrRefused, fmt.Sprint(id), string(state), "new key")
			answers, err := n.TriggerMany(s.Context(), []job.Trigger{t})
			s.ok(err)
			s.fails(answers[0].Err, job.ErrRefused, fmt.Sprint(id))
		}

		cancelled := job.Trigger{Job: ref("cancelled"), IdempotencyKey: "k", Delay: time.Hour}
		isRefused(cancelled, n.cancelRun(n.triggered(cancelled).ID).ID, job.Cancelled)

		replaced := job.Trigger{Job: ref("replaced"), IdempotencyKey: "k"}
		id := n.triggered(replaced).ID
		n.trigger("replaced")
		isRefused(replaced, id, job.Cancelled)

		skipped := job.Trigger{Job: ref("skipped"), IdempotencyKey: "k", Delay: time.Second}
		id = n.triggered(skipped).ID
		n.trigger("skipped")
		s.advance(time.Second)
		isRefused(skipped, id, job.Skipped)
	})
}

func TestAKeyWhoseRunARestoreHasCancelledIsRefused(t *testing.T) {
	s := onSQLite(t)
	old, keyed := s.node().start(), job.Trigger{Job: ref("mail"), IdempotencyKey: "k"}
	old.save("mail")
	old.triggered(keyed)
	s.ok(old.Stop(s.Context()))
	s.ok(second(s.node().AfterRestore(s.Context())))
	s.fails(second(s.node().start().Trigger(s.Context(), keyed)), job.ErrRefused, "restored")
}

func TestAKeyIsJudgedInsideATransaction(t *testing.T) {
	onEachDB(t, func(s site) {
		var db *gorm.DB
		ops := &inbox{site: s}
		n, c := s.crewNode(lendsDB(&db), ops.as("ops"))
		n.save("mail")
		first := job.Trigger{Job: ref("mail"), IdempotencyKey: "k", Params: new("to Ann")}
		other := job.Trigger{Job: ref("mail"), IdempotencyKey: "k", Params: new("to Bob")}

		tx := s.begin(db)
		id := n.triggerIn(tx, first)
		s.wantFault(second(n.TriggerTx(tx, other)), job.ErrInvalid, "idempotency_key")
		for range 5 {
			wantSame(s, "the run of a repeat in the same transaction", n.triggerIn(tx, first), id)
		}
		s.ok(tx.Commit().Error)
		n.reaches(id, job.Succeeded)

		s.wantFault(second(n.commitTrigger(db, other)), job.ErrInvalid, "idempotency_key")
		again, err := n.commitTrigger(db, first)
		s.ok(err)
		wantSame(s, "the run of a repeat", again, id)
		s.settles()
		c.hasDone("mail")
		n.hasRuns("mail", "0s succeeded")

		c.fail("mail")
		ops.hearsOf(n.trigger("mail"), "")
		wantSame(s, "the alerts, with that of the failure", len(ops.alerts()), 1)
	})
}

func TestAnAcceptedTriggerThatIsSkippedAlerts(t *testing.T) {
	s := onSQLite(t)
	var db *gorm.DB
	ops := &inbox{site: s}
	n, c := s.crewNode(lendsDB(&db), ops.as("ops"))
	for name, delay := range map[string]time.Duration{"now": 0, "later": time.Second} {
		n.define(name, job.OverlapSkip)
		c.hold(name)
		n.trigger(name)
		id, err := n.commitTrigger(db, job.Trigger{Job: ref(name), Delay: delay})
		s.ok(err)
		ops.hearsOf(id, "overlap")
	}
}

func TestWhatATransactionCouldNotSeeAlerts(t *testing.T) {
	onEachDB(t, func(s site) {
		if strings.HasPrefix(s.url, "sqlite:") {
			s.Skip("nothing commits beside a transaction that writes")
		}
		var db *gorm.DB
		ops := &inbox{site: s}
		n, _ := s.crewNode(lendsDB(&db), ops.as("ops"))
		n.save("seen unseen changed deleted narrowed")
		keyed := func(name string) job.Trigger {
			return job.Trigger{Job: ref(name), IdempotencyKey: "k", Delay: time.Hour}
		}
		seen := n.triggered(keyed("seen")).ID

		tx := db.Begin(&sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		s.ok(tx.Error)
		defer tx.Rollback()
		deleted := n.triggerIn(tx, job.Trigger{Job: ref("deleted")}) // which takes the snapshot
		n.cancelRun(seen)
		n.cancelRun(n.triggered(keyed("unseen")).ID)
		n.triggered(job.Trigger{Job: ref("changed"), IdempotencyKey: "k", Params: new("other")})
		s.ok(n.DeleteJob(s.Context(), ref("deleted")))
		n.redefine("narrowed", job.OnlyBy(job.CauseConsole))
		promised := map[int64]string{deleted: "deleted"}
		for name, why := range map[string]string{"seen": "cancelled", "unseen": "cancelled", "changed": "other parameters", "narrowed": "only by"} {
			promised[n.triggerIn(tx, keyed(name))] = why
		}
		s.ok(tx.Commit().Error)
		for id, why := range promised {
			ops.hearsOf(id, why)
		}
	})
}

func TestARetiredJobRefusesATransactionAndTellsOfADependant(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		s.stopClock()
		s.ok(s.deployed(job.Declare("kept"), job.Declare("old")).Stop(s.Context()))
		s.ok(s.deployed(job.Declare("kept")).Stop(s.Context()))
		s.advance(25 * time.Hour)
		var db *gorm.DB
		ops := &inbox{site: s}
		n := s.workNode(succeed, lendsDB(&db), ops.as("ops")).unplugged()
		s.eventually("the job is retired", func() bool { return n.job("old").Retired })
		s.fails(second(n.commitTrigger(db, job.Trigger{Job: ref("old")})), job.ErrRefused, "retired")

		n.define("parent", job.Then("old"))
		n.trigger("parent")
		n.hasRuns("old", "25h skipped")
		ops.hearsOf(n.runs("old")[0].ID, "retired")
	})
}
