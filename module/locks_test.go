package module_test

import (
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// onEachServer leaves out SQLite, where one writer locks everything.
func onEachServer(t *testing.T, test func(site)) {
	onEachDB(t, func(s site) {
		if testdb.Open(s, s.url).Name() != "sqlite" {
			test(s)
		}
	})
}

// lockRow keeps a row locked, as a frozen node would, until unlock is called.
func (s site) lockRow(query string, args ...any) (unlock func()) {
	s.Helper()
	tx := testdb.Open(s, s.url).Begin()
	s.Cleanup(func() { tx.Rollback() })
	s.ok(tx.Exec(query+" FOR UPDATE", args...).Error)
	return func() { s.ok(tx.Rollback().Error) }
}

func (n node) lockJob(name string) (unlock func()) {
	return n.lockRow("SELECT id FROM belfry_states WHERE id = ?", n.job(name).ID)
}

// triggerAside makes one call in the background, and passes on its answers.
func (n node) triggerAside(names ...string) <-chan []job.Triggered {
	var triggers []job.Trigger
	for _, name := range names {
		triggers = append(triggers, job.Trigger{Job: ref(name)})
	}
	answered := make(chan []job.Triggered, 1)
	go func() {
		answers, err := n.TriggerMany(n.Context(), triggers)
		if err != nil {
			n.Error(err)
		}
		answered <- answers
	}()
	return answered
}

func (n node) triggerInTx(name string) (id int64) {
	n.Helper()
	n.ok(n.db.Transaction(func(tx *gorm.DB) (err error) {
		id, err = n.TriggerTx(tx, job.Trigger{Job: ref(name)})
		return err
	}))
	return id
}

func TestALockedJobHoldsUpNoOtherJobsTriggersOrResults(t *testing.T) {
	onEachServer(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.define("locked", job.OverlapAllow)
		n.define("free", job.OverlapAllow)
		n.define("partner", job.OverlapAllow)
		started := n.trigger("locked")
		attempt := p.nextOf(started)

		unlock := n.lockJob("locked")
		attempt.end(nil)
		answered := n.triggerAside("locked", "partner")
		posted := n.triggerInTx("locked")
		for _, trigger := range []func(string) int64{n.trigger, n.triggerInTx, n.trigger, n.triggerInTx} {
			id := trigger("free")
			p.nextOf(id).end(nil)
			n.reaches(id, job.Succeeded)
		}
		wantSame(s, "the state of the locked job's run", n.run(started).State, job.Running)
		wantSame(s, "runs of a call that also names the locked job", len(n.runs("partner")), 0)

		unlock()
		n.reaches(started, job.Succeeded)
		n.reaches(posted, job.Running)
		answers := <-answered
		wantSame(s, "answers", len(answers), 2)
		for _, answer := range answers {
			s.ok(answer.Err)
			n.reaches(answer.Run.ID, job.Running)
		}
		wantSame(s, "runs of the locked job", len(n.runs("locked")), 3)
		wantSame(s, "runs of its partner", len(n.runs("partner")), 1)
	})
}

func TestALockedLimitOfAnExecutorRefusesNoTrigger(t *testing.T) {
	onEachServer(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.apply(job.Executor{Name: "shop", MaxRunning: 5})
		n.define("sync", job.OverlapAllow)
		first := n.trigger("sync")
		attempt := p.nextOf(first)

		var limit string
		s.ok(n.db.Raw("SELECT name FROM belfry_counters WHERE name LIKE 'limit:%'").Scan(&limit).Error)
		unlock := s.lockRow("SELECT value FROM belfry_counters WHERE name = ?", limit)
		second := n.trigger("sync")
		attempt.end(nil)
		n.reaches(first, job.Succeeded)
		wantSame(s, "the state of a run that needs the limit", n.run(second).State, job.Waiting)

		unlock()
		p.nextOf(second)
	})
}

func TestATriggerFollowsANameToItsNewJob(t *testing.T) {
	onEachDB(t, func(s site) {
		a, b := s.workNode(succeed), s.workNode(succeed)
		a.define("sync")
		a.reaches(a.trigger("sync"), job.Succeeded)

		s.ok(b.DeleteJob(s.Context(), ref("sync")))
		_, err := a.Trigger(s.Context(), job.Trigger{Job: ref("sync")})
		s.fails(err, job.ErrNotFound, "sync")

		b.define("sync")
		id := a.trigger("sync")
		wantSame(s, "the new job's run", b.runs("sync")[0].ID, id)
	})
}

func TestAResultThatCameInTimeOutlastsALockOfItsJob(t *testing.T) {
	onEachServer(t, func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle)
		n.define("sync", job.Timeout(time.Hour))
		id := n.trigger("sync")
		attempt := p.nextOf(id)

		unlock := n.lockJob("sync")
		attempt.end(nil)
		s.eventually("the job has been told of the result", func() bool {
			var messages int64
			s.ok(n.db.Table("belfry_inbox").Count(&messages).Error)
			return messages > 0
		})
		n.passTo(2 * time.Hour)
		unlock()
		n.reaches(id, job.Succeeded)
	})
}
