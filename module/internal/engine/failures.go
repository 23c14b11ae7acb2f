package engine

import (
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// lastingFor is how long a step must keep failing to be a problem, and go without failing to be well again.
	lastingFor = 10 * time.Second
	// retryAfter is the longest wait before a step that has failed is tried again.
	retryAfter    = 3 * time.Second
	maxCauseBytes = 1000
)

// ErrIdle is what a background step returns when it had nothing to do. That is no failure, and no proof that it works.
var ErrIdle = errors.New("there was nothing to do")

// idleUnless returns a step's error, or ErrIdle if it has neither failed nor done any work.
func idleUnless(worked bool, err error) error {
	if err == nil && !worked {
		return ErrIdle
	}
	return err
}

// failures is what is wrong on this node. It logs each thing once a minute, and its end.
type failures struct {
	mu sync.Mutex
	// failing has the steps that have failed and are not known to work again.
	failing map[stepKey]*failure
	// reported has the problems that hold until they are cleared, by their summary.
	reported map[string]*standing
}

// stepKey names a step, and the job that it is for, if any.
type stepKey struct {
	what string
	job  job.Ref
}

type failure struct {
	cause string
	// began and last are the ends of the present series of failures. since is began on the database's clock.
	began, last, since time.Time
	succeeded, logged  time.Time
	// took is how long the last failure took to come, and so how long the next may.
	took time.Duration
}

type standing struct {
	job.Problem
	logged time.Time
}

// lasts reports whether the step has kept failing, even if some tries have succeeded meanwhile.
func (f *failure) lasts() bool {
	return f.last.Sub(f.began) >= lastingFor && time.Since(f.last) < lastingFor+f.took
}

// Note records how one try of a step went. what completes "cannot", and holds no user's text.
func (e *Engine) Note(what string, err error) { e.note(stepKey{what: what}, 0, err) }

func (e *Engine) note(key stepKey, took time.Duration, err error) {
	t := &e.failures
	t.mu.Lock()
	defer t.mu.Unlock()
	f, now := t.failing[key], time.Now()
	if errors.Is(err, ErrIdle) || err == nil && f == nil {
		return
	}
	if err == nil {
		f.succeeded = now
		return
	}
	if f == nil {
		f = &failure{}
		t.failing[key] = f
	}
	// Without the database every step fails, and that is one problem of its own.
	if now.Sub(f.last) >= lastingFor+took || !e.hasDatabase() {
		f.began = now
		f.since = e.time()
	}
	f.last = now
	f.took = took
	f.cause = work.Clip(err.Error(), maxCauseBytes)
	if now.Sub(f.logged) > time.Minute {
		f.logged = now
		key.log(e.Log).WithError(err).Errorf("belfry cannot %s, and keeps trying", key.what)
	}
}

func (k stepKey) log(log logrus.FieldLogger) logrus.FieldLogger {
	if k.job == (job.Ref{}) {
		return log
	}
	return log.WithFields(logrus.Fields{"executor": k.job.Executor, "job": k.job.Job})
}

// noteRecoveries logs the steps that have done real work since they last failed, and have stopped failing.
func (e *Engine) noteRecoveries() {
	e.failures.mu.Lock()
	defer e.failures.mu.Unlock()
	maps.DeleteFunc(e.failures.failing, func(key stepKey, f *failure) bool {
		recovered := f.succeeded.After(f.last) && time.Since(f.last) >= lastingFor
		if recovered {
			key.log(e.Log).Infof("belfry can %s again", key.what)
		}
		return recovered || time.Since(f.last) > 24*time.Hour
	})
}

// ReportProblem makes a problem one of this node's, at once and until ClearProblem.
// It may be called again and again. Node and Since are filled in.
func (e *Engine) ReportProblem(p job.Problem) {
	e.failures.mu.Lock()
	defer e.failures.mu.Unlock()
	known := e.failures.reported[p.Summary]
	if known == nil {
		known = &standing{Problem: job.Problem{Since: e.time()}}
		e.failures.reported[p.Summary] = known
	}
	p.Node = e.Name
	p.Since = known.Since
	p.Cause = work.Clip(p.Cause, maxCauseBytes)
	known.Problem = p
	if time.Since(known.logged) > time.Minute {
		known.logged = time.Now()
		e.Log.WithField("cause", p.Cause).Errorf("belfry has a problem: %s", p.Summary)
	}
}

// ClearProblem ends the problem with that summary, if there is one. The caller has seen that it is over.
func (e *Engine) ClearProblem(summary string) {
	e.failures.mu.Lock()
	defer e.failures.mu.Unlock()
	if e.failures.reported[summary] != nil {
		delete(e.failures.reported, summary)
		e.Log.Infof("a problem of belfry's has ended: %s", summary)
	}
}

func (e *Engine) time() time.Time { return time.UnixMilli(e.Now()).UTC() }
