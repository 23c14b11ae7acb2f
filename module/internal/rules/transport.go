package rules

import "time"

// Via is the transport that carries an attempt.
type Via int64

// The numbers are stored.
const (
	// ViaStream reaches handlers in process and Go executors.
	ViaStream Via = iota + 1
	ViaXXLJob
	ViaHTTP
)

const (
	// streamTerm is how long an attached instance counts as alive after its last heartbeat.
	streamTerm = 15 * time.Second
	// ResendWait is how long a Java executor needs to send again a result that found no node.
	ResendWait = 35 * time.Second
	// StopGrace is how long a cancelled or timed-out attempt keeps its place if nobody says that it is still at work.
	StopGrace = 30 * time.Second
	// silentGrace is the same where no confirmation can be expected.
	silentGrace = 5 * time.Second
)

// transport is all that the rules know of a way to run attempts.
type transport struct {
	// attaches says that an instance keeps a stream to one node, announces what it can run, and owes a result for each attempt.
	attaches bool
	// stopsByJob says that a request to stop names only the job. So an instance gets one attempt of a job at a time.
	stopsByJob bool
	// hidesTimeouts says that an instance may report as a success an attempt that it has cut short.
	hidesTimeouts bool
	// keepsLogs says that logs stay on the instance until a node collects them.
	keepsLogs bool
	stopGrace time.Duration
	// resendsWithin is how long after an outage a result may still come.
	resendsWithin time.Duration
	term          time.Duration
}

var transports = map[Via]transport{
	ViaStream: {attaches: true, stopGrace: StopGrace, resendsWithin: streamTerm, term: streamTerm},
	ViaXXLJob: {stopsByJob: true, hidesTimeouts: true, keepsLogs: true, stopGrace: StopGrace, resendsWithin: ResendWait, term: 90 * time.Second},
	ViaHTTP:   {stopGrace: silentGrace, resendsWithin: ResendWait},
}

func (v Via) transport() transport { return transports[v] }

// Term is how long an instance counts as alive after its last heartbeat.
func (v Via) Term() time.Duration { return v.transport().term }

// Attaches reports whether instances attach to a node, and announce what they can run.
func (v Via) Attaches() bool { return v.transport().attaches }

// KeepsLogs reports whether logs stay on the instance until a node collects them.
func (v Via) KeepsLogs() bool { return v.transport().keepsLogs }

// resultExpectedUntil returns until when an attempt's result may still be on its way because
// no node could take it. That is in the past unless there has been an outage since the attempt began.
func (b *batch) resultExpectedUntil(r *run) int64 {
	if r.AttemptAt >= b.Node.OutageAt {
		return 0
	}
	return b.Node.OutageAt + r.Via.transport().resendsWithin.Milliseconds()
}

// attachedInstance returns the instance of a row's attempt, or nil if that has no stream or is not known any more.
func (b *batch) attachedInstance(r *run) *Instance {
	if !r.Via.Attaches() {
		return nil
	}
	return b.Fleet.Instance(r.InstanceID)
}
