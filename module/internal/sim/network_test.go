package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
)

var (
	errNotConnected = errors.New("no connection was made")
	errBroken       = errors.New("the connection broke")
)

// network carries messages between processes. Nothing is reordered within a connection.
type network struct {
	*world
	// A message takes up to three times this long.
	latency time.Duration
	// cuts are the pairs of processes between which nothing passes.
	cuts [][2]*process
}

// travel takes the time of one message, which is where other tasks run and faults strike.
func (n *network) travel() { n.sleep(n.latency * time.Duration(n.random.IntN(4))) }

func (n *network) isCut(a, b *process) bool {
	return slices.Contains(n.cuts, [2]*process{a, b}) || slices.Contains(n.cuts, [2]*process{b, a})
}

// cross is travel that also waits for a cut to heal, as TCP does.
func (n *network) cross(ctx context.Context, a, b *process) error {
	for n.isCut(a, b) && ctx.Err() == nil {
		wait.For(ctx, nil, 200*time.Millisecond)
	}
	n.travel()
	return ctx.Err()
}

// crossWithin is cross that gives up after a limit.
func (n *network) crossWithin(ctx context.Context, limit time.Duration, a, b *process) error {
	if n.isCut(a, b) { // otherwise the timer would only cost time
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	return n.cross(ctx, a, b)
}

// connect succeeds with a frozen process too, whose kernel answers.
func (n *network) connect(ctx context.Context, from, to *process) error {
	err := n.cross(ctx, from, to)
	if err != nil {
		return fmt.Errorf("%w: %w", errNotConnected, err)
	}
	if to.dead {
		return errNotConnected
	}
	return nil
}

// request is a call that one process serves for another.
type request struct {
	from, to *process
	name     string
	ids      []int64
	// limit is how long the caller waits for the answer.
	limit time.Duration
	// beforeSending, if set, is called once there is a connection, and can keep the request from being written.
	beforeSending func() error
	// serve runs as a task of the other process, and goes on if the caller hangs up.
	serve func() error
}

func (n *network) call(ctx context.Context, r request) error {
	if r.from == r.to {
		n.event(r.from, r.name, r.ids...)
		return r.serve()
	}
	ctx, cancel := context.WithTimeout(ctx, r.limit)
	defer cancel()
	err := n.connect(ctx, r.from, r.to)
	if err == nil && r.beforeSending != nil {
		err = r.beforeSending()
	}
	if err != nil {
		return err
	}
	answered, answer := wait.NewSignal(), errBroken
	r.to.Go(func() {
		defer r.from.raise(answered)
		n.travel()
		n.event(r.to, r.name, r.ids...)
		answer = r.serve()
	})
	if !wait.For(ctx, answered, wait.Forever) || n.cross(ctx, r.to, r.from) != nil {
		return ctx.Err()
	}
	n.events++
	if n.trace != nil {
		n.note(r.from, "has from %s the answer to %s %v: error %v", r.to.name, r.name, r.ids, answer)
	}
	return answer
}
