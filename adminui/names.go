package adminui

import (
	"slices"

	"github.com/belfryhq/belfry/module/job"
)

// choice is one of the values that a field may have, with its name for people.
type choice struct{ value, label string }

// labelOf falls back on the value, for one that a host or a later version has added.
func labelOf[S ~string](choices []choice, value S) string {
	if i := slices.IndexFunc(choices, func(c choice) bool { return c.value == string(value) }); i >= 0 {
		return choices[i].label
	}
	return string(value)
}

func labelsOf[S ~string](choices []choice, values []S) []string {
	return each(values, func(value S) string { return labelOf(choices, value) })
}

func plainChoices[S ~string](values []S) []choice {
	return each(values, func(value S) choice { return choice{string(value), string(value)} })
}

// orNone puts the empty value in front.
func orNone(label string, choices []choice) []choice {
	return append([]choice{{"", label}}, choices...)
}

// states has those of runs and of attempts.
func (v *view) states() []choice {
	return append(v.runStates(), choice{"interrupted", v.T("Interrupted")})
}

func (v *view) runStates() []choice {
	return []choice{
		{"running", v.T("Running")}, {"waiting", v.T("Waiting")}, {"succeeded", v.T("Succeeded")}, {"failed", v.T("Failed")},
		{"timed_out", v.T("Timed out")}, {"lost", v.T("Lost")}, {"cancelled", v.T("Cancelled")}, {"skipped", v.T("Skipped")}, {"missed", v.T("Missed")},
	}
}

func (v *view) statuses() []choice {
	return []choice{{"failing", v.T("Failing")}, {"running", v.T("Running")}, {"waiting", v.T("Waiting")}, {"paused", v.T("Paused")}}
}

func (v *view) causes() []choice {
	return []choice{
		{"schedule", v.T("Schedule")}, {"api", v.T("API")}, {"console", v.T("Console")},
		{"then", v.T("Another job")}, {"step", v.T("Workflow step")}, {"backfill", v.T("Backfill")},
	}
}

func (v *view) sources() []choice {
	return []choice{{"code", v.T("Code")}, {"file", v.T("A jobs file")}, {"api", v.T("Console or API")}, {"import", v.T("An import")}}
}

func (v *view) targets() []choice {
	return []choice{{targetHandler, v.T("Handler")}, {targetHTTP, v.T("HTTP request")}, {targetScript, v.T("Script")}, {targetSteps, v.T("Workflow")}}
}

func (v *view) scheduleKinds() []choice {
	return []choice{{"cron", v.T("Cron")}, {"every", v.T("Fixed rate")}, {"delay", v.T("Fixed delay")}, {"at", v.T("Once")}}
}

// Each policy's default comes first.

func (v *view) overlaps() []choice {
	return []choice{
		{"queue", v.T("Wait for the previous run")}, {"skip", v.T("Skip the new run")},
		{"replace", v.T("Cancel the previous run")}, {"allow", v.T("Run side by side")},
	}
}

func (v *view) overlapScopes() []choice {
	return []choice{{"job", v.T("For the whole job")}, {"instance", v.T("For each instance")}}
}

func (v *view) lateRules() []choice {
	return []choice{{"once", v.T("Run the latest")}, {"skip", v.T("Run none")}, {"all", v.T("Run all, up to 100")}}
}

func (v *view) routings() []choice {
	return []choice{
		{"any", v.T("Least busy")}, {"first", v.T("First")}, {"last", v.T("Last")}, {"round_robin", v.T("Round robin")}, {"random", v.T("Random")},
		{"consistent_hash", v.T("Consistent hash")}, {"least_frequently_used", v.T("Least frequently used")},
		{"least_recently_used", v.T("Least recently used")}, {"failover", v.T("First that answers")}, {"busyover", v.T("First that is idle")},
	}
}

func (v *view) allocations() []choice {
	builtIn := []choice{{"even", v.T("Even blocks")}, {"odevity", v.T("Even, reversed for some jobs")}, {"rotate", v.T("Even, rotated by job")}}
	return append(builtIn, plainChoices(v.site.Allocations)...)
}

func (v *view) whens() []choice {
	return []choice{{"success", v.T("All succeeded")}, {"failure", v.T("One failed")}, {"always", v.T("Always")}}
}

// asDefault gives the first choice the empty value, so that saving a form does not spell defaults out.
func asDefault(choices []choice, current string) []choice {
	if choices[0].value != current {
		choices[0].value = ""
	}
	return choices
}

func scriptLanguages() []choice {
	return []choice{{"shell", "Shell"}, {"python", "Python"}, {"python2", "Python 2"}, {"php", "PHP"}, {"node", "Node.js"}, {"powershell", "PowerShell"}, {"groovy", "Groovy"}}
}

func (v *view) alertKinds(forExecutor bool) []choice {
	kinds := []choice{
		{"failed", v.T("Failed")}, {"timed_out", v.T("Timed out")}, {"lost", v.T("Lost")}, {"missed", v.T("Missed")},
		{"queue_full", v.T("Queue full")}, {"recovered", v.T("Recovered")},
	}
	if forExecutor {
		kinds = append(kinds, choice{"no_instance", v.T("No instance")})
	}
	return append(kinds, choice{"none", v.T("Thresholds only")})
}

func (v *view) instanceKinds() []choice {
	return []choice{{"in_process", v.T("In process")}, {"go", "Go"}, {"xxl_job", "XXL-JOB"}}
}

func (v *view) pluginKinds() []choice {
	return []choice{{"authenticator", v.T("Sign-in")}, {"sink", v.T("Log sink")}, {"gateway", v.T("Gateway")}, {"channel", v.T("Alert channel")}}
}

func (v *view) permissions() []choice {
	return []choice{
		{"read", v.T("See jobs, runs and logs")}, {"trigger", v.T("Start runs")}, {"pause", v.T("Pause jobs and drain instances")},
		{"cancel", v.T("Cancel runs")}, {"rerun", v.T("Rerun and backfill")}, {"edit", v.T("Change jobs")},
		{"executors", v.T("Change executors")}, {"http_jobs", v.T("Write HTTP jobs")},
		{"scripts", v.T("Write scripts")}, {"shared_handlers", v.T("Share handlers")}, {"addresses", v.T("Set executors' tokens and addresses")},
		{"access", v.T("Manage access")}, {"audit", v.T("Read the audit trail")},
	}
}

func (v *view) scopeWords(s job.Scope) string {
	switch {
	case s.Executor == "":
		return v.T("everything")
	case s.Job == "":
		return v.T("executor %s", s.Executor)
	}
	return v.T("job %s", job.Ref(s))
}
