package rules_test

import (
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// commands has all that a scenario can say. docs/rules.md lists their arguments.
var commands = map[string]command{
	"job":       (*world).defineJob,
	"executor":  (*world).defineExecutor,
	"calendar":  (*world).defineCalendar,
	"pause":     onJob(rules.HaltJob{Reason: rules.Paused}),
	"resume":    onJob(rules.ResumeJob{Reasons: rules.Paused | rules.PausedByFailures}),
	"delete":    onJob(rules.HaltJob{Reason: rules.Deleted}),
	"retire":    onJob(rules.HaltJob{Reason: rules.Retired}),
	"unretire":  onJob(rules.ResumeJob{Reasons: rules.Retired}),
	"import":    onJob(rules.HaltJob{Reason: rules.StoppedThere}),
	"take-over": (*world).takeOver,
	"next":      (*world).nextDueTimes,
	"purge":     (*world).purge,

	"instance":    (*world).addInstance,
	"host":        (*world).limitHost,
	"drain":       onInstance(func(_ *world, i *rules.Instance) { i.Available, i.Present = false, false }),
	"unreachable": onInstance(func(_ *world, i *rules.Instance) { i.Available = false }),
	"return":      onInstance(func(_ *world, i *rules.Instance) { i.Available, i.Present = true, true }),
	"remove":      onInstance(func(w *world, i *rules.Instance) { w.Fleet.RemoveInstance(w.executor, i) }),

	"trigger":         (*world).trigger,
	"trigger-tx":      (*world).triggerTx,
	"cancel":          (*world).cancel,
	"cancel-all":      (*world).cancelAll,
	"rerun":           (*world).rerun,
	"backfill":        (*world).backfill,
	"cancel-backfill": (*world).cancelBackfill,

	"succeed":     report(rules.Ended, job.Succeeded),
	"fail":        report(rules.Ended, job.Failed),
	"interrupt":   report(rules.Ended, job.Interrupted),
	"stopped":     report(rules.Ended, job.Cancelled),
	"abandon":     report(rules.Ended, job.Lost),
	"lose":        report(rules.Vanished, job.Lost),
	"progress":    report(rules.Progressed, ""),
	"undelivered": report(rules.Undelivered, ""),
	"accepted":    report(rules.Accepted, ""),
	"killed":      report(rules.Killed, ""),
	"busy":        report(rules.Busy, ""),
	"idle":        report(rules.NotBusy, ""),
	"orphaned":    (*world).orphan,

	"wait":       (*world).wait,
	"outage":     (*world).outage,
	"node":       (*world).setNode,
	"unreadable": (*world).makeUnreadable,
	"set-aside":  onJob(rules.SetJobAside{}),
	"damage":     (*world).damage,
	"mend":       (*world).mend,
	"backup":     (*world).takeBackup,
	"roll-back":  (*world).rollBack,
	"restore":    (*world).restore,
	"clock-back": (*world).setClockBack,
}
