package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// Post stores messages. It takes no lock that anything else needs.
func (c *Conn) Post(messages ...*rules.Message) error { return insertRows(c, c.inbox, messages) }

// Addressees returns some of the jobs that have messages, from the given id on.
func (c *Conn) Addressees(from int64, limit int) ([]int64, error) {
	return all[int64](c, "SELECT job_id FROM ~inbox"+c.using("inbox_job")+" WHERE job_id >= ? ORDER BY job_id LIMIT ?", from, limit)
}

// Addressee returns the job of the message that will make a run, or zero. The two have the same id.
func (c *Conn) Addressee(runID int64) (int64, error) {
	return one[int64](c, "SELECT job_id FROM ~inbox WHERE id = ? AND run_id = id", runID)
}

// TakeMessages removes and returns the jobs' first messages. It returns ErrRace if another transaction has taken one.
func (c *Conn) TakeMessages(jobIDs []int64, limit int) ([]*rules.Message, error) {
	messages, err := allIn[*rules.Message](c, fmt.Sprintf("SELECT * FROM ~inbox%s WHERE {job_id} ORDER BY job_id, posted_at, kind LIMIT %d", c.using("inbox_job"), limit), jobIDs)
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
			return nil, cmp.Or(result.Error, ErrRace)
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
