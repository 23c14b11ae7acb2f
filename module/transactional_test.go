package module_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/libtnb/sqlite"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func (n node) triggerIn(tx *gorm.DB, t job.Trigger) int64 {
	n.Helper()
	id, err := n.TriggerTx(tx, t)
	n.ok(err)
	return id
}

// begin opens a transaction that ends with the test at the latest.
func (s site) begin(db *gorm.DB) *gorm.DB {
	s.Helper()
	tx := db.Begin()
	s.ok(tx.Error)
	s.Cleanup(func() { tx.Rollback() })
	return tx
}

func TestATriggerInATransactionExistsExactlyIfThatCommits(t *testing.T) {
	onEachDB(t, func(s site) {
		var db *gorm.DB
		n, c := s.crewNode(lendsDB(&db))
		n.define("mail", job.Params("stored"))
		hook := func(tx *gorm.DB) {
			if text := tx.Statement.SQL.String(); !strings.Contains(text, "SAVEPOINT") {
				s.Errorf("a callback of the host's saw %q", text)
			}
		}
		hooks := db.Callback()
		s.ok(errors.Join(hooks.Create().Register("host", hook), hooks.Query().Register("host", hook), hooks.Raw().Register("host", hook), hooks.Row().Register("host", hook)))

		for _, session := range []*gorm.DB{db, db.Session(&gorm.Session{PrepareStmt: true}), db.Table("orders").Where("id = 1").WithContext(s.Context())} {
			var kept, undone []int64
			post := func(ids *[]int64, outcome error) func(*gorm.DB) error {
				return func(tx *gorm.DB) error {
					*ids = append(*ids, n.triggerIn(tx, job.Trigger{Job: ref("mail")}))
					return outcome
				}
			}
			s.fails(session.Transaction(post(&undone, errOutOfPaper)), errOutOfPaper)
			s.fails(session.Transaction(func(tx *gorm.DB) error {
				return errors.Join(tx.Transaction(post(&undone, nil)), errOutOfPaper)
			}), errOutOfPaper)
			s.ok(session.Transaction(func(tx *gorm.DB) error {
				s.fails(tx.Transaction(post(&undone, errOutOfPaper)), errOutOfPaper)
				return errors.Join(tx.SavePoint("here").Error, post(&undone, nil)(tx), tx.RollbackTo("here").Error,
					tx.Transaction(post(&kept, nil)), post(&kept, nil)(tx))
			}))
			wantSame(s, "the parameters, right after the commit", n.run(kept[0]).Params, "stored")
			run, err := n.WaitRun(s.Context(), kept[1])
			s.ok(err)
			wantEqual(s, "the run", []string{string(run.State), string(run.Cause)}, []string{"succeeded", "api"})
			for _, id := range undone {
				s.fails(second(n.GetRun(s.Context(), id)), job.ErrNotFound)
			}
			s.settles()
			c.hasDone("mail mail")
		}
	})
}

func TestAnOpenTransactionWithATriggerHoldsNothingUp(t *testing.T) {
	onEachDB(t, func(s site) {
		if strings.HasPrefix(s.url, "sqlite:") {
			s.Skip("it has one writer at a time")
		}
		var db *gorm.DB
		n, _ := s.crewNode(lendsDB(&db))
		n.save("next", workJob("mail", job.Every(time.Second), job.Then("next")))
		mail, open := job.Trigger{Job: ref("mail"), IdempotencyKey: "k"}, s.begin(db)
		pending := n.triggerIn(open, mail)
		s.fails(second(n.GetRun(s.Context(), pending)), job.ErrNotFound)

		s.advance(time.Second)
		n.hasRuns("mail", "1s succeeded")
		first := n.reaches(n.triggered(mail).ID, job.Succeeded)
		for _, count := range []int{1, 50} { // a database may choose a scan for either
			other, last := s.begin(db), int64(0)
			for range count {
				last = n.triggerIn(other, job.Trigger{Job: ref("mail")})
			}
			s.ok(other.Commit().Error)
			n.reaches(last, job.Succeeded)
		}
		n.redefine("mail")
		s.settles()
		wantSame(s, "the dependant's runs", len(n.runs("next")), 53)

		s.ok(open.Commit().Error)
		s.wantText("the reason", n.reaches(pending, job.Skipped).Reason, "idempotency key")
		wantSame(s, "the key's run", n.triggered(mail).ID, first.ID)
	})
}

