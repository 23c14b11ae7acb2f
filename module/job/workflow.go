package job

// Step is one part of a workflow: a run of another job, under that job's own policies.
type Step struct {
	// Name defaults to the job's name, and is needed only to use one job twice.
	Name string `json:"name,omitempty"`
	// Job is "job" for one of the same executor, or "executor/job".
	Job string `json:"job"`
	// After names the steps that must have ended before this one starts.
	After []string `json:"after,omitempty"`
	When  When     `json:"when,omitempty"`
	// Params replaces the job's stored parameters. Beside the variables of time
	// it may hold ${belfry.params}, the workflow run's own, and an earlier step's
	// result as ${belfry.steps.NAME.result}. With _json at its end, either is a JSON string.
	Params *string `json:"params,omitempty"`
}

// When says how the steps before a step must have ended for it to run. Otherwise it is skipped.
type When string

const (
	// OnSuccess, the default, needs all of them to have succeeded.
	OnSuccess When = "success"
	// OnFailure needs one to have ended badly, or to have been skipped because an earlier one did.
	OnFailure When = "failure"
	// Always runs however they ended, unless the workflow is cancelled or times out.
	Always When = "always"
)

// StepInfo is where one step of a workflow's run stands.
type StepInfo struct {
	Name string `json:"name"`
	// Job is "executor/job".
	Job   string   `json:"job"`
	After []string `json:"after,omitempty"`
	State State    `json:"state"`
	// RunID is that of the step's own run, once it has one.
	RunID int64 `json:"run_id,omitempty"`
	// Result is that run's result, or why the step did not run.
	Result string `json:"result,omitempty"`
	// ResultPhrase is as in [RunInfo].
	ResultPhrase *Phrase `json:"result_phrase,omitempty"`
	// CutReason is as in [RunInfo].
	CutReason string `json:"cut_reason,omitempty"`
}
