package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// These are the statements on jobs, runs and messages. Package store describes each.

var errRefused = errors.New("the database refuses the row")

func (c *conn) claim(name string, candidates func() []entry, limit int, wanted func(*rules.JobState) bool) ([]*rules.JobState, error) {
	return query(c, name, func() (states []*rules.JobState) {
		for _, e := range candidates() {
			state := c.db.State(e.id)
			if len(states) < limit && wanted(state) && c.tryLock(c.db.states.row(e.id)) {
				states = append(states, state)
			}
		}
		return states
	})
}

func (c *conn) ClaimDue(now, unreadableBy int64, after store.Place, share store.Share, limit int) ([]*rules.JobState, error) {
	due := func() []entry {
		upTo, _ := split(c.db.jobs[byWakeAt], now)
		return upTo
	}
	return c.claim("ClaimDue", due, limit, func(j *rules.JobState) bool {
		switch {
		case compareEntries(entry{j.WakeAt, j.JobID}, entry{after.WakeAt, after.JobID}) <= 0:
			return false
		case j.Stall == rules.Unreadable:
			return j.WakeAt <= unreadableBy
		}
		return share.Of <= 1 || j.JobID%int64(share.Of) == int64(share.N)
	})
}

func (c *conn) ClaimStalled(executorID, lastTriedBy int64, limit int) ([]*rules.JobState, error) {
	stalled := func() []entry { return c.db.stalled[executorID] }
	return c.claim("ClaimStalled", stalled, limit, func(j *rules.JobState) bool { return j.StalledAt <= lastTriedBy })
}

func (c *conn) LockJobStates(jobIDs []int64, mode store.LockMode) (states []*rules.JobState, _ error) {
	if err := c.send("LockJobStates", jobIDs...); err != nil {
		return nil, err
	}
	for _, id := range sortedSet(jobIDs) {
		locked, err := c.lock(c.db.states.row(id), mode)
		if err != nil {
			return nil, err
		}
		if locked && c.db.State(id) != nil {
			states = append(states, c.db.State(id))
		}
	}
	return states, nil
}

func (c *conn) LockRunning(executorID int64, mode store.LockMode) (open int64, locked bool, err error) {
	name := store.Counter(fmt.Sprint("limit:", executorID))
	if err := c.send("LockRunning", executorID); err != nil {
		return 0, false, err
	}
	locked, err = c.lock(c.db.counters.row(name), mode)
	if !locked {
		return 0, false, err
	}
	if err := c.Bump(name, 1); err != nil {
		return 0, false, err
	}
	open, err = query(c, "CountOpen", func() int64 { return int64(len(c.db.openOnExecutor[executorID])) })
	return open, true, err
}

// Seize does nothing: it only helps a large batch against small ones.
func (c *conn) Seize([]int64) error { return nil }

func (c *conn) JobStates(jobIDs []int64) ([]*rules.JobState, error) {
	return queryEach(c, "JobStates", jobIDs, c.db.State)
}

func (c *conn) StalledExecutors() ([]rules.JobState, error) {
	return query(c, "StalledExecutors", func() (stalls []rules.JobState) {
		for _, executorID := range slices.Sorted(maps.Keys(c.db.stalled)) {
			highest := rules.JobState{StalledOn: executorID}
			for _, e := range c.db.stalled[executorID] {
				highest.Stall = max(highest.Stall, c.db.State(e.id).Stall)
			}
			stalls = append(stalls, highest)
		}
		return stalls
	})
}

// Jobs shows a node of an older version a field that it does not know, in place of a job's owner.
func (c *conn) Jobs(ids []int64) ([]*store.Job, error) {
	rows, err := queryEach(c, "Jobs", ids, func(id int64) *store.Job { return copyOf(c.db.jobRows.rows[id]) })
	for _, row := range rows {
		if c.host.older {
			row.Spec = strings.Replace(row.Spec, `"owner"`, `"newer_setting"`, 1)
		}
	}
	return rows, err
}

func copyOf[Row any](row *Row) *Row {
	if row == nil {
		return nil
	}
	return new(*row)
}

func (db *database) jobNamed(executorKey, key string) *store.Job {
	for _, row := range db.jobRows.rows {
		if row.NameKey == key && row.ExecutorKey == executorKey {
			return row
		}
	}
	return nil
}

func (c *conn) FindJobs(executorKey string, keys []string) ([]*store.Job, error) {
	return query(c, "FindJobs", func() (rows []*store.Job) {
		for _, key := range slices.Sorted(slices.Values(keys)) {
			row := c.db.jobNamed(executorKey, key)
			if row != nil {
				rows = append(rows, row)
			}
		}
		return rows
	})
}

func (c *conn) WriteJobs(added []*store.Job, changed []store.Edit[store.Job]) error {
	return c.exec("WriteJobs", nil, func() error {
		for _, edit := range changed {
			c.db.jobRows.put(edit.Now.ID, *edit.Now)
		}
		for _, row := range added {
			if c.db.jobNamed(row.ExecutorKey, row.NameKey) != nil {
				return store.ErrRace
			}
			c.db.jobRows.put(row.ID, *row)
		}
		return nil
	})
}

func (c *conn) Calendar(string) (store.Calendar, error) { return store.Calendar{}, c.send("Calendar") }

