package runs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/paging"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// The rules of job.Overview, with times in milliseconds.
const (
	overviewRows   = 10
	lateAfter      = 10_000
	stuckAfterNone = 3_600_000
	stuckFactor    = 3
)

func (a API) GetOverview(ctx context.Context, q job.OverviewQuery) (job.Overview, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) (o job.Overview, err error) {
		scope, period := job.Scope{Executor: q.Executor}, cmp.Or(q.Period.Milliseconds(), 24*engine.HourSpan)
		if err := cmp.Or(check.Scope(scope), check.InvalidIf(period < 0 || period > engine.HoursKept, "period", "it must be between 0s and 30d")); err != nil {
			return o, err
		}
		within, err := c.RequireScopes(ctx, scope, job.MayRead)
		if err != nil {
			return o, err
		}
		mayReadAll, err := c.Allowed(ctx, job.Scope{}, job.MayRead)
		if err != nil {
			return o, err
		}
		now := c.Engine.Now()
		o.At, o.Problems = service.Time(now), problemsWithin(c.Engine.AllProblems(), within, mayReadAll)
		err = c.Read(ctx, func(db *store.Conn) error {
			v := overview{&o, db, within, now}
			return cmp.Or(catalog.CheckExists(db, scope), v.failing(), v.late(), v.stuck(), v.next(), v.history(c.Engine.Fleet(), period))
		})
		return o, err
	})
}

// overview fills in the parts of one.
type overview struct {
	*job.Overview
	db     *store.Conn
	within store.Within
	now    int64
}

// troubles describes runs, in their order.
func (v overview) troubles(rows []*rules.Run, describe func(*job.Trouble)) (troubles []job.Trouble, err error) {
	infos, err := Describe(v.db, rows, false)
	for _, info := range infos {
		t := job.Trouble{Run: info}
		describe(&t)
		troubles = append(troubles, t)
	}
	return troubles, err
}

func (v overview) failing() error {
	states, total, err := v.db.FailingJobs(v.within, overviewRows)
	if err != nil {
		return err
	}
	ids, stateOf := make([]int64, len(states)), map[int64]*rules.JobState{}
	for i, state := range states {
		ids[i], stateOf[state.FailedRun] = state.FailedRun, state
	}
	rows, err := v.db.Runs(ids)
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b *rules.Run) int { return cmp.Compare(stateOf[b.ID].FailedAt, stateOf[a.ID].FailedAt) })
	v.FailingJobs = int(total)
	v.Failing, err = v.troubles(rows, func(t *job.Trouble) { t.Count = stateOf[t.Run.ID].Streak })
	return err
}

func (v overview) late() error {
	lines, err := v.db.LateLines(v.within, v.now-lateAfter)
	if err != nil {
		return err
	}
	// A job may have a line in each phase, and is shown by the head of the older.
	var firsts []store.Line
	waiting := map[int64]int64{}
	for _, line := range lines {
		if waiting[line.StateID] == 0 {
			firsts = append(firsts, line)
		}
		waiting[line.StateID] += line.Runs
	}
	v.LateJobs = len(firsts)
	var rows []*rules.Run
	count := map[int64]int64{}
	for _, line := range firsts[:min(len(firsts), 5*overviewRows)] {
		run, err := v.firstRun(line)
		switch {
		case err != nil:
			return err
		case run == nil || run.IsBackfill:
			v.LateJobs--
		default:
			rows = append(rows, run)
			count[run.ID] = waiting[line.StateID]
		}
		if len(rows) == overviewRows {
			break
		}
	}
	v.Late, err = v.troubles(rows, func(t *job.Trouble) { t.Count = count[t.Run.ID] })
	return err
}

// firstRun returns the run that is first in a line, or whose shard is. It returns nil if the line has gone meanwhile.
func (v overview) firstRun(line store.Line) (*rules.Run, error) {
	ids, err := v.db.FirstIDs(line.Phase, map[int64]store.Head{line.StateID: {N: 1, Of: rules.Never}})
	for err == nil {
		var rows []*rules.Run
		rows, err = v.db.Runs(ids)
		if len(rows) == 0 {
			break
		}
		if rows[0].ParentID == 0 {
			return rows[0], nil
		}
		ids = []int64{rows[0].ParentID}
	}
	return nil, err
}

