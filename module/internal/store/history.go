package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// Runs that ended badly each have a group of their own in the column state_group, so that they are found
// without reading the rest. A run that succeeds never changes group.
const (
	commonGroup = 0
	partGroup   = 99
)

func groupedStates() []job.State {
	return []job.State{job.Failed, job.TimedOut, job.Cancelled, job.Lost, job.Skipped, job.Missed}
}

func groupOf(state job.State) int64 {
	return int64(slices.Index(groupedStates(), state) + 1)
}

// setIndexColumns sets the columns that say only where a row is found.
func setIndexColumns(r *rules.Run) {
	r.PartitionNo = rules.PartitionOf(r.JobID)
	r.StateID = r.JobID
	r.StateGroup = groupOf(r.State)
	if r.Phase == rules.Done {
		r.StateID = 0
		r.DueAt = 0
	}
	if r.ParentID != 0 {
		r.StateGroup = partGroup
	}
}

// RunFilter selects runs.
type RunFilter struct {
	// All has the jobs whose runs are wanted, and Own those of which only Actor's are.
	All, Own Within
	Actor    job.Subject
	// State is empty for any.
	State job.State
	// From is the earliest scheduled time and To the first that is too late, unless they are zero.
	From, To int64
	// BeforeAt and BeforeID are those of the previous page's last run.
	BeforeAt, BeforeID int64
	Limit              int
}

// fewJobs is how many jobs are still read one by one. For more, their executors' runs are read in order and sifted.
const fewJobs = 200

// RunKey is a run's place in a list.
type RunKey struct{ ID, ScheduledAt int64 }

// IDsOfRuns returns the ids in keys.
func IDsOfRuns(keys []RunKey) []int64 { return each(keys, func(key RunKey) int64 { return key.ID }) }

// RunsOfDeletedJobs returns those of the runs whose job has been deleted.
func (c *Conn) RunsOfDeletedJobs(ids []int64) ([]int64, error) {
	return allIn[int64](c, "SELECT r.id FROM ~runs r JOIN ~jobs j ON j.id = r.job_id WHERE j.deleted AND {r.id}", ids)
}

// NewestFirst is the order of a list.
func NewestFirst(a, b RunKey) int {
	return cmp.Or(cmp.Compare(b.ScheduledAt, a.ScheduledAt), cmp.Compare(b.ID, a.ID))
}

// RunKeys returns those of runs but not of their shards, newest scheduled time first. It
// merges the heads of some stretches of indexes, each of which is in that order.
func (c *Conn) RunKeys(f RunFilter) ([]RunKey, error) {
	window := condition{text: "1 = 1"}
	window.and(f.From != 0, "scheduled_at >= ?", f.From)
	window.and(f.To != 0, "scheduled_at < ?", f.To)
	window.and(f.BeforeID != 0, "scheduled_at <= ? AND (scheduled_at < ? OR id < ?)", f.BeforeAt, f.BeforeAt, f.BeforeID)
	stretches, err := c.stretches(f.All, window, f)
	if err != nil {
		return nil, err
	}
	if others := slices.DeleteFunc(slices.Clone(f.Own), f.All.Covers); len(others) > 0 {
		own := condition{"~runs" + c.using("runs_actor") + " WHERE actor <> '' AND actor = ? AND parent_id = 0", []any{string(f.Actor)}}
		own.and(true, window.text, window.args...)
		own.and(f.State != "", "state = ?", string(f.State))
		others.narrow(&own, "job_id + 0")
		stretches = append(stretches, own)
	}
	var keys []RunKey
	for some := range slices.Chunk(stretches, 100) {
		heads := union(some, "id, scheduled_at", fmt.Sprint("scheduled_at DESC, id DESC LIMIT ", f.Limit))
		found, err := all[RunKey](c, heads.text, heads.args...)
		if err != nil {
			return nil, err
		}
		keys = append(keys, found...)
	}
	slices.SortFunc(keys, NewestFirst)
	keys = slices.Compact(keys) // a run may be in two stretches, or have changed group meanwhile
	return keys[:min(len(keys), f.Limit)], nil
}

// ListRuns reads runs in the order of a list.
func (c *Conn) ListRuns(ids []int64) ([]*rules.Run, error) {
	rows, err := c.Runs(ids)
	slices.SortFunc(rows, func(a, b *rules.Run) int {
		return NewestFirst(RunKey{a.ID, a.ScheduledAt}, RunKey{b.ID, b.ScheduledAt})
	})
	return rows, err
}