func (c *conn) Answer(needs []rules.Query, answers map[rules.Query]rules.Answer, readRuns func(ids []int64) ([]*rules.Run, error)) error {
	for _, q := range needs {
		_, answered := answers[q]
		if answered {
			continue
		}
		if err := c.send(c.describe(q)); err != nil {
			return err
		}
		answer, ids, err := c.db.find(q)
		if err == nil {
			answer.Runs, err = readRuns(ids)
		}
		if err != nil {
			return err
		}
		answers[q] = answer
	}
	return nil
}

func (c *conn) describe(q rules.Query) string {
	if c.db.world.trace == nil {
		return ""
	}
	return fmt.Sprintf("%T %s", q, strings.Trim(fmt.Sprint(q), "{}"))
}

func (c *conn) Runs(ids []int64) ([]*rules.Run, error) {
	return queryEach(c, "Runs", ids, func(id int64) *rules.Run { return copyOf(c.db.Run(id)) })
}

func (c *conn) LiveIDs(jobIDs []int64, phases rules.Phases) ([]int64, error) {
	return query(c, "LiveIDs", func() (ids []int64) {
		for _, jobID := range sortedSet(jobIDs) {
			ids = append(ids, c.db.LiveIDs(jobID, phases)...)
		}
		return ids
	})
}

func (c *conn) FindAttempts(attemptIDs []int64) (map[int64]store.AttemptRef, error) {
	found, err := queryEach(c, "FindAttempts", attemptIDs, c.db.findAttempt)
	refs := map[int64]store.AttemptRef{}
	for _, ref := range found {
		refs[ref.AttemptID] = *ref
	}
	return refs, err
}

func (db *database) findAttempt(id int64) *store.AttemptRef {
	r := db.Run(id)
	for _, earlier := range db.replacedBy[id] {
		r = db.Run(db.Attempt(earlier.id).RunID)
	}
	if r == nil {
		return nil
	}
	settled := r.ID == id && r.AttemptID == id && (r.Outcome == job.Succeeded || r.Outcome == job.Failed)
	return &store.AttemptRef{AttemptID: id, RunID: r.ID, ParentID: r.ParentID, JobID: r.JobID, ExecutorID: r.ExecutorID, Settled: settled}
}

func (c *conn) OpenAttempts() ([]rules.OpenAttempt, error) {
	return query(c, "OpenAttempts", func() (open []rules.OpenAttempt) {
		for _, x := range c.db.world.executors {
			for _, e := range c.db.openOnExecutor[x.id] {
				r := c.db.Run(e.id)
				open = append(open, rules.OpenAttempt{
					ID: r.ID, JobID: r.JobID, ExecutorID: r.ExecutorID, AttemptID: r.AttemptID, InstanceID: r.InstanceID, NodeID: r.NodeID,
					AssignedVersion: r.AssignedVersion, AttemptAt: r.AttemptAt, DueAt: r.DueAt, Phase: r.Phase, Via: r.Via, Awaits: r.Awaits, Address: r.Address,
				})
			}
		}
		return open
	})
}

func (c *conn) Backfills(ids []int64) ([]*rules.Backfill, error) {
	return queryEach(c, "Backfills", ids, func(id int64) *rules.Backfill { return c.db.backfills.rows[id] })
}

func (c *conn) TriggerKeys(digests []string) ([]rules.TriggerKey, error) {
	return query(c, "TriggerKeys", func() (keys []rules.TriggerKey) {
		for _, digest := range digests {
			if c.db.keys.rows[digest] != nil {
				keys = append(keys, *c.db.keys.rows[digest])
			}
		}
		return keys
	})
}

func (c *conn) WriteOutput(out *rules.Output) error {
	changed := slices.ContainsFunc(out.Jobs, rules.JobChange.Differs)
	if !changed && len(out.Audit)+len(out.Messages)+len(out.LateResults) == 0 {
		return nil
	}
	c.tx.outputs = append(c.tx.outputs, out)
	return c.exec("WriteOutput", nil, func() error {
		for _, j := range out.Jobs {
			refuses := c.db.refuses[j.Now.JobID]
			if refuses != nil && refuses(j) {
				return errRefused
			}
		}
		for _, entry := range out.Audit {
			entry.ID = c.db.random.Int64()
			c.db.audit.put(entry.ID, *entry)
		}
		return asRace(c.db.writeOutput(out))
	})
}

// asRace is for an old version or a key that is taken.
func asRace(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", store.ErrRace, err)
}

func (c *conn) WriteWithCommit() {}

func (c *conn) Post(messages ...*rules.Message) error {
	return c.exec("Post", []int64{messages[0].ID}, func() error { return asRace(c.db.writeMessages(messages)) })
}

func (c *conn) PostedWithKey(digest string) (rules.Message, error) {
	return query(c, "PostedWithKey", func() (oldest rules.Message) {
		for _, m := range c.db.messages.rows {
			if m.KeyDigest == digest && m.ID <= cmp.Or(oldest.ID, m.ID) {
				oldest = *m
			}
		}
		return oldest
	})
}

func (c *conn) Addressees(from int64, limit int) ([]int64, error) {
	return query(c, "Addressees", func() []int64 {
		return first(slices.DeleteFunc(idsOf(c.db.jobs[withMessages]), func(id int64) bool { return id < from }), limit)
	})
}

func (c *conn) TakeMessages(jobIDs []int64, limit int) (messages []*rules.Message, _ error) {
	if len(jobIDs) == 0 {
		return nil, nil
	}
	err := c.exec("TakeMessages", jobIDs, func() error {
		messages = nil
		for _, id := range sortedSet(jobIDs) {
			if len(messages) < limit {
				messages = append(messages, c.db.takeMessages(id)...)
			}
		}
		return nil
	})
	return messages, err
}
