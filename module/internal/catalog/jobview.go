package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"strings"

	"github.com/belfryhq/belfry/internal/listing"
	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/paging"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// QueryJob is access.Query for what belongs to one job, which the caller must be allowed to read.
func QueryJob[T any](ctx context.Context, caller access.Caller, ref job.Ref, read func(*access.Call, *store.Conn, *store.Job) (T, error)) (T, error) {
	return access.Query(ctx, caller, func(c *access.Call) (none T, _ error) {
		if err := c.RequireOnJob(ctx, ref, job.MayRead); err != nil {
			return none, err
		}
		return readJob(ctx, c, ref, read)
	})
}

func readJob[T any](ctx context.Context, c *access.Call, ref job.Ref, read func(*access.Call, *store.Conn, *store.Job) (T, error)) (T, error) {
	return store.Get(ctx, c.Engine.Store, func(db *store.Conn) (none T, _ error) {
		row, err := FindJob(db, ref)
		if err != nil {
			return none, err
		}
		return read(c, db, row)
	})
}

func (a API) GetJob(ctx context.Context, ref job.Ref) (job.Info, error) {
	return QueryJob(ctx, a.Caller, ref, describeJob)
}

func describeJob(_ *access.Call, db *store.Conn, row *store.Job) (job.Info, error) {
	infos, err := DescribeJobs(db, []*store.Job{row}, 0)
	if err != nil {
		return job.Info{}, err
	}
	return infos[0], nil
}

// StatesOf returns the jobs' states by id, and the zero state for one that has been purged.
func StatesOf(db *store.Conn, jobIDs []int64) (map[int64]rules.JobState, error) {
	rows, err := db.JobStates(jobIDs)
	states := make(map[int64]rules.JobState, len(rows))
	for _, state := range rows {
		states[state.JobID] = *state
	}
	return states, err
}

