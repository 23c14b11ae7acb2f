package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// narrow limits a condition to the rows whose column has the id of a job within w.
func (w Within) narrow(where *condition, column string) {
	jobs := w.condition("name_key")
	where.and(!w.Covers(job.Scope{}), column+" IN (SELECT id FROM ~jobs WHERE "+jobs.text+")", jobs.args...)
}

// FailingJobs returns the states of the jobs whose latest run ended badly, the most recent first, and the number of all such jobs.
func (c *Conn) FailingJobs(within Within, limit int) (states []*rules.JobState, total int64, err error) {
	where := condition{text: "failed_at > 0"}
	within.narrow(&where, "id")
	states, err = all[*rules.JobState](c, "SELECT * FROM ~states WHERE "+where.text+" ORDER BY failed_at DESC LIMIT ?", append(where.args, limit)...)
	if len(states) < limit {
		return states, int64(len(states)), err
	}
	total, err = one[int64](c, "SELECT COUNT(*) FROM ~states WHERE "+where.text, where.args...)
	return states, total, err
}

// SoonestJobs returns the states of the jobs that next need a node, and are not halted.
func (c *Conn) SoonestJobs(within Within, limit int) ([]*rules.JobState, error) {
	// Written so, it lets a planner see how many rows it leaves, even in a plan that it keeps.
	where := condition{text: fmt.Sprint("wake_at < ", rules.Never, " AND halt + 0 < 1")}
	within.narrow(&where, "id")
	return all[*rules.JobState](c, fmt.Sprint("SELECT * FROM ~states WHERE ", where.text, " ORDER BY wake_at LIMIT ", limit), where.args...)
}

// Line is the rows of one job that wait in one phase.
type Line struct {
	StateID, DueAt, Runs int64
	Phase                rules.Phase
}

// LateLines returns the lines with rows that have waited since before a time, the longest wait first.
func (c *Conn) LateLines(within Within, before int64) ([]Line, error) {
	where := condition{"due_at < ?", []any{before}}
	within.narrow(&where, "state_id")
	return all[Line](c, "SELECT phase, state_id, MIN(due_at) AS due_at, COUNT(*) AS runs FROM "+c.live(rules.WaitingPhases)+
		" AND "+where.text+" GROUP BY phase, state_id ORDER BY 3", where.args...)
}

// Overrun is a run that has taken too long, and how long its job usually takes.
type Overrun struct{ ID, UsualDuration int64 }

// Overruns returns the runs that have gone on for some times the usual, or where there is none for otherwise, the longest first.
func (c *Conn) Overruns(within Within, now, times, otherwise int64) ([]Overrun, error) {
	where := condition{fmt.Sprintf("started_at + CASE WHEN usual_duration = 0 THEN %d ELSE %d * usual_duration END < ?", otherwise, times), []any{now}}
	within.narrow(&where, "state_id")
	return all[Overrun](c, "SELECT r.id, usual_duration FROM (SELECT id, state_id, started_at FROM "+c.liveRuns(rules.Running.Only()|rules.Joining.Only())+
		" AND parent_id = 0 AND state = 'running') AS r JOIN ~states s ON s.id = state_id WHERE "+where.text+" ORDER BY started_at", where.args...)
}

// RecentRuns reads only the ids, states and times of each job's latest n runs, newest first.
func (c *Conn) RecentRuns(jobIDs []int64, n int) (map[int64][]*rules.Run, error) {
	recent := map[int64][]*rules.Run{}
	if n == 0 {
		return recent, nil
	}
	latest := fmt.Sprintf("SELECT id, job_id, state, due_times, scheduled_at, started_at, ended_at FROM ~runs%s "+
		"WHERE job_id = {id} AND parent_id = 0 ORDER BY scheduled_at DESC LIMIT %d", c.using("runs_due"), n)
	for ids := range slices.Chunk(jobIDs, 250) {
		query := c.traits.batcher.union(latest, ids)
		rows, err := all[*rules.Run](c, query.text, query.args...)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(rows, func(a, b *rules.Run) int {
			return NewestFirst(RunKey{a.ID, a.ScheduledAt}, RunKey{b.ID, b.ScheduledAt})
		})
		for _, row := range rows {
			recent[row.JobID] = append(recent[row.JobID], row)
		}
	}
	return recent, nil
}

// JobFilter selects jobs.
type JobFilter struct {
	Within Within
	// Words are keys that must each be part of a job's Words.
	Words  []string
	Status job.Status
	// AfterExecutor and AfterJob are the keys of the previous page's last job.
	AfterExecutor, AfterJob string
	Limit                   int
}

// JobKey is a job's place in a list.
type JobKey struct {
	ID                   int64
	ExecutorKey, NameKey string
}

// ListJobs reads jobs in name order.
func (c *Conn) ListJobs(f JobFilter) ([]*Job, error) {
	keys, err := c.JobKeys(f)
	if err != nil {
		return nil, err
	}
	return c.JobsInOrder(each(keys, func(key JobKey) int64 { return key.ID }))
}

// JobKeys returns those of jobs, in name order.
func (c *Conn) JobKeys(f JobFilter) ([]JobKey, error) {
	where := f.Within.condition("name_key")
	if len(f.Within) == 1 && f.Within[0].Executor == f.AfterExecutor && f.AfterExecutor != "" {
		where.and(true, "name_key > ?", f.AfterJob)
	} else if f.AfterExecutor != "" {
		where.and(true, "executor_key >= ? AND (executor_key > ? OR name_key > ?)", f.AfterExecutor, f.AfterExecutor, f.AfterJob)
	}
	// A deleted job has no words, so the index alone answers a search.
	where.and(len(f.Words) == 0, "words <> ''")
	literal := strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
	for _, word := range f.Words {
		where.and(true, "words LIKE ? ESCAPE '!'", "%"+literal.Replace(word)+"%")
	}
	hasStatus := map[job.Status]string{
		job.StatusFailing: "id IN (SELECT id FROM ~states WHERE failed_at > 0)",
		job.StatusPaused:  "id IN (SELECT id FROM ~states WHERE halt > 0)",
		job.StatusRunning: c.hasLiveRuns(rules.ActivePhases &^ rules.UnassignedPhases),
		job.StatusWaiting: c.hasLiveRuns(rules.AdmittedPhases & rules.UnassignedPhases),
	}[f.Status]
	where.and(hasStatus != "", hasStatus)
	return all[JobKey](c, "SELECT id, executor_key, name_key FROM ~jobs WHERE "+where.text+" ORDER BY executor_key, name_key LIMIT ?", append(where.args, f.Limit)...)
}

// JobsInOrder reads those of the jobs that have not been deleted, in name order.
func (c *Conn) JobsInOrder(ids []int64) ([]*Job, error) {
	rows, err := c.Jobs(ids)
	rows = slices.DeleteFunc(rows, func(row *Job) bool { return row.Deleted })
	slices.SortFunc(rows, func(a, b *Job) int {
		return slices.Compare([]string{a.ExecutorKey, a.NameKey}, []string{b.ExecutorKey, b.NameKey})
	})
	return rows, err
}