func TestATriggerNeverSpoilsTheHostsTransaction(t *testing.T) {
	onEachDB(t, func(s site) {
		var db *gorm.DB
		n, c := s.crewNode(lendsDB(&db))
		n.save("", workJob("mail", waitingAtMost(1)), workJob("single", job.OverlapSkip), workJob("manual", job.OnlyBy(job.CauseConsole)))
		release, keyed := c.hold("mail"), job.Trigger{Job: ref("mail"), IdempotencyKey: "k", Params: new("${belfry.date} 订单 ?")}
		c.hold("single")
		busy := n.trigger("single")
		s.wantFault(second(n.TriggerTx(nil, keyed)), job.ErrInvalid, "tx")
		s.wantFault(second(n.TriggerTx(testdb.Open(s, s.url), keyed)), job.ErrInvalid, "tx")

		tx := s.begin(db)
		s.fails(second(n.TriggerTx(tx, job.Trigger{Job: ref("nobody")})), job.ErrNotFound, "shop/nobody")
		s.fails(second(n.TriggerTx(tx, job.Trigger{Job: ref("manual")})), job.ErrRefused)
		s.fails(second(n.TriggerTx(tx, job.Trigger{Job: ref("ma\x00il\xff")})), job.ErrInvalid)
		s.fails(second(n.TriggerTx(tx, job.Trigger{Job: ref("mail"), Params: new("\x00\xff")})), job.ErrInvalid)
		first, repeat := n.triggerIn(tx, keyed), n.triggerIn(tx, keyed)
		for range 3 { // more than may wait
			n.triggerIn(tx, job.Trigger{Job: ref("mail"), Params: new(strings.Repeat("x", job.MaxParamsBytes))})
		}
		later, skipped := n.triggerIn(tx, job.Trigger{Job: ref("mail"), Delay: time.Second}), n.triggerIn(tx, job.Trigger{Job: ref("single")})
		s.ok(tx.Commit().Error)

		s.wantText("the reason", n.reaches(skipped, job.Skipped).Reason, "overlap")
		n.waitsBecause(later, "its time has not come")
		wantSame(s, "the repeat's run", repeat, first)
		n.cancelRun(busy)
		release()
		wantSame(s, "the result", n.reaches(first, job.Succeeded).Result, *keyed.Params)
		s.advance(time.Second)
		s.settles()
		n.hasRuns("mail", "0s succeeded", "0s succeeded", "0s succeeded", "0s succeeded", "1s succeeded")
	})
}

// Such a transaction cannot wait for its turn to write once it has read.
func TestATriggerWaitsItsTurnInADeferredSQLiteTransaction(t *testing.T) {
	s := onSQLite(t)
	db, err := gorm.Open(sqlite.Open(strings.TrimPrefix(s.url, "sqlite:") + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)"))
	s.ok(err)
	pool, err := db.DB()
	s.ok(err)
	s.Cleanup(func() { pool.Close() })
	n, _ := s.crewNode(func(c *module.Config) { c.DB = db })
	n.define("mail", job.OverlapAllow)
	for range 100 {
		s.ok(db.Transaction(func(tx *gorm.DB) error { return second(n.TriggerTx(tx, job.Trigger{Job: ref("mail")})) }))
		s.ok(second(n.Trigger(s.Context(), job.Trigger{Job: ref("mail")}))) // which leaves the node something to write
	}
	s.settles()
	wantSame(s, "the runs", len(n.runs("mail")), 200)
}

func TestATriggerInATransactionNeedsNoSecondConnection(t *testing.T) {
	s := onSQLite(t)
	var db *gorm.DB
	n, _ := s.crewNode(lendsDB(&db), func(c *module.Config) {
		pool, err := c.DB.DB()
		s.ok(err)
		pool.SetMaxOpenConns(1)
	})
	n.define("mail")
	tx := s.begin(db)
	id := n.triggerIn(tx, job.Trigger{Job: ref("mail")})
	s.ok(tx.Commit().Error)
	n.reaches(id, job.Succeeded)
}

// That is more than a node has ids in hand.
func TestThirtyThousandTriggersInOneTransaction(t *testing.T) {
	s := alone(t)
	var db *gorm.DB
	n, c := s.crewNode(lendsDB(&db))
	n.save("mail", workJob("bulk", job.OverlapSkip))
	c.hold("bulk")
	tx, ids := s.begin(db), map[int64]bool{}
	for range 30_000 {
		ids[n.triggerIn(tx, job.Trigger{Job: ref("bulk")})] = true
	}
	last := n.triggerIn(tx, job.Trigger{Job: ref("mail")})
	s.ok(tx.Commit().Error)
	n.reaches(last, job.Succeeded)
	if last >= 1<<53 {
		t.Errorf("id %d is too large for a JSON number", last)
	}
	rows := s.rowCounter()
	s.eventually("all are runs", func() bool { return rows("belfry_inbox") == 0 })
	wantEqual(s, "ids and runs", []int64{int64(len(ids)), rows("belfry_runs")}, []int64{30_000, 30_001})
	s.countersMatch(rows)
}
