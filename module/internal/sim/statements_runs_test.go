package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// These are the statements on runs and messages. Package store describes each.

var errRefused = errors.New("the database refuses the row")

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
