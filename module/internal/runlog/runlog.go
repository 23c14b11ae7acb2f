// Package runlog keeps the logs of attempts in the database, so that they
// outlive their instances, within a budget of space.
package runlog

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/group"
	"github.com/belfryhq/belfry/module/internal/notify"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	stretchesPerCommit = 500
	evictEvery         = 2 * time.Second
	// markRoom is what a log may take beyond the limit, for the mark that says it was cut.
	markRoom = 1 << 10
)

// Logs is one node's access to the logs.
type Logs struct {
	engine  *engine.Engine
	sinks   *notify.Sinks
	budget  int64
	appends *group.Queue[stretch]
	backlog backlog
	// round is held while part of the backlog is being pulled, so that Flush waits for that too.
	round chan struct{}
	// fitted says that this node has stored nothing since it last saw to the budget.
	fitted atomic.Bool
}

// stretch is part of a log, and the executor that vouches for it.
type stretch struct {
	store.Log
	executorID int64
}

// New returns Logs that collect from the engine's XXL-JOB instances, and keep to budget bytes.
func New(e *engine.Engine, sinks *notify.Sinks, budget int64) *Logs {
	l := &Logs{engine: e, sinks: sinks, budget: budget, round: make(chan struct{}, 1)}
	l.appends = group.New(stretchesPerCommit, l.store)
	e.CollectLog = func(log rules.RemoteLog) { l.backlog.add(sourceOf(log.ExecutorID, log.Attempt)) }
	return l
}

// Start begins the background work, which ends with the engine.
func (l *Logs) Start() {
	l.engine.Loop(l.appends.Run)
	l.engine.Every("collect logs", collectEvery, nil, l.collect)
	l.engine.Every("make room for logs", evictEvery, nil, l.evict)
}

// Append commits what an instance has logged. It drops what belongs to no attempt of that executor.
func (l *Logs) Append(ctx context.Context, executorID int64, chunks []work.LogChunk) error {
	stretches := make([]stretch, 0, len(chunks))
	for _, c := range chunks {
		text := work.Clip(c.Text, job.MaxLogBytes)
		if c.Offset >= 0 && c.Offset <= job.MaxLogBytes+markRoom-int64(len(text)) {
			stretches = append(stretches, stretch{store.Log{AttemptID: c.AttemptID, Start: c.Offset, Content: text}, executorID})
		}
	}
	return l.appends.Do(ctx, stretches...)
}

func (l *Logs) store(ctx context.Context, stretches []stretch) error {
	ids := make([]int64, len(stretches))
	for i, s := range stretches {
		ids[i] = s.AttemptID
	}
	var lines []job.Event
	err := l.engine.Tx(ctx, func(c *store.Conn) error {
		attempts, err := c.FindAttempts(ids)
		if err != nil {
			return err
		}
		rows, now := make([]store.Log, 0, len(stretches)), l.engine.Now()
		for _, s := range stretches {
			s.StoredAt = now
			if attempts[s.AttemptID].ExecutorID == s.executorID {
				rows = append(rows, s.Log)
			}
		}
		stored, err := c.AppendLogs(rows)
		if err == nil && l.sinks.Any() {
			lines, err = eventsOf(c, stored, attempts)
		}
		return err
	})
	if ctx.Err() == nil {
		l.engine.Note(engine.StepLogs, err)
	}
	l.fitted.Store(false)
	if err == nil {
		l.sinks.Publish(l.engine.Now(), lines)
	}
	return err
}

// eventsOf returns an event for each stretch.
func eventsOf(c *store.Conn, stretches []*store.Log, attempts map[int64]store.AttemptRef) (events []job.Event, err error) {
	jobIDs := make([]int64, len(stretches))
	for i, s := range stretches {
		jobIDs[i] = attempts[s.AttemptID].JobID
	}
	jobs, err := c.JobNames(jobIDs)
	refs := map[int64]job.Ref{}
	for _, row := range jobs {
		refs[row.ID] = job.Ref{Executor: row.ExecutorName, Job: row.Name}
	}
	for _, s := range stretches {
		home := attempts[s.AttemptID]
		ref := refs[home.JobID]
		events = append(events, job.Event{
			Kind: job.EventLog, Executor: ref.Executor, Job: ref.Job, Run: cmp.Or(home.ParentID, home.RunID), Attempt: s.AttemptID, Text: s.Content,
		})
	}
	return events, err
}
