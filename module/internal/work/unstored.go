package work

import (
	"errors"
	"fmt"

	"github.com/belfryhq/belfry/module/job"
)

const unstoredField = "results[attempt_id=%d]"

// Unstored is the error of a report with a result that the database refuses, because of that result's job.
// It is a plain [job.Error], so that it crosses every link, and an instance that does not know it repeats the whole report.
func Unstored(attemptID int64) error {
	return &job.Error{
		Kind: job.ErrUnavailable, Field: fmt.Sprintf(unstoredField, attemptID),
		Message: "the database refuses this job's results; the overview says why",
	}
}

// unstoredAttempt returns the attempt that an [Unstored] error names.
func unstoredAttempt(err error) (id int64, found bool) {
	e, ok := errors.AsType[*job.Error](err)
	if !ok {
		return 0, false
	}
	_, err = fmt.Sscanf(e.Field, unstoredField, &id)
	return id, err == nil
}

// holdBack takes the results of an attempt's job out of a report until the next sweep, so that they hold up no others.
// It reports whether there were any.
func (p *pool) holdBack(r *Report, attemptID int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	refused := p.attempts[attemptID]
	if refused == nil {
		return false
	}
	var others []Result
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
