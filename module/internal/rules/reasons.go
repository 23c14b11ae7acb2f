package rules

import (
	"fmt"
	"strings"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// Reason is why the scheduler has ended something, as it is stored: a code, and its arguments after spaces.
// Only the last argument may have spaces of its own.
type Reason string

// The codes. Unlike their wording, they must never change.
const (
	pausedReason           Reason = "paused"
	deletedReason          Reason = "deleted"
	editedReason           Reason = "edited"
	damagedReason          Reason = "damaged"
	undeclaredReason       Reason = "undeclared"
	movedReason            Reason = "moved"
	tooOldReason           Reason = "too_old"
	ranLatestReason        Reason = "ran_latest"
	ranHundredReason       Reason = "ran_hundred"
	startWithinReason      Reason = "start_within"
	noInstanceReason       Reason = "no_instance"
	supersededReason       Reason = "superseded"
	overlapReason          Reason = "overlap"
	allBusyReason          Reason = "all_busy"
	instanceBusyReason     Reason = "instance_busy"
	replacedReason         Reason = "replaced"
	queueFullReason        Reason = "queue_full"
	tooManyDeferredReason  Reason = "too_many_deferred"
	keyUsedReason          Reason = "key_used"
	noStepFailedReason     Reason = "no_step_failed"
	stepFailedReason       Reason = "step_failed"
	stepSkippedReason      Reason = "step_skipped"
	timeoutReason          Reason = "timeout"
	workflowTimeoutReason  Reason = "workflow_timeout"
	lostTouchReason        Reason = "lost_touch"
	purgedReason           Reason = "purged"
	firedReason            Reason = "fired"
	startedReason          Reason = "started"
	restoredReason         Reason = "restored"
	rewoundReason          Reason = "rewound"
	resultRolledBackReason Reason = "result_rolled_back"

	CancelledReason         Reason = "cancelled"
	BackfillCancelledReason Reason = "backfill_cancelled"
	BackfillRepeatedReason  Reason = "backfill_repeated"
	NotRunningReason        Reason = "not_running"
	UnreachableReason       Reason = "unreachable"
	SilentReason            Reason = "silent"
	NodeStoppedReason       Reason = "node_stopped"
)

// wordings has each code's format, whose only verb is %s.
var wordings = map[Reason]string{
	pausedReason:            "the job was paused",
	deletedReason:           "the job was deleted",
	editedReason:            "its schedule was changed before it fired",
	damagedReason:           "the stored state of its schedule was damaged",
	undeclaredReason:        "no running instance declares the job or has its handler",
	movedReason:             "the job was being moved, and XXL-JOB's log does not show whether it fired there",
	tooOldReason:            "no node got to it within a minute",
	ranLatestReason:         "no node got to it within a minute; the latest due time was run",
	ranHundredReason:        "no node got to it within a minute; the latest 100 due times were run",
	startWithinReason:       "it did not start within %s, the job's start_within",
	noInstanceReason:        "the job had no instance for over a minute",
	supersededReason:        "the job had no instance, and a later due time took its place",
	overlapReason:           "the previous run had not ended, and the job's overlap rule is skip",
	allBusyReason:           "every instance was busy with an earlier run, and the job's overlap rule is skip",
	instanceBusyReason:      "its instance was busy with an earlier run of the job",
	replacedReason:          "replaced by a newer run",
	queueFullReason:         "the job's queue is full: %s runs are waiting, and max_waiting is %s",
	tooManyDeferredReason:   "%s runs are waiting for a later time, which is the limit",
	keyUsedReason:           "its idempotency key had made run %s already",
	noStepFailedReason:      "no step before it failed",
	stepFailedReason:        "a step before it did not succeed",
	stepSkippedReason:       "a step before it was skipped",
	timeoutReason:           "no result within %s",
	workflowTimeoutReason:   "the workflow did not end within %s",
	lostTouchReason:         "the instance lost touch with the scheduler, and stopped the attempt",
	purgedReason:            "the record of this attempt has been purged",
	firedReason:             "the database was rolled back after this had fired",
	startedReason:           "the database was rolled back after this had started",
	restoredReason:          "the database was restored from a backup, after which this may have run",
	rewoundReason:           "this had fired before the database's clock went back",
	resultRolledBackReason:  "the database was rolled back, and has lost the attempt's result",
	CancelledReason:         "cancelled by %s",
	BackfillCancelledReason: "its backfill was cancelled by %s",
	BackfillRepeatedReason:  "the database was rolled back after the backfill had gone further",
	NotRunningReason:        "instance %s is not running it and sent no result",
	UnreachableReason:       "instance %s cannot be reached",
	SilentReason:            "instance %s stopped answering",
	NodeStoppedReason:       "the node that was making the request stopped",
}

// maxReasonBytes is what its column holds.
const maxReasonBytes = 400

// With gives a code its arguments.
func (r Reason) With(args ...any) Reason {
	text := string(r)
	for _, arg := range args {
		text += fmt.Sprint(" ", arg)
	}
	return Reason(work.Clip(text, maxReasonBytes))
}

// Phrase returns nil for no reason, and for one that this version does not know.
func (r Reason) Phrase() *job.Phrase {
	code, rest, _ := strings.Cut(string(r), " ")
	format, known := wordings[Reason(code)]
	if !known {
		return nil
	}
	var args []any
	for _, arg := range strings.SplitN(rest, " ", strings.Count(format, "%s")) {
		args = append(args, arg)
	}
	return job.Phrasef(format, args...)
}

// String returns the reason in English, or as it is stored if it is unknown.
func (r Reason) String() string {
	phrase := r.Phrase()
	if phrase == nil {
		return string(r)
	}
	return phrase.Text
}
