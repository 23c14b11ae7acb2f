package runlog

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// XXL-JOB instances keep their logs, so we pull them: at most 100 a second,
// since an instance serves these calls on the thread that takes its triggers.
const (
	collectEvery  = 250 * time.Millisecond
	pullsPerRound = 25
	backlogLength = 10_000
	stretchBytes  = 256 << 10
	// flushLimit is the longest that a stop waits for logs.
	flushLimit = 5 * time.Second
)

// source is an attempt whose log is on an XXL-JOB instance.
type source struct {
	executorID, attemptID, sentAt int64
	address                       string
	via                           rules.Via
	// line is its place in the backlog.
	line int
}

func sourceOf(executorID int64, a rules.Attempt) source {
	s := source{executorID: executorID, attemptID: a.ID, sentAt: a.AttemptAt, address: a.Address, via: a.Via}
	switch a.Outcome {
	case "":
		s.line = 1
	case job.Succeeded:
		s.line = 2
	default:
		s.line = 0
	}
	return s
}

// backlog is what is left to pull. What it drops, or loses in a crash, is pulled when someone reads it.
type backlog struct {
	mu sync.Mutex
	// lines has the attempts that ended badly, then those still running, then those that succeeded.
	lines [3][]source
}

func (b *backlog) add(s source) {
	b.mu.Lock()
	defer b.mu.Unlock()
	line := append(b.lines[s.line], s)
	b.lines[s.line] = line[max(0, len(line)-backlogLength):]
}

func (b *backlog) take(n int) (sources []source) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, line := range b.lines {
		some := min(len(line), n-len(sources))
		sources = append(sources, line[:some]...)
		b.lines[i] = line[some:]
	}
	return sources
}

func (l *Logs) collect(ctx context.Context) error {
	// An instance with triggers waiting is left alone until it has caught up.
	if l.engine.Fleet().Delivering() {
		return engine.ErrIdle
	}
	found, err := l.pullSome(ctx, transport.CallTimeout)
	if !found {
		return engine.ErrIdle
	}
	return err
}

// Flush pulls what is left before a stop, without pauses. It takes at most half the time that ctx has left.
func (l *Logs) Flush(ctx context.Context) {
	limit := flushLimit
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for more, err := true, error(nil); more && err == nil; {
		more, err = l.pullSome(ctx, limit/4) // an instance that hangs must leave time for the others
	}
}

// pullSome does one round of the backlog, and puts back what that did not finish.
func (l *Logs) pullSome(ctx context.Context, patience time.Duration) (found bool, err error) {
	select {
	case l.round <- struct{}{}:
		defer func() { <-l.round }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	sources := l.backlog.take(pullsPerRound)
	exhausted, err := l.pull(ctx, sources, patience)
	for _, s := range sources {
		_, done := exhausted[s.attemptID]
		if !done {
			l.backlog.add(s)
		}
	}
	return len(sources) > 0, err
}

// pull stores what is new in the logs, and returns the attempts of which there
// is no more to get for now, each with whether its instance answered. Those that patience did not reach are not among them.
func (l *Logs) pull(ctx context.Context, sources []source, patience time.Duration) (exhausted map[int64]bool, err error) {
	if len(sources) == 0 {
		return nil, nil
	}
	ids, byAddress := make([]int64, len(sources)), map[string][]source{}
	for i, s := range sources {
		ids[i] = s.attemptID
		byAddress[s.address] = append(byAddress[s.address], s)
	}
	ends, err := store.Get(ctx, l.engine.Store, func(c *store.Conn) (map[int64]store.LogEnd, error) { return c.LogEnds(ids) })
	if err != nil {
		return nil, err
	}
	calls, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	exhausted = map[int64]bool{}
	var mu sync.Mutex
	var stretches []stretch
	var askers sync.WaitGroup
	for _, sources := range byAddress {
		askers.Go(func() {
			some, done := l.pullFrom(calls, sources, ends)
			mu.Lock()
			defer mu.Unlock()
			stretches = append(stretches, some...)
			maps.Copy(exhausted, done)
		})
	}
	askers.Wait()
	return exhausted, l.appends.Do(ctx, stretches...)
}

// pullFrom asks one instance, until time is up or it has given as much as one log may hold.
func (l *Logs) pullFrom(ctx context.Context, sources []source, ends map[int64]store.LogEnd) (stretches []stretch, exhausted map[int64]bool) {
	exhausted = map[int64]bool{}
	var size int64
	for _, s := range sources {
		end := ends[s.attemptID]
		some, answered := l.pullOne(ctx, s, &end)
		stretches = append(stretches, some...)
		// One that has given nothing in all that time is given up on, or a reader would wait for ever.
		size += end.Extent - ends[s.attemptID].Extent
		if size > job.MaxLogBytes || size > 0 && ctx.Err() != nil {
			break
		}
		exhausted[s.attemptID] = answered
	}
	return stretches, exhausted
}

// pullOne reads pages until one is empty or fails, and moves end on.
func (l *Logs) pullOne(ctx context.Context, s source, end *store.LogEnd) (stretches []stretch, answered bool) {
	attempt := rules.Attempt{ID: s.attemptID, Via: s.via, Address: s.address, AttemptAt: s.sentAt}
	for end.Extent < job.MaxLogBytes {
		page, err := l.engine.ReadLog(ctx, s.executorID, attempt, int(end.NextLine))
		if err != nil || page.Text == "" {
			return stretches, err == nil
		}
		end.NextLine = int64(page.NextLine)
		for text := work.Clip(page.Text, int(job.MaxLogBytes+markRoom-end.Extent)); text != ""; {
			n := min(len(text), stretchBytes)
			if n < len(text) {
				n = work.RuneStart(text, n)
			}
			row := store.Log{AttemptID: s.attemptID, Start: end.Extent, NextLine: end.NextLine, Content: text[:n]}
			stretches = append(stretches, stretch{row, s.executorID})
			end.Extent += int64(n)
			text = text[n:]
		}
	}
	return stretches, true
}
