package job

import (
	"context"
	"time"
)

// API manages a Belfry installation. A scheduler implements it in process and
// a client over the network, with the same results and errors. A change has
// been committed when its method returns nil. Lists hold only what the caller may see.
//
// Later versions will add methods, so a stand-in for tests should embed it.
type API interface {
	AccessAPI

	GetOverview(ctx context.Context, q OverviewQuery) (Overview, error)

	// Apply creates or updates everything in the manifest, all or nothing, and
	// returns what changed. Applying it again changes nothing.
	Apply(ctx context.Context, m Manifest, options ...ApplyOption) ([]Change, error)

	// ImportXXLJob takes over an xxl-job-admin's executors, jobs and users, all or nothing. Jobs arrive paused.
	// Repeating it carries over what has changed there, and keeps what has been changed here. It needs every permission.
	ImportXXLJob(ctx context.Context, in XXLImport) (ImportReport, error)

	// CreateExecutor adds an executor with its jobs, unless the name is taken.
	CreateExecutor(ctx context.Context, e Executor) error
	// UpdateExecutor replaces an executor's settings, all but an empty token. It takes no jobs.
	UpdateExecutor(ctx context.Context, e Executor) error
	// DeleteExecutor removes an executor that has no jobs.
	DeleteExecutor(ctx context.Context, name string) error
	ListExecutors(ctx context.Context) ([]ExecutorInfo, error)
	// DrainInstance stops, or resumes, giving an instance new work.
	DrainInstance(ctx context.Context, instanceID int64, drain bool) error
	ListNodes(ctx context.Context) ([]NodeInfo, error)
	// SendTestAlert sends one through a channel of the node that is asked, and returns why that failed, if it did.
	SendTestAlert(ctx context.Context, channel string) error
	// AcceptClock has the nodes follow the database's clock after it has leapt, and so ends their hold.
	// It returns the leap, which is negative for one back, and zero if there was none.
	AcceptClock(ctx context.Context) (time.Duration, error)

	// CreateJob adds a job, unless its name or handler is taken.
	CreateJob(ctx context.Context, executor string, d Definition) (Info, error)
	// UpdateJob replaces a job's definition if it is still at the given version, which may be [AnyVersion].
	UpdateJob(ctx context.Context, executor string, d Definition, version int64) (Info, error)
	// DeleteJob cancels a job's runs and removes it with its history, unless another job names it.
	DeleteJob(ctx context.Context, ref Ref) error
	GetJob(ctx context.Context, ref Ref) (Info, error)
	// ListJobs returns a page of jobs in name order, and the next page's token if there is one.
	ListJobs(ctx context.Context, q Query) (jobs []Info, next string, err error)
	// PauseJob stops a job's schedules, and skips its due times that wait to start. Other runs go on.
	PauseJob(ctx context.Context, ref Ref) error
	// ResumeJob starts a job's schedules again from now.
	ResumeJob(ctx context.Context, ref Ref) error
	// ListDueTimes returns a job's next ten due times, each in its schedule's zone. A fixed delay has at most one.
	ListDueTimes(ctx context.Context, ref Ref) ([]time.Time, error)
	// PreviewSchedule returns the same for a schedule that would be saved now.
	PreviewSchedule(ctx context.Context, s Schedule) ([]time.Time, error)
	// ListScriptVersions returns a job's last 30 scripts, newest first.
	ListScriptVersions(ctx context.Context, ref Ref) ([]ScriptVersion, error)
	// ListScriptVersionsPage returns a page of those, which may take 30 MiB together, and the next page's token if there is one.
	ListScriptVersionsPage(ctx context.Context, ref Ref, p Page) (versions []ScriptVersion, next string, err error)

	ListCalendars(ctx context.Context) ([]Calendar, error)
	// DeleteCalendar removes a calendar that no schedule names.
	DeleteCalendar(ctx context.Context, name string) error

	// Trigger makes a run, or says why the job will not have one.
	Trigger(ctx context.Context, t Trigger) (RunInfo, error)
	// TriggerMany answers each of up to [MaxTriggers] triggers on its own, in order. After an error, all or none have been made.
	TriggerMany(ctx context.Context, triggers []Trigger) ([]Triggered, error)
	GetRun(ctx context.Context, id int64) (RunInfo, error)
	// WaitRun returns the run once it has ended.
	WaitRun(ctx context.Context, id int64) (RunInfo, error)
	// ListRuns returns a page of runs, and the next page's token if there is one.
	ListRuns(ctx context.Context, q RunQuery) (runs []RunInfo, next string, err error)
	// ListAttempts returns a page of a run's attempts with their whole results, and the next page's token if there is one.
	ListAttempts(ctx context.Context, runID int64, p Page) (attempts []AttemptInfo, next string, err error)
	// CancelRun ends a waiting or running run for good. It leaves an ended run as it is.
	CancelRun(ctx context.Context, id int64) (RunInfo, error)
	// ForceCancelRun is CancelRun that also frees the run's place, even if its work has not stopped. The next run may then overlap it.
	ForceCancelRun(ctx context.Context, id int64) (RunInfo, error)
	// CancelRuns cancels the unfinished runs that a job has now, delayed ones too, and returns their number.
	// It commits them in batches, so after an error some may have been cancelled.
	CancelRuns(ctx context.Context, q CancelQuery) (int64, error)
	// ReadLog returns the next part of a run's log, without waiting for more.
	ReadLog(ctx context.Context, q LogQuery) (LogPage, error)
	// Rerun has a run that has ended run again, with the same id and scheduled time. Its earlier attempts are kept.
	Rerun(ctx context.Context, id int64, part RerunPart) (RunInfo, error)

	// PreviewBackfill returns the due times that StartBackfill would run, each in its schedule's zone.
	PreviewBackfill(ctx context.Context, b Backfill) ([]time.Time, error)
	// StartBackfill returns at once. Its runs are made as places become free, oldest first, and give way to all others.
	StartBackfill(ctx context.Context, b Backfill) (BackfillInfo, error)
	GetBackfill(ctx context.Context, id int64) (BackfillInfo, error)
	// ListBackfills returns a job's latest 100, newest first. They are kept for 30 days after their end.
	ListBackfills(ctx context.Context, ref Ref) ([]BackfillInfo, error)
	// CancelBackfill makes no more of its runs, and cancels those that have not ended.
	CancelBackfill(ctx context.Context, id int64) (BackfillInfo, error)
}

