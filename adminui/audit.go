package adminui

import (
	"strings"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

func showAudit(v *view) error {
	entries, err := listOf(v.API.ListAudit(v.ctx, job.AuditQuery{
		Scope: job.Scope{Executor: v.param("executor")}, Actor: job.Subject(v.param("actor")), NoTriggers: v.param("triggers") == "", Page: v.page(),
	}))
	if err != nil {
		return err
	}
	executors, err := v.executorsWhere(job.MayAudit)
	if err != nil {
		return err
	}
	return v.render(v.auditPage(entries, executors))
}

// diffOf shows what an entry changed, as lines of YAML. A page has fifty, so each is cut short.
func diffOf(e job.AuditEntry) []string {
	lines, _ := jobfile.Diff(job.Change{Before: e.Before, After: e.After}) // both are the scheduler's own JSON
	return abridged(lines, 200)
}

func abridged(lines []string, most int) []string {
	if len(lines) > most {
		return append(lines[:most], "  …")
	}
	return lines
}

// targetURL is the page of what an entry is about, or empty.
func (v *view) targetURL(e job.AuditEntry) string {
	noun, verb, _ := strings.Cut(e.Action, ".")
	switch {
	case verb == "delete" || !v.mayAnywhere(job.MayRead):
		return ""
	case noun == "run":
		return v.runURL(id(e.Target), "")
	case noun == "job":
		return v.url("/job", "name", e.Target)
	case noun == "executor":
		return v.executorURL("/executor", e.Target)
	}
	return ""
}

func (v *view) actions() []choice {
	return []choice{
		{"job.create", v.T("Created job")}, {"job.update", v.T("Changed job")}, {"job.delete", v.T("Deleted job")},
		{"job.pause", v.T("Paused job")}, {"job.resume", v.T("Resumed job")}, {"job.retire", v.T("Retired job")}, {"job.remark", v.T("Remarked on script")},
		{"run.trigger", v.T("Started run")}, {"run.cancel", v.T("Cancelled run")}, {"job.cancel_runs", v.T("Cancelled runs")}, {"run.rerun", v.T("Reran run")},
		{"backfill.create", v.T("Started backfill")}, {"backfill.cancel", v.T("Cancelled backfill")},
		{"executor.create", v.T("Created executor")}, {"executor.update", v.T("Changed executor")}, {"executor.delete", v.T("Deleted executor")},
		{"executor.set_token", v.T("Set executor's token")}, {"executor.rotate_token", v.T("Began token rotation")},
		{"executor.finish_rotation", v.T("Finished token rotation")}, {"instance.drain", v.T("Changed draining")},
		{"instance.forget_drain", v.T("Forgot the oldest drain")},
		{"calendar.create", v.T("Created calendar")}, {"calendar.update", v.T("Changed calendar")}, {"calendar.delete", v.T("Deleted calendar")},
		{"role.create", v.T("Created role")}, {"role.update", v.T("Changed role")}, {"role.delete", v.T("Deleted role")},
		{"binding.create", v.T("Granted role")}, {"binding.delete", v.T("Revoked role")},
		{"token.create", v.T("Created token")}, {"token.delete", v.T("Revoked token")}, {"token.take_over", v.T("Took over token")},
		{"account.create", v.T("Created account")}, {"account.delete", v.T("Deleted account")}, {"account.set_password", v.T("Changed password")},
		{"login.create", v.T("Signed in")}, {"login.delete", v.T("Signed out")}, {"import.xxl_job", v.T("Imported from XXL-JOB")}, {"channel.test", v.T("Tested channel")},
		{"clock.accept", v.T("Accepted leap of the clock")},
	}
}
