package job

import (
	"fmt"
	"strings"
)

// Ref addresses a job. Both names ignore letter case and outer spaces.
type Ref struct {
	Executor string
	Job      string
}

// ParseRef reads "executor/job".
func ParseRef(text string) (Ref, error) {
	executor, name, _ := strings.Cut(text, "/")
	ref := Ref{Executor: strings.TrimSpace(executor), Job: strings.TrimSpace(name)}
	if ref.Executor == "" || ref.Job == "" {
		return Ref{}, Invalid("job", "%q does not name a job; write EXECUTOR/JOB", text)
	}
	return ref, nil
}

// Resolve reads a name that this job gives for another: "executor/job", or "job" for one of its own executor.
func (r Ref) Resolve(text string) (Ref, error) {
	if !strings.Contains(text, "/") && strings.TrimSpace(text) != "" {
		return Ref{Executor: r.Executor, Job: strings.TrimSpace(text)}, nil
	}
	return ParseRef(text)
}

func (r Ref) String() string { return fmt.Sprintf("%s/%s", r.Executor, r.Job) }

// Definition says what a job runs, when, and under which policies. It has
// exactly one of Handler, HTTP, Script and Steps. Zero values mean the defaults.
type Definition struct {
	Name string `json:"name"`
	// RenamedFrom is the job's earlier name in the same executor. The job that has it is renamed, and
	// keeps its id, runs and state. Callers, other jobs and bindings may use either name.
	RenamedFrom string `json:"renamed_from,omitempty"`
	Description string `json:"description,omitempty"`
	// Owner says whom to ask about the job. It grants nothing.
	Owner string `json:"owner,omitempty"`

	// Handler names a function that the executor's instances offer.
	Handler string `json:"handler,omitempty"`
	// SharedHandler lets other jobs that also set it use the same handler.
	SharedHandler bool         `json:"shared_handler,omitempty"`
	HTTP          *HTTPRequest `json:"http,omitempty"`
	Script        *Script      `json:"script,omitempty"`
	// Steps make the job a workflow.
	Steps []Step `json:"steps,omitempty"`
	// Params is handed to each run, with ${belfry.…} variables filled in. See [Escape].
	Params string `json:"params,omitempty"`
	// VerbatimParams fills in no variable in Params, nor in those of the schedules.
	VerbatimParams bool `json:"verbatim_params,omitempty"`

	Schedules []Schedule `json:"schedules,omitempty"`
	Late      LateRule   `json:"late,omitempty"`
	// StartWithin is how long a run of any cause may wait to start. After that it is recorded as missed. Zero is no limit.
	StartWithin Duration `json:"start_within,omitempty"`

	// Causes lists what may start the job. Empty is everything; only [CauseAPI] makes it API-only.
	Causes []Cause `json:"causes,omitempty"`
	// Then names jobs, as "job" or "executor/job", that each start once when a run of this one succeeds.
	Then []string `json:"then,omitempty"`

	Overlap Overlap `json:"overlap,omitempty"`
	// OverlapPer says among which runs the overlap rule holds.
	OverlapPer OverlapScope `json:"overlap_per,omitempty"`
	// MaxRunning limits the simultaneous runs of an OverlapAllow job. Zero is no limit.
	MaxRunning int `json:"max_running,omitempty"`
	// MaxWaiting limits the runs waiting to start. Zero is 100, or 200 with LateAll,
	// or 100,000 for triggers of an OverlapAllow job. Against a due time, only other due times count.
	MaxWaiting int `json:"max_waiting,omitempty"`

	Routing Routing `json:"routing,omitempty"`
	// Labels restricts the job to instances that have all of these.
	Labels map[string]string `json:"labels,omitempty"`
	Shards Shards            `json:"shards,omitzero"`

	// Timeout limits each attempt. Zero is no limit.
	Timeout Duration `json:"timeout,omitempty"`
	Retry   Retry    `json:"retry,omitzero"`
	// Failover runs a lost or interrupted attempt again, without using up a retry.
	Failover bool `json:"failover,omitempty"`
	// PauseAfter pauses the job once this many runs in a row have failed. Zero is never.
	PauseAfter int `json:"pause_after,omitempty"`
	// StartPaused has the job created paused. It means nothing to a job that exists, and is not read back.
	StartPaused bool `json:"start_paused,omitempty"`

	Retention Retention `json:"retention,omitzero"`
	Alerts    Alerts    `json:"alerts,omitzero"`
}

// HTTPRequest is the call that an HTTP job makes.
type HTTPRequest struct {
	// Method defaults to GET.
	Method string `json:"method,omitempty"`
	URL    string `json:"url"`
	// Headers other than Accept and Content-Type are stored encrypted and read
	// back as [Hidden].
	Headers map[string]string `json:"headers,omitempty"`
	// Body is sent as it is, with variables filled in. If empty, methods other
	// than GET and HEAD send the run's parameters.
	Body string `json:"body,omitempty"`
	// Success lists the statuses that count as success. Empty is 200 to 299.
	Success []int `json:"success,omitempty"`
	// Async lets the target answer 202 and report the result later, to the
	// one-time URL in the request's Belfry-Report-Url header.
	Async bool `json:"async,omitempty"`
}

// Hidden stands for a stored secret. Saving it keeps the stored value.
const Hidden = "<hidden>"

// Script is source code that an instance runs with an interpreter.
type Script struct {
	Language Language `json:"language"`
	Source   string   `json:"source"`
}

// Language names a script's interpreter.
type Language string

// Script languages. Groovy and Python2 run only on XXL-JOB's Java executor, the second from 3.2 on.
const (
	Shell      Language = "shell"
	Python     Language = "python"
	Python2    Language = "python2"
	PHP        Language = "php"
	NodeJS     Language = "node"
	PowerShell Language = "powershell"
	Groovy     Language = "groovy"
)

// Retention says how much of a job's history is kept.
type Retention struct {
	// Age defaults to 30 days.
	Age Duration `json:"age,omitempty"`
	// Runs defaults to 100,000.
	Runs int `json:"runs,omitempty"`
}

// Limits on input. Input past one is refused; output is cut with a mark.
const (
	MaxNameBytes    = 128
	MaxParamsBytes  = 64 << 10
	MaxResultBytes  = 64 << 10
	MaxScriptBytes  = 1 << 20
	MaxLogBytes     = 10 << 20
	MaxRequestBytes = 32 << 20
	MaxRequestItems = 250_000 // in all the lists of one request over the network
	MaxShards       = 1024
	MaxSchedules    = 100
	MaxRetries      = 100
	MaxSteps        = 1000
	MaxThen         = 100
	MaxTriggers     = 1000
	MaxBackfillRuns = 10_000
	MaxRecipients   = 20
	MaxDuration     = Duration(3650 * day)
)
