package module_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module/job"
)

// moveLog has the database note each committed change of a run, so that no state goes unseen.
const moveLog = `
CREATE TABLE moves (n INTEGER PRIMARY KEY, run, was, became, phase, kept_time, kept_count);
CREATE TRIGGER note_move AFTER UPDATE ON belfry_runs WHEN old.parent_id = 0 BEGIN
  INSERT INTO moves VALUES (NULL, old.id, old.state, new.state, new.phase, old.scheduled_at = new.scheduled_at, old.number <= new.number);
END`

type move struct {
	N, Run, Phase       int64
	Was, Became         job.State
	KeptTime, KeptCount bool
}

type shardOf struct {
	run   int64
	shard int
}

type attemptOf struct {
	shardOf
	number int
}

// walk takes random steps with two jobs: "one", which has one run at a time, and "two", which may have two.
type walk struct {
	node
	*rand.Rand
	db      *gorm.DB
	rows    func(string, ...any) int64
	handler puppet
	elapsed time.Duration

	atWork    []puppetCall
	started   map[attemptOf]bool
	succeeded map[shardOf]bool
	// reruns counts those that were granted, and reopened those that were seen in the database.
	reruns, reopened map[int64]int
	lastMove         int64
}

func oneOf[T any](w *walk, from ...T) T { return from[w.IntN(len(from))] }

func (w *walk) edit(name string) error {
	options := []job.Option{
		job.Shards{Count: oneOf(w, 0, 0, 2)}, job.Timeout(oneOf(w, 0, 15*time.Second)), waitingAtMost(oneOf(w, 1, 3)),
		oneOf(w, job.Retry{}, job.Retry{Times: 1}, job.Retry{Times: 1, Backoff: job.Duration(5 * time.Second)}),
		oneOf(w, job.LateOnce, job.LateSkip), job.Every(oneOf(w, 20*time.Second, time.Hour)),
		oneOf(w, job.OverlapQueue, job.OverlapSkip, job.OverlapReplace),
	}
	if name == "two" {
		options = append(options, job.OverlapAllow, job.Edit(func(d *job.Definition) { d.MaxRunning = 2 }))
	}
	return w.trySave(workJob(name, options...))
}

func (w *walk) step() error {
	ctx, name := w.Context(), oneOf(w, "one", "two")
	var id int64
	if runs := w.runs(name); len(runs) > 0 {
		id = oneOf(w, runs[max(0, len(runs)-5):]...).ID
	}
	switch w.IntN(16) {
	case 0, 1, 2:
		return second(w.Trigger(ctx, job.Trigger{Job: ref(name), Delay: oneOf(w, 0, 0, 10*time.Second)}))
	case 3, 4:
		run, err := w.CancelRun(ctx, id)
		if err == nil && !run.State.Final() {
			w.Fatalf("a cancel left %+v", run)
		}
		return err
	case 5, 6, 7:
		_, err := w.Rerun(ctx, id, oneOf(w, job.RerunWhole, job.RerunFailed))
		if err == nil {
			w.reruns[id]++
		}
		return err
	case 8:
		return w.edit(name)
	case 9:
		return oneOf(w, w.PauseJob, w.ResumeJob, w.ResumeJob)(ctx, ref(name))
	case 10:
		w.elapsed += oneOf(w, 6*time.Second, 20*time.Second, 100*time.Second)
		w.passTo(w.elapsed)
	default:
		if len(w.atWork) > 0 {
			w.end(w.IntN(len(w.atWork)), oneOf(w, nil, nil, errOutOfPaper, job.NoRetry(errOutOfPaper)))
		}
	}
	return nil
}

func (w *walk) end(i int, result error) {
	call := w.atWork[i]
	w.atWork = slices.Delete(w.atWork, i, i+1)
	if result == nil {
		w.succeeded[shardOf{call.ID, call.Shard}] = true
	}
	call.end(result)
}

// check holds at any moment, so it need not wait for the node to come to rest.
func (w *walk) check() {
	for len(w.handler.calls) > 0 {
		call := <-w.handler.calls
		w.atWork = append(w.atWork, call)
		if call.Attempt > 2*(1+w.reruns[call.ID]) {
			w.Fatalf("run %d has attempt %d after %d reruns", call.ID, call.Attempt, w.reruns[call.ID])
		}
		attempt := attemptOf{shardOf{call.ID, call.Shard}, call.Attempt}
		if w.started[attempt] {
			w.Fatalf("%+v started twice", attempt)
		}
		w.started[attempt] = true
	}

	var moves []move
	w.ok(w.db.Raw("SELECT * FROM moves WHERE n > ? ORDER BY n", w.lastMove).Scan(&moves).Error)
	for _, m := range moves {
		if w.lastMove = m.N; m.Was.Final() && !m.Became.Final() {
			w.reopened[m.Run]++
		}
		for rule, broken := range map[string]bool{
			"only a rerun changes a final state":          m.Was.Final() && m.Became.Final() && m.Was != m.Became || w.reopened[m.Run] > w.reruns[m.Run],
			"history has only final states":               m.Phase == 0 && !m.Became.Final(),
			"a run keeps its time, and counts only up":    !m.KeptTime || !m.KeptCount,
			"a run succeeds only if its handler has said": m.Became == job.Succeeded && !w.succeeded[shardOf{m.Run, 0}],
		} {
			if broken {
				w.Fatalf("%+v breaks the rule that %s", m, rule)
			}
		}
	}
	w.countersMatch(w.rows)
	wantSame(w.site, "the jobs with more runs at once than they may have",
		w.rows("belfry_states JOIN belfry_jobs USING (id) WHERE active_runs > CASE name WHEN 'two' THEN 2 ELSE 1 END"), 0)
}

// finish lets all work succeed, after which nothing may be left open.
func (w *walk) finish() {
	w.ok(errors.Join(w.PauseJob(w.Context(), ref("one")), w.PauseJob(w.Context(), ref("two"))))
	if w.elapsed > 0 { // passTo's own runs have no instance
		w.ok(w.DeleteJob(w.Context(), ref("clock/mark")))
	}
	w.eventually("every run has ended", func() bool {
		for w.check(); len(w.atWork) > 0; {
			w.end(0, nil)
		}
		w.advance(time.Second)
		return w.rows("belfry_runs WHERE phase <> 0") == 0
	})
	w.check()
	w.settles()
	wantEqual(w.site, "the runs that were opened again", w.reopened, w.reruns)
}

func TestRunsKeepTheirRulesThroughRandomSteps(t *testing.T) {
	t.Parallel()
	seeds := uint64(2)
	if need.Long() {
		seeds = 60
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := onSQLite(t)
			w := &walk{
				Rand: rand.New(rand.NewPCG(seed, 0)), handler: s.puppet(), rows: s.rowCounter(),
				started: map[attemptOf]bool{}, succeeded: map[shardOf]bool{}, reruns: map[int64]int{}, reopened: map[int64]int{},
			}
			w.node = s.workNode(w.handler.handle, lendsDB(&w.db))
			s.ok(errors.Join(w.db.Exec(moveLog).Error, w.edit("one"), w.edit("two")))
			for range 120 {
				if err := w.step(); !errors.Is(err, job.ErrRefused) && !errors.Is(err, job.ErrNotFound) {
					s.ok(err)
				}
				w.check()
			}
			w.finish()
		})
	}
}