// DescribeJobs returns the jobs as they stand, each with that many of its latest runs.
func DescribeJobs(db *store.Conn, rows []*store.Job, recentRuns int) ([]job.Info, error) {
	ids := make([]int64, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	states, err := StatesOf(db, ids)
	if err != nil {
		return nil, err
	}
	recent, err := db.RecentRuns(ids, recentRuns)
	if err != nil {
		return nil, err
	}
	infos := make([]job.Info, len(rows))
	for i, row := range rows {
		state := states[row.ID]
		infos[i] = job.Info{
			ID: row.ID, Executor: row.ExecutorName, Source: row.Source, Version: row.Version,
			Paused: state.Halt&anyPause != 0, Retired: state.Halt&rules.Retired != 0,
			NextAt: service.Time(state.NextDue()), Running: int(state.ActiveRuns), Waiting: int(state.WaitingRuns), FailedRun: state.FailedRun,
		}
		for _, r := range recent[row.ID] {
			infos[i].Recent = append(infos[i].Recent, describeRecent(r))
		}
		// A job that cannot be read must not hide the others.
		d, err := strictDefinition(row)
		if err == nil {
			d, err = redact(d)
		} else {
			d, _ = RedactedDefinition(row)
		}
		infos[i].Definition, infos[i].Unreadable = d, messageOf(err)
		infos[i].SchedulesInWords = wording.Schedules(infos[i].Definition.Schedules...)
		if state.Halt == rules.StartedThere {
			infos[i].PauseReasonPhrase = job.Phrasef("imported, and waiting for the move to end")
		}
		if state.Halt&rules.PausedByFailures != 0 {
			infos[i].PauseReasonPhrase = job.Phrasef("%d runs in a row failed", infos[i].Definition.PauseAfter)
		}
		if reason := infos[i].PauseReasonPhrase; reason != nil {
			infos[i].PauseReason = reason.Text
		}
	}
	return infos, nil
}

// RedactedDefinition decodes a stored job, with its secrets hidden. One that is damaged comes with an error, and only its names.
func RedactedDefinition(row *store.Job) (d job.Definition, err error) {
	if err := json.Unmarshal([]byte(row.Spec), &d); err != nil {
		return job.Definition{Name: row.Name, Handler: row.Handler}, err
	}
	return redact(d)
}

func strictDefinition(row *store.Job) (job.Definition, error) {
	return service.Decode[job.Definition]("job "+RefOf(row).String(), row.Spec)
}

func redact(d job.Definition) (job.Definition, error) {
	d.Schedules = withDialects(d.Schedules)
	return httpjob.MapSecrets(d, func(_, _ string) (string, error) { return job.Hidden, nil })
}

func (a API) ListScriptVersions(ctx context.Context, ref job.Ref) ([]job.ScriptVersion, error) {
	return listing.All(func(p job.Page) ([]job.ScriptVersion, string, error) { return a.ListScriptVersionsPage(ctx, ref, p) })
}

func (a API) ListScriptVersionsPage(ctx context.Context, ref job.Ref, wanted job.Page) ([]job.ScriptVersion, string, error) {
	return access.QueryPage(ctx, a.Caller, func(c *access.Call) (p paging.Page[job.ScriptVersion], err error) {
		size, before, err := paging.Open[int64](wanted)
		if err := cmp.Or(c.RequireOnJob(ctx, ref, job.MayRead), err); err != nil {
			return p, err
		}
		return readJob(ctx, c, ref, func(_ *access.Call, db *store.Conn, row *store.Job) (paging.Page[job.ScriptVersion], error) {
			sizes, err := db.ScriptSizes(row.ID, cmp.Or(before, math.MaxInt64))
			if err != nil {
				return p, err
			}
			ids, next := paging.CutSizes(sizes, size)
			p.Next = next
			scripts, err := db.Scripts(row.ID, ids)
			for _, script := range scripts {
				p.Items = append(p.Items, job.ScriptVersion{
					Version: script.Version, Script: job.Script{Language: script.Language, Source: script.Source}, SavedAt: service.Time(script.SavedAt),
				})
			}
			return p, err
		})
	})
}

func (a API) ListJobs(ctx context.Context, q job.Query) ([]job.Info, string, error) {
	return access.QueryPage(ctx, a.Caller, func(c *access.Call) (p paging.Page[job.Info], err error) {
		size, after, err := paging.Open[[2]string](q.Page)
		scope := job.Scope{Executor: q.Executor}
		words := strings.Fields(canonical.Key(q.Search))
		err = cmp.Or(err, check.Scope(scope), check.Text("page_token", after[0]+after[1], 1000),
			check.Text("search", q.Search, 400), check.InvalidIf(len(words) > 8, "search", "it may have eight words"), check.Count("recent", q.Recent, 20),
			check.Choice("status", q.Status, job.StatusFailing, job.StatusRunning, job.StatusWaiting, job.StatusPaused))
		if err != nil {
			return p, err
		}
		within, err := c.RequireScopes(ctx, scope, job.MayRead)
		if err != nil {
			return p, err
		}
		err = c.Read(ctx, func(db *store.Conn) error {
			if err := CheckExists(db, scope); err != nil {
				return err
			}
			keys, err := db.JobKeys(store.JobFilter{Within: within, Words: words, Status: q.Status, AfterExecutor: after[0], AfterJob: after[1], Limit: size + 1})
			if err != nil {
				return err
			}
			split := func(k store.JobKey) (int64, [2]string) { return k.ID, [2]string{k.ExecutorKey, k.NameKey} }
			rows, next, err := paging.Rows(keys, size, q.Recent, split, db.JobSizes, db.JobsInOrder)
			if err != nil {
				return err
			}
			p.Next = next
			p.Items, err = DescribeJobs(db, rows, q.Recent)
			return err
		})
		return p, err
	})
}

// describeRecent is for a run of which only the id, the state, the count and the times have been read.
func describeRecent(r *rules.Run) job.RunInfo {
	info := job.RunInfo{ID: r.ID, State: r.State, Count: r.DueTimes, ScheduledAt: service.Time(r.ScheduledAt), StartedAt: service.Time(r.StartedAt)}
	if r.State.Final() {
		info.EndedAt = service.Time(r.EndedAt)
	}
	return info
}

// messageOf is empty for nil.
func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
