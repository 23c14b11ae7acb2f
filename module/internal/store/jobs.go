package store

import (
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// Job is a row of the jobs table: what changes only when someone edits it.
type Job struct {
	ID           int64
	ExecutorID   int64
	ExecutorName string
	ExecutorKey  string
	Name         string
	NameKey      string
	Handler      string
	// SoleHandler is Handler unless that is shared. A unique key covers it.
	SoleHandler sql.NullString
	// FormerHandlers has, one a line, what instances from before a rename call Handler.
	FormerHandlers string
	Source         job.Source
	Version        int64
	// Spec is the job.Definition as JSON, with secrets sealed.
	Spec         string
	UsesCalendar bool
	// Links has the ids of the jobs that it names: those of Then, and then those of its steps.
	Links  string
	Linked bool
	// Author is the job.User, as JSON, who answers for what it starts. It is empty if it names no job, or may start any.
	Author string
	// ScriptAt changes exactly when the script does, as XXL-JOB executors cache by it.
	ScriptAt int64
	// Digests lists the definitions that code has declared, in the order first seen.
	Digests string
	// Baseline sums up an imported job as it was in XXL-JOB at the last import. It is empty for any other.
	Baseline string
	// UndeclaredAt is when the last instance that declared a code job went away.
	UndeclaredAt int64
	KeepRuns     int64
	KeepMillis   int64
	// DefaultAlerts is a copy of its executor's job.Alerts as JSON, or empty.
	DefaultAlerts string
	// Deleted jobs have given up their names, and go once their history has been purged.
	Deleted bool
	// Words is the key of what a search looks through, cut to the column's width. It is empty once the job is deleted.
	Words string
}

// Jobs reads jobs by id.
func (c *Conn) Jobs(ids []int64) ([]*Job, error) {
	return allIn[*Job](c, "SELECT * FROM ~jobs WHERE {id}", ids)
}

const jobNames = "SELECT id, executor_id, executor_name, executor_key, name, name_key, handler, sole_handler, baseline, deleted FROM ~jobs"

// JobNames reads only the names and handlers of jobs.
func (c *Conn) JobNames(ids []int64) ([]*Job, error) {
	return allIn[*Job](c, jobNames+" WHERE {id}", ids)
}

// FindJobs reads only the names and handlers of an executor's jobs with the given keys.
// A renamed job is found by its aliases too, and then has the key that found it.
func (c *Conn) FindJobs(executorKey string, keys []string) ([]*Job, error) {
	rows, err := allNamed[*Job](c, jobNames+" WHERE executor_key = ? AND name_key IN ?", keys, executorKey)
	if err != nil || len(rows) == len(keys) {
		return rows, err
	}
	aliased, err := allNamed[*Job](c, "SELECT j.id, j.executor_id, j.executor_name, j.executor_key, j.name, a.name_key, j.handler, j.sole_handler, j.baseline, j.deleted "+
		"FROM ~aliases a JOIN ~jobs j ON j.id = a.job_id WHERE a.executor_key = ? AND a.name_key IN ?", keys, executorKey)
	for _, row := range aliased {
		if !slices.ContainsFunc(rows, func(found *Job) bool { return found.NameKey == row.NameKey }) {
			rows = append(rows, row)
		}
	}
	return rows, err
}

// JobsWithin reads only the names and handlers of the jobs in some scopes, highest id first.
func (c *Conn) JobsWithin(within Within) ([]*Job, error) {
	where := within.condition("name_key")
	return all[*Job](c, jobNames+" WHERE NOT deleted AND "+where.text+" ORDER BY id DESC", where.args...)
}

// JobHandler is the least of a job that xxl-job-admin's list needs.
type JobHandler struct {
	ID      int64
	Handler string
}

// HandlersWithin is JobsWithin for less of each job.
func (c *Conn) HandlersWithin(within Within) ([]JobHandler, error) {
	where := within.condition("name_key")
	return all[JobHandler](c, "SELECT id, handler FROM ~jobs WHERE NOT deleted AND "+where.text+" ORDER BY id DESC", where.args...)
}

// JobsUsing reads only the names and handlers of an executor's jobs that use one of the handlers. It may stop once it has enough for each.
func (c *Conn) JobsUsing(executorID int64, handlers []string, enough int) ([]*Job, error) {
	if len(handlers) == 1 { // a shared one may have any number
		return all[*Job](c, jobNames+" WHERE executor_id = ? AND handler = ? LIMIT ?", executorID, handlers[0], enough)
	}
	return allNamed[*Job](c, jobNames+" WHERE executor_id = ? AND handler IN ?", handlers, executorID)
}

// JobsNamed reads an executor's jobs with the given keys.
func (c *Conn) JobsNamed(executorKey string, keys []string) ([]*Job, error) {
	return allNamed[*Job](c, "SELECT * FROM ~jobs WHERE executor_key = ? AND name_key IN ?", keys, executorKey)
}

// CodeJobs reads the jobs that an executor's code has declared.
func (c *Conn) CodeJobs(executorID int64) ([]*Job, error) {
	return all[*Job](c, "SELECT * FROM ~jobs WHERE executor_id = ? AND source = 'code' AND NOT deleted", executorID)
}

// CodeExecutorIDs returns the executors that have jobs which count as declared.
func (c *Conn) CodeExecutorIDs() ([]int64, error) {
	return all[int64](c, "SELECT DISTINCT executor_id FROM ~jobs WHERE source = 'code' AND undeclared_at = 0 AND NOT deleted")
}

// LinkedJobs reads the jobs that name others.
func (c *Conn) LinkedJobs() ([]*Job, error) {
	return all[*Job](c, "SELECT * FROM ~jobs WHERE linked = ?", true)
}

// FileJobs reads the jobs of an executor that came from a file.
func (c *Conn) FileJobs(executorKey string) ([]*Job, error) {
	return all[*Job](c, "SELECT * FROM ~jobs WHERE executor_key = ? AND source = 'file' AND NOT deleted ORDER BY name_key", executorKey)
}

// OpenHandlers returns an executor's open attempts with their jobs' handlers.
func (c *Conn) OpenHandlers(executorID int64) ([]rules.OpenHandler, error) {
	return all[rules.OpenHandler](c, "SELECT o.id, o.address, j.handler FROM (SELECT id, job_id, address FROM "+c.liveRuns(rules.OpenPhases)+
		" AND executor_id = ?) AS o JOIN ~jobs j ON j.id = o.job_id", executorID)
}

// UndeclaredJobIDs returns the code jobs that no instance has declared since before the given time, and that still fire.
func (c *Conn) UndeclaredJobIDs(before int64) ([]int64, error) {
	return all[int64](c, "SELECT id FROM ~jobs JOIN ~states USING (id) "+
		"WHERE undeclared_at > 0 AND undeclared_at < ? AND halt < ?", before, int64(rules.Retired))
}

// CalendarJobs reads the jobs that name any calendar.
func (c *Conn) CalendarJobs() ([]*Job, error) {
	return all[*Job](c, "SELECT * FROM ~jobs WHERE uses_calendar AND NOT deleted")
}

// SetWords makes the job found by its names, its handler and its description.
func (j *Job) SetWords(description string) {
	const width = 400
	words := canonical.Key(strings.Join([]string{j.ExecutorName + "/" + j.Name, j.Handler, description}, " "))
	j.Words = strings.ToValidUTF8(words[:min(len(words), width)], "")
}

// LinkIDs returns the ids in Links.
func (j *Job) LinkIDs() (ids []int64) {
	for text := range strings.SplitSeq(j.Links, ",") {
		if id, err := strconv.ParseInt(text, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// SetLinks undoes LinkIDs.
func (j *Job) SetLinks(ids []int64) { j.Links, j.Linked = string(appendInts(nil, ids)), len(ids) > 0 }

// WriteJobs stores new and changed jobs.
func (c *Conn) WriteJobs(added []*Job, changed []Edit[Job]) error {
	// Handlers are let go first, so that two jobs can swap theirs.
	var moving []int64
	for _, e := range changed {
		if e.Was.SoleHandler.Valid && e.Was.SoleHandler != e.Now.SoleHandler {
			moving = append(moving, e.Was.ID)
		}
	}
	if err := c.doIn("UPDATE ~jobs SET sole_handler = NULL WHERE {id}", moving); err != nil {
		return err
	}
	if err := updateRows(c, c.jobs, changed, nil); err != nil {
		return err
	}
	return insertRows(c, c.jobs, added)
}