// union reads the head of each stretch in one statement.
func union(stretches []condition, columns, orderAndLimit string) (query condition) {
	query.text = strings.Join(each(stretches, func(s condition) string {
		query.args = append(query.args, s.args...)
		return "SELECT * FROM (SELECT " + columns + " FROM " + s.text + " ORDER BY " + orderAndLimit + ") AS r"
	}), " UNION ALL ")
	return query
}

// stretches chooses the indexes that have the wanted runs of the jobs within. Each is a FROM with its WHERE.
func (c *Conn) stretches(within Within, where condition, f RunFilter) (stretches []condition, _ error) {
	if len(within) == 0 {
		return nil, nil
	}
	from := func(source string) condition { return condition{source + " AND " + where.text, where.args} }
	if f.State != "" && !f.State.Final() {
		where.and(true, "parent_id = 0 AND state = ?", string(f.State))
		within.narrow(&where, "state_id")
		return []condition{from(c.liveRuns(rules.LivePhases))}, nil
	}
	// Only the common group has several states, so the others need no look at the rows.
	where.and(f.State == job.Succeeded, "state = 'succeeded'")
	inGroups := func(index, only string) {
		for group := range int64(len(groupedStates()) + 1) {
			if f.State == "" || group == groupOf(f.State) {
				stretches = append(stretches, from(fmt.Sprintf("~runs%s WHERE %sstate_group = %d", c.using(index), only, group)))
			}
		}
	}
	if within.Covers(job.Scope{}) {
		inGroups("runs_shelf", "")
		return stretches, nil
	}
	executorIDs, jobIDs, err := c.idsWithin(within)
	for _, id := range executorIDs {
		inGroups("runs_executor", fmt.Sprintf("executor_id = %d AND ", id))
	}
	if single := slices.Concat(slices.Collect(maps.Values(jobIDs))...); 0 < len(single) && len(single) <= fewJobs && groupOf(f.State) == commonGroup {
		source, err := c.latestOf(single, where, f.Limit)
		return append(stretches, from(source)), err
	}
	for executorID, ids := range jobIDs {
		// The sum keeps a planner from preferring the jobs' own index, which has no groups.
		inGroups("runs_executor", fmt.Sprintf("executor_id = %d AND job_id + 0 IN (%s) AND ", executorID, appendInts(nil, ids)))
	}
	return stretches, err
}

// idsWithin returns the executors that are within as a whole, and by executor the jobs that are on their own.
func (c *Conn) idsWithin(within Within) (executorIDs []int64, jobIDs map[int64][]int64, err error) {
	var executors []string
	var single Within
	for _, scope := range within {
		if scope.Job == "" {
			executors = append(executors, scope.Executor)
		} else {
			single = append(single, scope)
		}
	}
	executorIDs, err = allNamed[int64](c, "SELECT id FROM ~executors WHERE name_key IN ?", executors)
	if err != nil || len(single) == 0 {
		return executorIDs, nil, err
	}
	named := single.condition("name_key")
	jobs, err := all[Job](c, "SELECT id, executor_id FROM ~jobs WHERE "+named.text, named.args...)
	jobIDs = map[int64][]int64{}
	for _, j := range jobs {
		jobIDs[j.ExecutorID] = append(jobIDs[j.ExecutorID], j.ID)
	}
	return executorIDs, jobIDs, err
}

// latestOf returns a source with little more than the jobs' latest runs. Their index is not in the order of ids, so the rest would all be sorted.
func (c *Conn) latestOf(jobIDs []int64, where condition, limit int) (string, error) {
	from := "~runs" + c.using("runs_due") + " WHERE parent_id = 0 AND "
	heads := union(each(jobIDs, func(id int64) condition {
		return condition{fmt.Sprintf("%sjob_id = %d AND %s", from, id, where.text), where.args}
	}), "scheduled_at", fmt.Sprint("scheduled_at DESC LIMIT ", limit))
	oldest, err := one[int64](c, fmt.Sprintf("%s ORDER BY 1 DESC LIMIT 1 OFFSET %d", heads.text, limit-1), heads.args...)
	return fmt.Sprintf("%sjob_id IN (%s) AND scheduled_at >= %d", from, appendInts(nil, jobIDs), oldest), err
}
