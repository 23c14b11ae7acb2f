package rules

import "github.com/belfryhq/belfry/module/job"

// A job hears of other jobs, and of triggers in the host's transactions, through
// the inbox. A message commits with its cause and is removed with its effect,
// so it acts exactly once, and no transaction needs to lock two jobs.

// MessageKind says what a Message asks of its job.
type MessageKind int64

// The kinds, in the order in which those of one instant are read.
const (
	// StartMessage makes the run or, with Redo, has it run again.
	StartMessage MessageKind = iota + 1
	// CancelMessage cancels the run for its Reason.
	CancelMessage
	// StepEndedMessage tells a step how its run has ended. Text is the result.
	StepEndedMessage
	// ResultWaitsMessage says that a row's result has come while its job was locked, and will come again.
	ResultWaitsMessage
)

// Message is a row of the inbox table: word for a job from a transaction that has not locked it.
type Message struct {
	ID          int64
	JobID       int64
	PartitionNo Partition
	PostedAt    int64
	Kind        MessageKind
	RunID       int64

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
	IsBackfill        bool
	State             job.State
	Reason            Reason
	// KeyDigest and RequestDigest are those of a TriggerKey.
	KeyDigest, RequestDigest string
	// Repeats is the run that a trigger's key had made, as far as its transaction could see. Such a message starts nothing.
	Repeats int64
}

func (m *Message) setParams(params *string) {
	if params != nil {
		m.Text = *params
		m.Verbatim = true
	}
}

func (m *Message) params() *string {
	if !m.Verbatim {
		return nil
	}
	return &m.Text
}

// post sends a message. A PostedAt that is set keeps it behind earlier messages whatever the nodes' clocks say.
func (b *batch) post(m Message) {
	m.ID = m.RunID
	if m.Kind != StartMessage {
		m.ID = b.newID()
	}
	m.PartitionNo = PartitionOf(m.JobID)
	m.PostedAt = max(m.PostedAt, b.Now)
	b.out.Messages = append(b.out.Messages, &m)
}

// startMessage asks another job for a run that has its scheduled time from this one.
func (r *run) startMessage(jobID, runID int64, cause job.Cause) Message {
	zone := r.Zone // with none at all, the other job's own holds
	if len(r.job.plan.Tables) > 0 {
		zone = r.job.plan.zoneOf(&r.Run).String()
	}
	return Message{
		JobID: jobID, Kind: StartMessage, RunID: runID, Cause: cause, OriginID: r.ID, Trace: r.Trace,
		IsBackfill: r.IsBackfill, ScheduledAt: r.ScheduledAt, Zone: zone,
	}
}

// ResultWaits returns a ResultWaitsMessage.
func ResultWaits(id, jobID, rowID, now int64) *Message {
	return &Message{ID: id, JobID: jobID, PartitionNo: PartitionOf(jobID), PostedAt: now, Kind: ResultWaitsMessage, RunID: rowID}
}

// tellStep tells the step that has started a run how that has ended.
func (b *batch) tellStep(r *run) {
	result := r.Result()
	if r.State == job.Succeeded && r.Shards > 0 && !r.IsWorkflow {
		result = resultsInShards
	}
	b.post(Message{JobID: r.ReplyJob, Kind: StepEndedMessage, RunID: r.ReplyTo, OriginID: r.ID, State: r.State, Text: result, Reason: r.Reason})
}

// Receive acts on messages in their order. A job that is not in the batch has been deleted.
type Receive []*Message

func (messages Receive) apply(b *batch) error {
	for _, m := range messages {
		if m.Kind != StartMessage || m.Redo != 0 {
			b.loadByID(m.RunID)
		}
		b.loadByID(m.Repeats)
		b.loadKey(m.KeyDigest)
	}
	if b.lacksRows() {
		return nil
	}
	for _, m := range messages {
		if err := b.receive(m); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) receive(m *Message) error {
	r := b.runs[m.RunID]
	switch {
	case m.Repeats != 0:
		b.confirmRepeat(m.JobID, m.Repeats)
	case m.Kind == StartMessage && b.jobs[m.JobID] == nil:
		b.refuseForDeleted(m)
	case m.Kind == StartMessage:
		b.admitPosted(b.runOf(m), m)
	case r == nil:
	case m.Kind == CancelMessage:
		return CancelRun{RunID: r.ID, Reason: m.reason()}.applyTo(b, r.job)
	case m.Kind == StepEndedMessage:
		b.endStep(r, m)
	case m.Kind == ResultWaitsMessage:
		b.awaitResult(r, m.PostedAt)
	}
	return nil
}

func (b *batch) refuseForDeleted(m *Message) {
	const reason = "the job has been deleted"
	if m.ReplyTo != 0 {
		b.post(Message{JobID: m.ReplyJob, Kind: StepEndedMessage, RunID: m.ReplyTo, OriginID: m.RunID, State: job.Failed, Text: reason})
	}
	if m.Cause == job.CauseAPI {
		b.alertOfDropped(m.JobID, m.RunID, reason)
	}
}

// runOf makes the run that a message starts, or resets it for a rerun.
func (b *batch) runOf(m *Message) *run {
	r := b.runs[m.RunID]
	if r != nil {
		b.reset(r, m.Redo)
		r.setCallersParams(m.params())
		return r
	}
	j := b.jobs[m.JobID]
	r = b.add(j, Run{
		ID: m.RunID, ScheduledAt: m.ScheduledAt, Zone: m.Zone, Cause: m.Cause, Actor: m.Actor, IsBackfill: m.IsBackfill,
		OriginID: m.OriginID, ReplyJob: m.ReplyJob, ReplyTo: m.ReplyTo, Trace: m.Trace,
	})
	r.setCallersParams(m.params())
	if m.Redo != 0 && !j.plan.sharded() && !j.plan.isWorkflow() {
		b.archivePurged(r)
	}
	return r
}

// archivePurged is for a rerun of a run that has been purged. An executor may still remember the id of its first attempt.
func (b *batch) archivePurged(r *run) {
	r.AttemptID = r.ID
	r.Number = 1
	r.Outcome = job.Lost
	r.setReason(purgedReason)
	b.archiveAttempt(r)
	r.clearResult()
}

// admitPosted leaves a record of a run that will not run, since there is nobody to refuse.
func (b *batch) admitPosted(r *run, m *Message) {
	if err := r.job.refuses(m.Cause); err != nil {
		b.finishWithError(r, job.Skipped, err)
		if m.Cause == job.CauseThen {
			b.alert(r.job, job.AlertMissed, r.ID, 1, err.Error())
		}
		return
	}
	key := b.liveKey(m.KeyDigest)
	if key != nil {
		b.skipRepeated(r, key, m)
		return
	}
	b.addKey(TriggerKey{Digest: m.KeyDigest, RequestDigest: m.RequestDigest}, r.ID)
	switch {
	case r.IsBackfill:
		b.enqueue(r, backOfQueue+r.ScheduledAt)
	case m.OriginID == 0 && m.ScheduledAt > max(m.PostedAt, b.Now):
		b.postpone(r)
	case m.Cause == job.CauseThen:
		b.admitOrSkip(r, m.PostedAt, withinLimit)
	default:
		b.admitOrSkip(r, m.PostedAt, beyondLimit)
	}
}
