package job

import "time"

// Problem is something that keeps the scheduler itself from doing its work.
type Problem struct {
	// Summary says what is wrong, such as "cannot purge old runs". It holds no name and no error text,
	// so it is its own code: see [Phrase].
	Summary string `json:"summary"`
	// Cause is the error, or what to do about it. It and Node are only for callers who may read everything.
	Cause string `json:"cause,omitempty"`
	// Node is the name of the node that reports it.
	Node string `json:"node,omitempty"`
	// Executor and Job are set if only that job is affected.
	Executor string    `json:"executor,omitempty"`
	Job      string    `json:"job,omitempty"`
	Since    time.Time `json:"since"`
	// Critical says that due work at large is not being done, so that the node is not ready.
	Critical bool `json:"critical,omitempty"`
}
