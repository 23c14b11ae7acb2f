package rules

import (
	"cmp"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

// A row that schema version 1 has left has no partition, and some of its columns have several meanings.
// Converting it leaves the partition to whoever stores it again.

// Convert puts a row that has just been read into today's form.
func (r *Run) Convert() {
	if r.PartitionNo != 0 {
		return
	}
	ending := cmp.Or(r.Outcome, r.State) // a run that is cancelled between two attempts may still have the error of the first
	switch {
	case r.ParentID != 0 && r.Shards == 0: // a step
		r.Step, r.Params = r.Params, ""
		r.StepRunID, r.AttemptID = r.AttemptID, 0
		r.WaitsFor, r.Pending = r.Pending, 0
		r.AfterFailure, r.Outcome = r.Outcome == job.Failed, ""
		ending = r.State
	case r.ParentID == 0 && r.Shards > 0:
		r.WorstPart, r.Outcome = r.Outcome, ""
		if r.State != job.Running {
			ending = r.State
		}
	case r.State == job.Skipped:
		ending = r.State
	}
	r.setResult(ending, r.Output, reasonIn(ending, r.Output))
}

// Convert puts a row that has just been read into today's form.
func (a *Attempt) Convert() {
	if a.PartitionNo == 0 && a.Outcome != job.Succeeded {
		a.Error, a.Output = a.Output, ""
		a.Reason = reasonIn(a.Outcome, a.Error)
	}
}

// reason returns the message's Reason, of which an old one has only the text.
func (m *Message) reason() Reason {
	switch {
	case m.PartitionNo != 0:
		return m.Reason
	case m.Kind == CancelMessage:
		return cmp.Or(reasonIn(job.Cancelled, m.Text), Reason(m.Text))
	default:
		return reasonIn(m.State, m.Text)
	}
}

// reasonIn recognizes a reason by its text, in the states that the scheduler gives. In others the words are a handler's.
func reasonIn(state job.State, text string) Reason {
	byScheduler := state == job.Skipped || state == job.Missed || state == job.Cancelled || state == job.Lost
	if !byScheduler && state != job.TimedOut {
		return ""
	}
	for code, format := range wordings {
		args, found := argsOf(format, text)
		if found && (byScheduler || code == timeoutReason || code == workflowTimeoutReason) {
			return code.With(args...)
		}
	}
	return ""
}

// argsOf undoes fmt.Sprintf for a format whose verbs are all %s.
func argsOf(format, text string) (args []any, found bool) {
	words, format, hasVerb := strings.Cut(format, "%s")
	if !hasVerb {
		return nil, text == words
	}
	text, found = strings.CutPrefix(text, words)
	for found && hasVerb {
		var arg string
		words, format, hasVerb = strings.Cut(format, "%s")
		if hasVerb {
			arg, text, found = strings.Cut(text, words)
		} else {
			arg, found = strings.CutSuffix(text, words)
		}
		args = append(args, arg)
	}
	return args, found
}
