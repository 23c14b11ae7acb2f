package engine

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

const messagesPerBatch = 900

// PostTrigger stores a trigger on a connection of the host's, and returns the id that its run has or will have.
// What the connection sees may be out of date, so the trigger is judged again once it is received.
func (e *Engine) PostTrigger(c *store.Conn, jobID int64, t *Trigger) (int64, error) {
	t.JobID = jobID
	now := e.Now()
	earlier, postedAt, err := visibleRun(c, t.Key(), now)
	if err != nil {
		return 0, err
	}
	// Fetching more ids would take a second transaction, which on SQLite would
	// wait for this one. So when they run out, one comes from a range that counting never reaches.
	id := e.ids.take()
	if id == 0 {
		id = rules.RandomIDs + rand.Int64N(rules.RandomIDs)
	}
	if earlier != 0 { // this is read after the message that makes that run
		return earlier, c.Post(&rules.Message{ID: id, JobID: jobID, PartitionNo: rules.PartitionOf(jobID), PostedAt: max(now, postedAt+1), Kind: rules.StartMessage, Repeats: earlier})
	}
	err = c.Post(new(t.Message(id, now)))
	if err == nil {
		e.awaited.add(id)
	}
	return id, err
}

// visibleRun judges a key by what the host's transaction can see, without a lock. It returns the
// run that the key has made or will make, or zero. postedAt is set if that run is still in the inbox.
func visibleRun(c *store.Conn, wanted rules.TriggerKey, now int64) (runID, postedAt int64, _ error) {
	if wanted.Digest == "" {
		return 0, 0, nil
	}
	// A message turns into a key, so in this order neither is overlooked.
	posted, err := c.PostedWithKey(wanted.Digest)
	if err != nil {
		return 0, 0, err
	}
	keys, err := c.TriggerKeys([]string{wanted.Digest})
	if err != nil {
		return 0, 0, err
	}
	if len(keys) == 0 || keys[0].ExpiresAt <= now {
		if posted.RunID != 0 && posted.RequestDigest != wanted.RequestDigest {
			return 0, 0, rules.ErrOtherRequest(posted.RunID)
		}
		return posted.RunID, posted.PostedAt, nil
	}
	rows, err := c.Runs([]int64{keys[0].RunID})
	if err != nil {
		return 0, 0, err
	}
	return keys[0].RunID, 0, keys[0].Check(wanted.RequestDigest, cmp.Or(rows...))
}

// readInbox goes round the jobs that have messages, so that a busy one holds up no other.
func (e *Engine) readInbox(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.mail:
		case <-e.awaited.sooner:
			continue // there is no commit yet
		case <-e.awaited.nextLook():
		}
		e.try(ctx, "read the inbox", e.receiveAll)
	}
}

func (e *Engine) receiveAll(ctx context.Context) error {
	for from := int64(0); ; {
		jobIDs, err := store.Get(ctx, e.Store, func(c *store.Conn) ([]int64, error) { return c.Addressees(from, messagesPerBatch) })
		if len(jobIDs) == 0 {
			return cmp.Or(err, ErrIdle)
		}
		taken, err := e.Receive(ctx, jobIDs...)
		if taken == messagesPerBatch {
			e.mail.raise()
		}
		if err != nil || len(jobIDs) < messagesPerBatch {
			return idleUnless(taken > 0, err)
		}
		from = jobIDs[len(jobIDs)-1] + 1
	}
}

// Receive acts on a batch of the jobs' messages, and returns how many there were.
func (e *Engine) Receive(ctx context.Context, jobIDs ...int64) (taken int, err error) {
	err = e.transact(ctx, func(b *Batch) (err error) {
		taken, err = b.receive(jobIDs, rules.Advance{})
		return err
	})
	return taken, e.advanceApart(ctx, err)
}

// receive leaves the messages of a job that has a fault in the inbox.
func (b *Batch) receive(jobIDs []int64, then rules.Advance) (taken int, _ error) {
	if err := b.Lock(jobIDs...); err != nil {
		return 0, err
	}
	hasFault := func(id int64) bool { return b.locked[id] != nil && b.locked[id].Plan.Fault != nil }
	messages, err := b.TakeMessages(slices.DeleteFunc(slices.Clone(jobIDs), hasFault), messagesPerBatch)
	b.addEvents(rules.Receive(messages), then)
	b.OnCommit(func() { b.engine.awaited.remove(messages) })
	return len(messages), err
}
