package job

import "time"

// XXLImport is what the tables of an xxl-job-admin hold, and how to take it over. The rows are as they were read, however dirty.
type XXLImport struct {
	// Zone is the IANA zone that xxl-job-admin runs in, and so that of its cron expressions.
	Zone   string
	Groups []XXLGroup
	// Jobs are those of all groups, also of the ones that Only leaves out, since they may be parents or children.
	Jobs  []XXLInfo
	Users []XXLUser
	// NextLogID is the id that the next run would get there.
	NextLogID int64

	// Only has the ids of the groups to import. Empty is all.
	Only []int64
	// Token is the fleet's access token, for the groups that have none of their own. Nil gives them none.
	Token *string
	// Allow lists the weaknesses that are taken over. Any other refuses the import.
	Allow []Weakness
	// SkipUsers and SkipScripts leave out the users, and the GLUE jobs.
	SkipUsers, SkipScripts bool
	// IncludeUsers and IncludeScripts bring in what an earlier import skipped. An import that neither skips nor includes that is refused.
	IncludeUsers, IncludeScripts bool
	// JDBCZone is the IANA zone in which the rows' time stamps were read. Empty is Zone, and is refused if the last import had another.
	JDBCZone string
	// Resume ends the move: the jobs that were started there go on here, from the
	// first due time that it did not fire. The caller knows that it no longer fires them.
	Resume bool
	// DryRun returns the report, and changes nothing.
	DryRun bool
}

// Weakness is a risk that an import takes only if it is allowed to, such as a secret that everybody knows.
type Weakness string

// The weaknesses.
const (
	WeakEmptyToken    Weakness = "empty-token"
	WeakDefaultToken  Weakness = "default-token"
	WeakStockPassword Weakness = "stock-password"
	// WeakOpenRuns ends a move while runs are in flight there.
	WeakOpenRuns Weakness = "open-runs"
)

// XXLGroup is a row of xxl_job_group.
type XXLGroup struct {
	ID      int64
	AppName string
	Title   string
	// Manual says that Addresses were entered by hand. Otherwise they are those that have registered.
	Manual bool
	// Addresses has commas between them.
	Addresses string
	// Token is the group's own, which it has from version 3.5 on.
	Token string
}

// XXLInfo is a row of xxl_job_info. Its words are XXL-JOB's, such as CRON, ROUND and GLUE_SHELL.
type XXLInfo struct {
	ID, GroupID         int64
	Description, Author string
	// AlarmEmails and Children, which are ids, have commas between them.
	AlarmEmails, Children string

	ScheduleType, ScheduleConf, Misfire string
	Route, Block                        string
	Handler, Params                     string
	TimeoutSeconds, Retries             int

	GlueType, GlueSource string
	GlueUpdatedAt        time.Time
	// GlueHistory has its rows of xxl_job_logglue, oldest first.
	GlueHistory []XXLGlue

	Started bool
	// NextAt is the first due time that has not been fired, or zero. For a stopped job it is
	// no due time itself, but the end of the second in which its schedule last fired.
	NextAt time.Time
	// OpenRuns counts its rows of xxl_job_log that wait for a result, a retry or an alarm, and OpenSince is when the latest of them began.
	OpenRuns  int
	OpenSince time.Time
}

// XXLGlue is a row of xxl_job_logglue.
type XXLGlue struct {
	Type, Source string
	SavedAt      time.Time
	Remark       string
}

// XXLUser is a row of xxl_job_user.
type XXLUser struct {
	Name         string
	PasswordHash string
	Admin        bool
	// Groups has the ids of those that the user may work on, with commas between them.
	Groups string
}

// ImportReport says what an import did, or in a dry run would do.
type ImportReport struct {
	// Executors and Accounts are the names of those that it covers.
	Executors []string `json:"executors"`
	Accounts  []string `json:"accounts"`
	// Jobs has every job of those executors' groups, by executor and id.
	Jobs []ImportedJob `json:"jobs"`
	// FirstRunID is the lowest id that a run of these jobs can have.
	FirstRunID int64 `json:"first_run_id"`
	// Notes has the warnings first.
	Notes []ImportNote `json:"notes"`
}

// ImportedJob is what has become of one of XXL-JOB's jobs.
type ImportedJob struct {
	ID       int64  `json:"id"`
	Executor string `json:"executor"`
	// Name and State are empty for a job that has never been imported.
	Name        string        `json:"name,omitempty"`
	Description string        `json:"description,omitempty"`
	Outcome     ImportOutcome `json:"outcome"`
	State       ImportState   `json:"state,omitempty"`
}

// ImportOutcome says what an import did to a job's definition.
type ImportOutcome string

// The outcomes. A note says why a job is left out.
const (
	ImportCreated   ImportOutcome = "created"
	ImportUpdated   ImportOutcome = "updated"
	ImportUnchanged ImportOutcome = "unchanged"
	ImportLeftOut   ImportOutcome = "left_out"
)

// ImportState says whether an imported job's schedule fires.
type ImportState string

const (
	// ImportPaused jobs stay paused.
	ImportPaused ImportState = "paused"
	// ImportToResume jobs are paused until an import with Resume.
	ImportToResume ImportState = "to_resume"
	// ImportResumed jobs were resumed by this import, and ImportActive ones before it.
	ImportResumed ImportState = "resumed"
	ImportActive  ImportState = "active"
)

// ImportNote is one way in which things will differ from XXL-JOB.
type ImportNote struct {
	// Warning says that someone should look into it before the move.
	Warning bool   `json:"warning,omitempty"`
	Text    string `json:"text"`
	// Subjects are the jobs, executors or users that it holds for, each perhaps with a detail after a colon.
	Subjects []string `json:"subjects,omitempty"`
}
