package engine

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// A job hears of other jobs, and of triggers in the host's transactions, through
// the inbox. A message commits with its cause and is removed with its effect,
// so it acts exactly once, and no transaction needs the gates of two jobs.

const messagesPerBatch = 900

// post has a message committed with the batch. A PostedAt that is set keeps it behind earlier messages whatever the nodes' clocks say.
func (b *Batch) post(m store.Message) {
	if m.ID, m.PostedAt = m.RunID, max(m.PostedAt, b.now); m.Kind != store.Start {
		m.ID = b.newID()
	}
	b.posted = append(b.posted, &m)
}

// startOf asks for a run that has its scheduled time from another.
func (b *Batch) startOf(origin *run, jobID, runID int64, cause job.Cause) store.Message {
	zone := origin.Zone // with none at all, the other job's own holds
	if len(origin.job.plan.tables) > 0 {
		zone = b.engine.zoneOf(origin.job.plan, &origin.Run).String()
	}
	return store.Message{
		JobID: jobID, Kind: store.Start, RunID: runID, Cause: cause, OriginID: origin.ID, Trace: origin.Trace,
		Yields: origin.Yields, ScheduledAt: origin.ScheduledAt, Zone: zone,
	}
}

func (b *Batch) reply(jobID, stepID, runID int64, state job.State, result string) {
	if r := b.runs[runID]; r != nil && state == job.Succeeded && r.Shards > 0 && !r.Flow {
		result = resultsInShards
	}
	b.post(store.Message{JobID: jobID, Kind: store.StepEnded, RunID: stepID, OriginID: runID, State: state, Text: result})
}

// PostTrigger stores a trigger on a connection of the host's, and returns the id that its run has or will have.
// What the connection sees may be out of date, so the trigger is judged again once it is received.
func (e *Engine) PostTrigger(c *store.Conn, jobID int64, t *Trigger) (int64, error) {
	t.jobID = jobID
	now, key := e.Now(), t.key()
	earlier, postedAt, err := visibleRun(c, key, now)
	if err != nil {
		return 0, err
	}
	// Fetching more ids would take a second transaction, which on SQLite would
	// wait for this one. So when they run out, one comes from a range that counting never reaches.
	id := e.ids.take()
	if id == 0 {
		id = 1<<52 + rand.Int64N(1<<52)
	}
	if earlier != 0 { // this is read after the message that makes that run
		return earlier, c.Post(&store.Message{ID: id, JobID: jobID, PostedAt: max(now, postedAt+1), Kind: store.Start, Repeats: earlier})
	}
	m := store.Message{
		ID: id, JobID: jobID, PostedAt: now, Kind: store.Start, RunID: id, Cause: t.Cause, Actor: t.Actor, Trace: encodeTrace(t.Trace),
		ScheduledAt: t.scheduledAt(now), Verbatim: t.Params != nil, KeyDigest: key.Digest, RequestDigest: key.RequestDigest,
	}
	if m.Verbatim {
		m.Text = *t.Params
	}
	return id, c.Post(&m)
}

// readInbox goes round the jobs that have messages, so that a busy one holds up no other.
func (e *Engine) readInbox(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.mail:
		}
		e.try(ctx, "read the inbox", func(ctx context.Context) error {
			for from := int64(0); ; {
				jobIDs, err := store.Get(ctx, e.Store, func(c *store.Conn) ([]int64, error) { return c.Addressees(from, messagesPerBatch) })
				if len(jobIDs) == 0 {
					return cmp.Or(err, ErrIdle)
				}
				taken, err := e.Receive(ctx, jobIDs...)
				if taken == messagesPerBatch {
					e.mail.raise()
				}
				if from = jobIDs[len(jobIDs)-1] + 1; err != nil || len(jobIDs) < messagesPerBatch {
					return idleUnless(taken > 0, err)
				}
			}
		})
	}
}

// Receive acts on a batch of the jobs' messages, and returns how many there were.
func (e *Engine) Receive(ctx context.Context, jobIDs ...int64) (taken int, err error) {
	err = e.transact(ctx, func(b *Batch) (err error) {
		taken, err = b.receiveFor(jobIDs)
		return err
	})
	return taken, e.advanceApart(ctx, err)
}

func (b *Batch) receiveFor(jobIDs []int64) (taken int, _ error) {
	if err := b.lock(jobIDs...); err != nil {
		return 0, err
	}
	readable := slices.DeleteFunc(slices.Clone(jobIDs), func(id int64) bool { return b.jobs[id] != nil && b.jobs[id].plan.fault != nil })
	messages, err := b.TakeMessages(readable, messagesPerBatch)
	if err != nil {
		return 0, err
	}
	if err := b.receive(messages); err != nil {
		return 0, err
	}
	return len(messages), b.advance(nil)
}

