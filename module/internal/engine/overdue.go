package engine

import (
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// overdueAfter is how long work may be due before that is a problem.
const overdueAfter = 30 * time.Second

const (
	notFiring = "jobs are due, and the node fires none"
	noneFires = "work is due, and no node is firing"
	behind    = "some jobs are over 30 seconds late"
	unread    = "triggers or steps have waited over 30 seconds to be read"
)

// overdueWatch judges by the work that is left undone, and so also notices what no step fails at.
type overdueWatch struct {
	*Engine
	// behindSince is when the node began to see overdue jobs, and waitingSince jobs that wait for an instance with no node firing.
	behindSince, waitingSince onset
	// mail is the inbox's first message, which it has been since mailSince.
	mail      int64
	mailSince time.Time
}

// onset is when a condition began to hold, or zero.
type onset time.Time

// lasted takes the condition's present value, and reports whether it has held for d.
func (o *onset) lasted(holds bool, d time.Duration) bool {
	if !holds {
		*o = onset{}
		return false
	}
	if time.Time(*o).IsZero() {
		*o = onset(time.Now())
	}
	return time.Since(time.Time(*o)) >= d
}

func (w *overdueWatch) step(context.Context) error {
	w.noteRecoveries()
	if !w.InTouch() || w.Lease() == 0 || w.held() { // each is a problem of its own
		w.behindSince = onset{}
		w.waitingSince = onset{}
		w.mailSince = time.Now()
		return ErrIdle
	}
	p, before := w.lastPoll.Load(), w.Now()-overdueAfter.Milliseconds()
	// After an outage much is overdue at once, and soon done.
	late := w.behindSince.lasted(p.WakeAt < before, lastingFor)
	overdue := w.behindSince.lasted(p.WakeAt < before, renewEvery)
	stalled := overdue && w.firing.Load() && w.firedAt.Load() < before
	w.reportIf(stalled, job.Problem{Summary: notFiring, Cause: "see the other problems, or look for a transaction that locks Belfry's tables", Critical: true})

	deserted := w.APIOnly && !slices.ContainsFunc(w.Peers(), w.fires)
	waiting := w.waitingSince.lasted(deserted && p.Stalled != 0, overdueAfter)
	w.reportIf(deserted && (overdue || waiting), job.Problem{Summary: noneFires, Cause: "every live node is API-only, or has a problem of its own", Critical: true})
	if !late || !stalled && !deserted { // or those say it better
		w.reportIf(late, job.Problem{Summary: behind, Cause: "the nodes cannot keep up, or a transaction keeps these jobs locked"})
	}

	if p.Mail != w.mail {
		w.mail = p.Mail
		w.mailSince = time.Now()
	}
	stuck := p.Mail != 0 && time.Since(w.mailSince) >= overdueAfter
	w.reportIf(stuck, job.Problem{Summary: unread, Cause: "their job is set aside or locked, or the inbox cannot be read"})
	return nil
}

func (w *overdueWatch) fires(node store.Node) bool {
	return !node.APIOnly && !slices.ContainsFunc(w.ProblemsOf(node), IsCritical)
}

func (e *Engine) reportIf(holds bool, p job.Problem) {
	if holds {
		e.ReportProblem(p)
	} else {
		e.ClearProblem(p.Summary)
	}
}
