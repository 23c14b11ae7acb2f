package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
)

const messagesPerBatch = 900

// inbox says when to look for messages.
type inbox struct {
	// changed has a signal when hasMail is set, or the next look for an awaited commit must come sooner.
	changed wait.Signal
	hasMail atomic.Bool
	awaited awaitedCommits
}

func (i *inbox) noteMail() {
	i.hasMail.Store(true)
	i.changed.Raise()
}

// PostTrigger stores a trigger on a connection of the host's, and returns the id that its run has or will have.
// What the connection sees may be out of date, so the trigger is judged again once it is received.
func (e *Engine) PostTrigger(c Conn, jobID int64, t *Trigger) (int64, error) {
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
		id = rules.RandomIDs + e.random()%rules.RandomIDs
	}
	if earlier != 0 { // this is read after the message that makes that run
		return earlier, c.Post(&rules.Message{ID: id, JobID: jobID, PartitionNo: rules.PartitionOf(jobID), PostedAt: max(now, postedAt+1), Kind: rules.StartMessage, Repeats: earlier})
	}
	err = c.Post(new(t.Message(id, now)))
	if err != nil {
		return 0, err
	}
	sooner := e.inbox.awaited.add(id)
	if sooner {
		e.inbox.changed.Raise()
	}
	return id, nil
}

// visibleRun judges a key by what the host's transaction can see, without a lock. It returns the
// run that the key has made or will make, or zero. postedAt is set if that run is still in the inbox.
func visibleRun(c Conn, wanted rules.TriggerKey, now int64) (runID, postedAt int64, _ error) {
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
		changed := wait.For(ctx, e.inbox.changed, e.inbox.awaited.nextLook())
		if ctx.Err() != nil {
			return
		}
		hasMail := e.inbox.hasMail.Swap(false)
		if hasMail || !changed {
			e.try(ctx, "read the inbox", e.receiveAll)
		}
	}
}

func (e *Engine) receiveAll(ctx context.Context) error {
	for from := int64(0); ; {
		jobIDs, err := get(ctx, e.db, func(c Conn) ([]int64, error) { return c.Addressees(from, messagesPerBatch) })
		if len(jobIDs) == 0 {
			return cmp.Or(err, ErrIdle)
		}
		taken, err := e.receiveWith(ctx, (*batch).lockFree, jobIDs)
		if taken == messagesPerBatch {
			e.inbox.noteMail()
		}
		if err != nil || len(jobIDs) < messagesPerBatch {
			return idleUnless(taken > 0, err)
		}
		from = jobIDs[len(jobIDs)-1] + 1
	}
}

// Receive acts on a batch of the jobs' messages, and returns how many there were.
func (e *Engine) Receive(ctx context.Context, jobIDs ...int64) (taken int, err error) {
	return e.receiveWith(ctx, (*batch).Lock, jobIDs)
}

func (e *Engine) receiveWith(ctx context.Context, lock locker, jobIDs []int64) (taken int, err error) {
	err = e.transact(ctx, func(b *batch) (err error) {
		if err := lock(b, jobIDs...); err != nil {
			return err
		}
		taken, err = b.receive(jobIDs)
		if err != nil {
			return err
		}
		return b.advance(rules.Advance{})
	})
	if err != nil { // the messages that caused it are still there, and a caller that went on for them would never end
		return 0, e.advanceApart(ctx, err)
	}
	return taken, nil
}

// receive follows the locking of the jobs. It leaves in the inbox the messages of those that have a fault, or were passed over.
func (b *batch) receive(jobIDs []int64) (taken int, _ error) {
	mustWait := func(id int64) bool { return b.passedOver[id] || b.locked[id] != nil && b.locked[id].Plan.Fault != nil }
	messages, err := b.db.TakeMessages(slices.DeleteFunc(slices.Clone(jobIDs), mustWait), messagesPerBatch)
	if len(messages) == 0 {
		return 0, err
	}
	b.addEvents(rules.Receive(messages))
	b.OnCommit(func() { b.engine.inbox.awaited.remove(messages) })
	return len(messages), err
}
