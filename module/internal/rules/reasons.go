package rules

import (
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

// These are the formats of the reasons that the scheduler stores in place of a result. Only the text is stored,
// so [ReasonIn] finds the code and the arguments again. Their only verbs are %s and %d.
const (
	pausedReason          = "the job was paused"
	deletedReason         = "the job was deleted"
	editedReason          = "its schedule was changed before it fired"
	damagedReason         = "the stored state of its schedule was damaged"
	undeclaredReason      = "no running instance declares the job or has its handler"
	movedReason           = "the job was being moved, and XXL-JOB's log does not show whether it fired there"
	tooOldReason          = "no node got to it within a minute"
	ranLatestReason       = "no node got to it within a minute; the latest due time was run"
	ranHundredReason      = "no node got to it within a minute; the latest 100 due times were run"
	startWithinReason     = "it did not start within %s, the job's start_within"
	noInstanceReason      = "the job had no instance for over a minute"
	supersededReason      = "the job had no instance, and a later due time took its place"
	overlapReason         = "the previous run had not ended, and the job's overlap rule is skip"
	allBusyReason         = "every instance was busy with an earlier run, and the job's overlap rule is skip"
	instanceBusyReason    = "its instance was busy with an earlier run of the job"
	replacedReason        = "replaced by a newer run"
	queueFullReason       = "the job's queue is full: %d runs are waiting, and max_waiting is %d"
	tooManyDeferredReason = "%d runs are waiting for a later time, which is the limit"
	keyUsedReason         = "its idempotency key had made run %d already"
	noStepFailedReason    = "no step before it failed"
	stepFailedReason      = "a step before it did not succeed"
	stepSkippedReason     = "a step before it was skipped"
	timeoutReason         = "no result within %s"
	workflowTimeoutReason = "the workflow did not end within %s"
	lostTouchReason       = "the instance lost touch with the scheduler, and stopped the attempt"
	purgedReason          = "the record of this attempt has been purged"
	firedReason           = "the database was rolled back after this had fired"
	startedReason         = "the database was rolled back after this had started"
	restoredReason        = "the database was restored from a backup, after which this may have run"
	rewoundReason         = "this had fired before the database's clock went back"

	CancelledReason         = "cancelled by %s"
	BackfillCancelledReason = "its backfill was cancelled by %s"
	BackfillRepeatedReason  = "the database was rolled back after the backfill had gone further"
	resultRolledBackReason  = "the database was rolled back, and has lost the attempt's result"
	NotRunningReason        = "instance %s is not running it and sent no result"
	UnreachableReason       = "instance %s cannot be reached"
	SilentReason            = "instance %s stopped answering"
	NodeStoppedReason       = "the node that was making the request stopped"
)

// reasonsFor returns the formats that the result of something in a state may have.
func reasonsFor(state job.State) []string {
	switch state {
	case job.Skipped, job.Missed, job.Cancelled, job.Lost:
		return []string{
			pausedReason, deletedReason, editedReason, damagedReason, undeclaredReason, movedReason,
			tooOldReason, ranLatestReason, ranHundredReason, startWithinReason, noInstanceReason, supersededReason,
			overlapReason, allBusyReason, instanceBusyReason, replacedReason, queueFullReason, tooManyDeferredReason, keyUsedReason,
			noStepFailedReason, stepFailedReason, stepSkippedReason, workflowTimeoutReason, lostTouchReason, purgedReason,
			firedReason, startedReason, restoredReason, rewoundReason, BackfillRepeatedReason, resultRolledBackReason,
			CancelledReason, BackfillCancelledReason, NotRunningReason, UnreachableReason, SilentReason, NodeStoppedReason,
		}
	case job.TimedOut: // an instance that reports a timeout has its own words
		return []string{timeoutReason, workflowTimeoutReason}
	default: // the result is the handler's
		return nil
	}
}

// ResultState returns the state that the row's Result tells of. A run that is cancelled between two attempts may
// still hold the error of the first. The Outcome of a run with parts, or of a skipped step, is that of another row.
func (r *Run) ResultState() job.State {
	hasParts := r.Shards > 0 && r.ParentID == 0
	if r.Outcome == "" || hasParts || r.State == job.Skipped {
		return r.State
	}
	return r.Outcome
}

// ReasonIn returns the phrase of a stored result that is one of the scheduler's reasons, and nil for any other.
func ReasonIn(state job.State, result string) *job.Phrase {
	const longest = 1000
	if result == "" || len(result) > longest {
		return nil
	}
	for _, format := range reasonsFor(state) {
		format = strings.ReplaceAll(format, "%d", "%s")
		if args, found := argsOf(format, result); found {
			return job.Phrasef(format, args...)
		}
	}
	return nil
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
