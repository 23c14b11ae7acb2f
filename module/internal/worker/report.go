package worker

import (
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/work"
)

const (
	// sweepEvery is how often the logs and progress of running attempts are sent.
	sweepEvery    = 400 * time.Millisecond
	maxChunkBytes = 256 << 10
	// A report takes no more of a kind once it has this much, which keeps it
	// under the 1 MiB that proxies commonly allow a request. Each kind has its
	// own share, so that a long log holds back nobody else's result.
	logShare    = 256 << 10
	resultShare = 256 << 10
	updateShare = 128 << 10
	// entryBytes is the most that an entry takes beside its text.
	entryBytes = 128
)

// reportLoop sends whatever has gathered while the previous report was under way.
func (s *session) reportLoop() {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	sweep := false
	flush := s.flush // nil once it has been asked for
	for {
		select {
		case <-tick.C:
			sweep = true
		default:
		}
		report, unswept := s.pool.collect(sweep)
		sweep = unswept
		if len(report.Logs)+len(report.Updates)+len(report.Results) > 0 {
			if !s.deliver(report) {
				return
			}
			continue
		}
		if flush == nil && !s.pool.holdsBack() {
			close(s.flushed)
			return
		}
		select {
		case <-s.pool.wake:
		case <-tick.C:
			sweep = true
		case <-flush:
			flush = nil
		case <-s.ctx.Done():
			return
		}
	}
}

// deliver reports false if the session ended first. It outlasts refusals too:
// an attempt whose result was thrown away could be sent, and run, again.
func (s *session) deliver(report work.Report) bool {
	pause := newBackoff()
	for {
		ctx, cancel := context.WithTimeout(s.ctx, reportLimit)
		err := s.link.Report(ctx, s.who, report)
		cancel()
		if id, refused := work.UnstoredAttempt(err); refused && s.pool.holdBack(&report, id) {
			continue
		}
		s.note(reporting, err)
		if err == nil {
			s.pool.acknowledge(report)
			return true
		}
		if wait.Sleep(s.ctx, pause.NextBackOff()) != nil {
			return false
		}
	}
}

// batch is a report being put together.
type batch struct {
	work.Report
	logBytes, resultBytes int
}

// collect takes results out of the pool and, for a sweep, news of running
// attempts. unswept says that some of that news did not fit.
func (p *pool) collect(sweep bool) (r work.Report, unswept bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sweep {
		p.ended = append(p.ended, p.heldBack...)
		p.heldBack = nil
	}
	b := batch{Report: work.Report{Results: make([]work.Result, 0, min(len(p.ended), resultShare/entryBytes))}}
	p.ended = slices.DeleteFunc(p.ended, func(a *attempt) bool { return b.addLog(a) && b.addResult(a) })
	if sweep {
		for _, a := range p.attempts {
			if a.stage == running {
				logged, updated := b.addLog(a), b.addUpdate(a)
				unswept = unswept || !logged || !updated
			}
		}
	}
	return b.Report, unswept
}

// addLog, addResult and addUpdate report whether nothing of their kind is left to send.
func (b *batch) addLog(a *attempt) bool {
	if len(a.log.unsent) > 0 && b.logBytes < logShare {
		offset, text := a.log.next(maxChunkBytes)
		b.Logs = append(b.Logs, work.LogChunk{AttemptID: a.task.AttemptID, Offset: offset, Text: text})
		b.logBytes += entryBytes + len(text)
	}
	return len(a.log.unsent) == 0
}

func (b *batch) addResult(a *attempt) bool {
	if b.resultBytes >= resultShare {
		return false
	}
	b.Results = append(b.Results, a.result)
	b.resultBytes += entryBytes + len(a.result.Text)
	return true
}

func (b *batch) addUpdate(a *attempt) bool {
	_, progress := a.run.Reported()
	if progress != a.reported && len(b.Updates) < updateShare/entryBytes {
		b.Updates = append(b.Updates, work.Update{AttemptID: a.task.AttemptID, Progress: progress})
		a.reported = progress
	}
	return progress == a.reported
}

func (p *pool) acknowledge(r work.Report) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, chunk := range r.Logs {
		p.unsentLog -= len(chunk.Text)
	}
	for _, result := range r.Results {
		delete(p.attempts, result.AttemptID)
		p.past.add(result.AttemptID, now)
	}
}

// holdBack takes the results of an attempt's job out of a report until the next sweep, so that they hold up no others.
// It reports whether there were any.
func (p *pool) holdBack(r *work.Report, attemptID int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	refused := p.attempts[attemptID]
	if refused == nil {
		return false
	}
	var others []work.Result
	for _, result := range r.Results {
		if a := p.attempts[result.AttemptID]; a.task.Job == refused.task.Job {
			p.heldBack = append(p.heldBack, a)
		} else {
			others = append(others, result)
		}
	}
	found := len(others) < len(r.Results)
	r.Results = others
	return found
}

func (p *pool) holdsBack() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.heldBack) > 0
}
