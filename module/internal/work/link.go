package work

import (
	"context"
	"time"
)

// BeatEvery is how often an instance says that it is alive, and the longest
// that a scheduler stays silent on an attached link.
const BeatEvery = 2 * time.Second

// Link is an instance's way to the scheduler: a direct call in process, RPC
// otherwise. Only Attach is tied to one node; the other calls may reach any.
// Errors of kind job.ErrUnavailable, and errors of no kind, are worth retrying.
type Link interface {
	// Attach joins the executor, declares the offer's jobs, and passes orders to
	// receive until ctx ends, the link breaks or the node stops. The first call
	// of receive, with empty orders, says that the instance has joined.
	//
	// held lists the attempts that the instance was given and whose result has
	// not been acknowledged. Its other open attempts are sent again.
	Attach(ctx context.Context, offer Offer, held []int64, receive func(Orders) error) error
	// Beat keeps the instance alive.
	Beat(ctx context.Context, who Identity) error
	// Report returns once everything in r is committed. Repeating it is harmless.
	// An [Unstored] error names a result that should be left out for now.
	Report(ctx context.Context, who Identity, r Report) error
	// Drain returns once no more attempts will be assigned to the instance.
	Drain(ctx context.Context, who Identity) error
	// Leave removes the instance and gives its open attempts to others. It must
	// come after Attach has returned and every result has been acknowledged.
	Leave(ctx context.Context, who Identity) error
}

// Identity names one incarnation of an instance.
type Identity struct {
	Executor string
	// Key is random, and new for each start of the process.
	Key string
}