func (v overview) stuck() error {
	overruns, err := v.db.Overruns(v.within, v.now, stuckFactor, stuckAfterNone)
	if err != nil {
		return err
	}
	usual := map[int64]int64{}
	for _, o := range overruns[:min(len(overruns), overviewRows)] {
		usual[o.ID] = o.UsualDuration
	}
	rows, err := v.db.Runs(slices.Collect(maps.Keys(usual)))
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b *rules.Run) int { return cmp.Compare(a.StartedAt, b.StartedAt) })
	v.StuckRuns = len(overruns)
	v.Stuck, err = v.troubles(rows, func(t *job.Trouble) { t.Usual = millis(usual[t.Run.ID]) })
	return err
}

func (v overview) next() error {
	// A job also wakes for its runs' timers, so more are read than are shown.
	states, err := v.db.SoonestJobs(v.within, 10*overviewRows)
	if err != nil {
		return err
	}
	states = slices.DeleteFunc(states, func(g *rules.JobState) bool { return g.NextDue() == 0 })
	slices.SortStableFunc(states, func(a, b *rules.JobState) int { return cmp.Compare(a.NextDue(), b.NextDue()) })
	var ids []int64
	for _, state := range states[:min(len(states), overviewRows)] {
		ids = append(ids, state.JobID)
	}
	sizes, err := v.db.JobSizes(ids)
	if err != nil {
		return err
	}
	rows, err := v.db.Jobs(store.IDs(sizes[:paging.FitSizes(sizes, len(sizes))]))
	if err != nil {
		return err
	}
	infos, err := catalog.DescribeJobs(v.db, rows, 0)
	infos = slices.DeleteFunc(infos, func(info job.Info) bool { return info.NextAt.IsZero() })
	slices.SortStableFunc(infos, func(a, b job.Info) int { return a.NextAt.Compare(b.NextAt) })
	v.Next = append(v.Next, infos...)
	return err
}

func (v overview) history(fleet *engine.Fleet, period int64) error {
	executorIDs := []int64{0}
	if !v.within.Covers(job.Scope{}) {
		executorIDs = nil
		for _, x := range fleet.Executors {
			if v.within.Covers(job.Scope{Executor: x.NameKey}) {
				executorIDs = append(executorIDs, x.ID)
			}
		}
	}
	if len(executorIDs) == 0 {
		return nil
	}
	span := int64(engine.HourSpan)
	if period <= engine.MinutesKept {
		span = engine.MinuteSpan
	}
	sums := make([]store.Tally, (period+span-1)/span)
	from := v.now - v.now%span - int64(len(sums)-1)*span
	rows, err := v.db.Tallies(executorIDs, span, from)
	for _, row := range rows {
		if i := (row.BeginsAt - from) / span; i < int64(len(sums)) {
			sums[i].Add(row)
		}
	}
	for i, sum := range sums {
		v.History = append(v.History, job.Tally{
			At: service.Time(from + int64(i)*span), Succeeded: sum.Succeeded, Failed: sum.Failed, Dropped: sum.Dropped,
			Started: sum.Started, MeanLateness: millis(sum.LateSum / max(1, sum.Started)), MaxLateness: millis(sum.LateMax),
		})
	}
	return err
}

func millis(n int64) job.Duration { return job.Duration(time.Duration(n) * time.Millisecond) }

// problemsWithin returns the problems that bear on some jobs. Errors and
// nodes' names can tell of anything, so they need the right to read everything.
func problemsWithin(all []job.Problem, within store.Within, mayReadAll bool) (problems []job.Problem) {
	for _, p := range all {
		if p.Job != "" && !within.Covers(store.KeyScope(job.Scope{Executor: p.Executor, Job: p.Job})) {
			continue
		}
		if !mayReadAll {
			p.Node, p.Cause = "", ""
		}
		repeats := func(other job.Problem) bool {
			return other.Summary == p.Summary && other.Node == p.Node && other.Executor == p.Executor && other.Job == p.Job
		}
		if !slices.ContainsFunc(problems, repeats) {
			problems = append(problems, p)
		}
	}
	return problems
}