func (b *Batch) receive(messages []*store.Message) error {
	var ids []int64
	var digests []string
	for _, m := range messages {
		if m.Kind != store.Start || m.Redo != 0 {
			ids = append(ids, m.RunID)
		}
		if m.Repeats != 0 {
			ids = append(ids, m.Repeats)
		}
		if m.KeyDigest != "" {
			digests = append(digests, m.KeyDigest)
		}
	}
	keys, err := b.readKeys(digests)
	for _, key := range keys.live {
		ids = append(ids, key.RunID)
	}
	if err := b.load(ids, err); err != nil {
		return err
	}
	for _, m := range messages {
		switch r := b.runs[m.RunID]; {
		case m.Repeats != 0:
			b.confirmRepeat(m.JobID, m.Repeats)
		case m.Kind == store.Start:
			err = b.start(m, keys)
		case r == nil:
		case m.Kind == store.Cancel:
			err = b.Cancel(m.JobID, m.RunID, m.Text)
		case m.Kind == store.StepEnded:
			b.endStep(r, m)
		}
		if err != nil {
			return err
		}
	}
	return b.WriteTriggerKeys(keys.fresh, keys.expired)
}

// start leaves a record of a run that will not run, since there is nobody to refuse.
func (b *Batch) start(m *store.Message, keys *keyring) error {
	j, r := b.jobs[m.JobID], b.runs[m.RunID]
	if j == nil {
		if m.ReplyTo != 0 {
			b.reply(m.ReplyJob, m.ReplyTo, m.RunID, job.Failed, "the job has been deleted")
		}
		if m.Cause == job.CauseAPI {
			b.alertOfDropped(m.JobID, m.RunID, "the job has been deleted")
		}
		return nil
	}
	row := b.withParams(j, store.Run{
		ID: m.RunID, ScheduledAt: m.ScheduledAt, Zone: m.Zone, Cause: m.Cause, Actor: m.Actor, Yields: m.Yields, Params: m.Text, Verbatim: m.Verbatim,
		OriginID: m.OriginID, ReplyJob: m.ReplyJob, ReplyTo: m.ReplyTo, Trace: m.Trace,
	}, j.plan.params)
	if r != nil {
		b.reset(r, m.Redo)
		r.Params, r.Verbatim = row.Params, row.Verbatim
	} else if r = b.add(j, row); m.Redo != 0 && !j.plan.sharded() && !j.plan.flows() {
		// Its first life has been purged, but an executor may remember that attempt's id.
		r.AttemptID, r.Number, r.Outcome, r.Result = r.ID, 1, job.Lost, "the record of this attempt has been purged"
		b.archive(r)
		r.Result = ""
	}
	switch refusal, key := j.refuses(m.Cause), keys.live[m.KeyDigest]; {
	case refusal != nil:
		b.skip(r, refusal.Error())
		if m.Cause == job.CauseThen {
			b.alert(j, job.AlertMissed, r.ID, 1, refusal.Error())
		}
		return nil
	case key != nil:
		b.skip(r, b.whyRepeated(key, m))
		return nil
	}
	keys.add(store.TriggerKey{Digest: m.KeyDigest, RequestDigest: m.RequestDigest}, r.ID, b.now)
	switch {
	case r.Yields:
		b.enqueue(r, backOfLine+r.ScheduledAt)
	case m.OriginID == 0 && m.ScheduledAt > max(m.PostedAt, b.now):
		b.postpone(r)
	default:
		return b.admitOrSkip(r, m.PostedAt, m.Cause == job.CauseThen)
	}
	return nil
}

// alertOfDropped tells of a trigger that was accepted and will not run. Its caller cannot be told any more, so this outlives the job.
func (b *Batch) alertOfDropped(jobID, runID int64, reason string) {
	text := "a trigger that was accepted will not run: " + reason
	j := b.jobs[jobID]
	if j != nil && j.Halt&store.Deleted == 0 {
		b.alert(j, job.AlertMissed, runID, 1, text)
		return
	}
	gone := &plan{Definition: &job.Definition{}, ref: job.Ref{Executor: "(deleted)", Job: strconv.FormatInt(jobID, 10)}}
	if j != nil {
		gone = j.plan
	}
	b.alert(&jobState{Gate: store.Gate{JobID: jobID}, plan: gone}, job.AlertMissed, runID, 1, text)
}