// AnyVersion has UpdateJob overwrite whatever someone else may have changed.
const AnyVersion int64 = -1

// ApplyOption changes what Apply does.
type ApplyOption string

const (
	// DryRun checks everything and returns the changes, but makes none.
	DryRun ApplyOption = "dry_run"
	// Prune also deletes, from the manifest's executors, the jobs that came from
	// a file and are not in this one, and clears the settings that it leaves out, other than the token.
	Prune ApplyOption = "prune"
)

// Manifest is the content of a jobs file.
type Manifest struct {
	Calendars []Calendar `json:"calendars,omitempty"`
	Executors []Executor `json:"executors,omitempty"`
}

// Change is one thing that Apply created, updated or deleted.
type Change struct {
	// Kind is "calendar", "executor" or "job".
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Created bool   `json:"created,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	// Before and After are given in a dry run, as JSON. They are the same if only a secret or the source differs.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// SchedulesInWords has a line of English for each schedule of a job that is created or updated.
	SchedulesInWords string `json:"schedules_in_words,omitempty"`
}

// Source says where a job is defined.
type Source string

const (
	// SourceCode jobs are declared with their handler, and can be changed only there.
	SourceCode Source = "code"
	SourceFile Source = "file"
	SourceAPI  Source = "api"
	// SourceImport jobs came from XXL-JOB, and can be changed like those from the API.
	SourceImport Source = "import"
)

// Info is a job as it stands.
type Info struct {
	// ID is the jobId that an XXL-JOB executor sees.
	ID         int64      `json:"id"`
	Executor   string     `json:"executor"`
	Definition Definition `json:"definition"`
	// SchedulesInWords has a line of English for each of its schedules.
	SchedulesInWords string `json:"schedules_in_words,omitempty"`
	Source           Source `json:"source"`
	// Version rises with each change of the definition.
	Version int64 `json:"version"`
	Paused  bool  `json:"paused,omitempty"`
	// PauseReason is set when the scheduler itself paused the job.
	PauseReason string `json:"pause_reason,omitempty"`
	// PauseReasonPhrase is PauseReason with its code and arguments.
	PauseReasonPhrase *Phrase `json:"pause_reason_phrase,omitempty"`
	// Retired says that no instance has declared this code job for a day, so it no longer fires.
	Retired bool `json:"retired,omitempty"`
	// NextAt is the next due time, or zero if none is known.
	NextAt  time.Time `json:"next_at,omitzero"`
	Running int       `json:"running"`
	Waiting int       `json:"waiting"`
	// FailedRun is the id of its latest run to end, if that went badly. Cancelled, skipped and backfilled runs do not count.
	FailedRun int64 `json:"failed_run,omitempty"`
	// Recent holds what [Query.Recent] asks for, newest first, with only their ids, states, counts and times.
	Recent []RunInfo `json:"recent,omitempty"`
	// Unreadable is why Definition may lack something, as when a later version has saved the job.
	Unreadable string `json:"unreadable,omitempty"`
}

// Status is something that holds for some jobs just now.
type Status string

const (
	// StatusFailing jobs have a FailedRun.
	StatusFailing Status = "failing"
	StatusRunning Status = "running"
	// StatusWaiting jobs have a run that waits for a place, an instance or a retry.
	StatusWaiting Status = "waiting"
	// StatusPaused jobs are paused or retired.
	StatusPaused Status = "paused"
)

// Query selects jobs. Zero fields select all.
type Query struct {
	Executor string
	// Search has up to eight words that must each be part of "executor/job", the
	// handler or the start of the description, in any letter case.
	Search string
	Status Status
	// Recent asks for that many of each job's latest runs, at most 20.
	Recent int
	Page   Page
}

// ScriptVersion is a script as it was at one version of its job.
type ScriptVersion struct {
	Version int64     `json:"version"`
	Script  Script    `json:"script"`
	SavedAt time.Time `json:"saved_at"`
}
