package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/job"
)

// MessageKind says what a Message asks of its job.
type MessageKind int64

// The kinds, in the order in which those of one instant are read.
const (
	// Start makes the run or, with Redo, has it run again.
	Start MessageKind = iota + 1
	// Cancel cancels the run.
	Cancel
	// StepEnded tells a step how its run has ended. Text is the result.
	StepEnded
)

// Message is a row of the inbox table: word for a job from a transaction that does not hold its gate.
type Message struct {
	ID       int64
	JobID    int64
	PostedAt int64
	Kind     MessageKind
	RunID    int64

	// Text is the parameters, if they are Verbatim. The rest is as in Run.
	Text              string
	Verbatim          bool
	Cause             job.Cause
	Actor             job.Subject
	ScheduledAt       int64
	Zone              string
	OriginID          int64
	ReplyJob, ReplyTo int64
	Redo              Redo
	Trace             string
	Yields            bool
	State             job.State
	// KeyDigest and RequestDigest are those of a TriggerKey.
	KeyDigest, RequestDigest string
	// Repeats is the run that a trigger's key had made, as far as its transaction could see. Such a message starts nothing.
	Repeats int64
}

// Post stores messages. It takes no lock that anything else needs.
func (c *Conn) Post(messages ...*Message) error { return insertRows(c, c.inbox, messages, false) }

// Addressees returns some of the jobs that have messages, from the given id on.
func (c *Conn) Addressees(from int64, limit int) ([]int64, error) {
	return all[int64](c, "SELECT job_id FROM ~inbox"+c.using("inbox_job")+" WHERE job_id >= ? ORDER BY job_id LIMIT ?", from, limit)
}

// Addressee returns the job of the message that will make a run, or zero. The two have the same id.
func (c *Conn) Addressee(runID int64) (int64, error) {
	return one[int64](c, "SELECT job_id FROM ~inbox WHERE id = ? AND run_id = id", runID)
}

// TakeMessages removes and returns the jobs' first messages. It returns errRace if another transaction has taken one.
func (c *Conn) TakeMessages(jobIDs []int64, limit int) ([]*Message, error) {
	messages, err := allIn[*Message](c, fmt.Sprintf("SELECT * FROM ~inbox%s WHERE {job_id} ORDER BY job_id, posted_at, kind LIMIT %d", c.using("inbox_job"), limit), jobIDs)
	if err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(messages, 500) {
		ids := make([]int64, len(chunk))
		for i, m := range chunk {
			ids[i] = m.ID
		}
		query, args := c.removal(ids)
		if result := c.db.Exec(c.sql(query), args...); result.Error != nil || result.RowsAffected != int64(len(ids)) {
			return nil, cmp.Or(result.Error, errRace)
		}
	}
	return messages, nil
}

// removal must touch no other row, or it would wait for the host's open transactions.
func (c *Conn) removal(ids []int64) (query string, args []any) {
	if c.traits.deleteOnly != nil {
		return c.traits.deleteOnly("~inbox", ids), nil
	}
	among := c.traits.batcher.in("id", ids)
	return "DELETE FROM ~inbox WHERE " + among.text, among.args
}

// Inside returns a Conn whose statements are part of the host's transaction, but run none of its callbacks.
func (s *Store) Inside(tx *gorm.DB) (*Conn, context.Context, error) {
	if tx == nil || tx.Statement == nil {
		return nil, nil, job.Invalid("tx", "it is nil; pass the *gorm.DB of your transaction")
	}
	if tx.Error != nil {
		return nil, nil, fmt.Errorf("the transaction has failed already: %w", tx.Error)
	}
	if pool, err := tx.DB(); err == nil && pool != s.pool {
		return nil, nil, job.Invalid("tx", "it belongs to another pool than Config.DB")
	}
	c := s.on(tx.Statement.Context, tx.Statement.ConnPool)
	if s.traits.joinTx != "" {
		return c, tx.Statement.Context, c.do(s.traits.joinTx)
	}
	return c, tx.Statement.Context, nil
}
