package main

import "github.com/belfryhq/belfry/module/job"

// service is one service of the .proto files.
type service struct {
	name    string
	methods []method
}

// method says what the signature in [job.API] does not.
type method struct {
	name string
	// goName is the method of job.API that it calls, if that has another name.
	goName string
	// permission is the one that it asks for first. It describes the route; only the use cases enforce it.
	permission job.Permission
	repeat     repeat
	// maxBytes limits the request, and defaults to defaultMaxBytes. It must have room for the
	// largest valid input, also in JSON, where one byte of text can take six.
	maxBytes int
	// results names the response's field for each result but the error, with spaces between them.
	results string
	// flatRequest and flatResponse make the fields of the only parameter or result those of the message itself.
	flatRequest, flatResponse bool
	// ownHandler and ownClient say that package rpc or client has the method written by hand.
	ownHandler, ownClient bool
	// stream marks a method that job.API lacks. Its handler and messages are written by hand.
	stream bool
}

// repeat says whether the client may send a call again that may have reached a node.
type repeat int

const (
	unsafe repeat = iota
	safe
	// safeWithKeys needs an idempotency key in every trigger.
	safeWithKeys
)

const (
	kib             = 1 << 10
	mib             = 1 << 20
	defaultMaxBytes = 64 * kib
)

// services is the list of the API's methods.
var services = []service{
	{"RunService", []method{
		{name: "Trigger", permission: job.MayTrigger, repeat: safeWithKeys, maxBytes: 512 * kib, results: "run", flatRequest: true, ownHandler: true},
		{name: "TriggerMany", permission: job.MayTrigger, repeat: safeWithKeys, maxBytes: job.MaxRequestBytes, results: "results"},
		{name: "GetRun", permission: job.MayRead, repeat: safe, results: "run"},
		{name: "WaitRun", permission: job.MayRead, repeat: safe, results: "run", ownHandler: true, ownClient: true},
		{name: "ListRuns", permission: job.MayRead, repeat: safe, results: "runs next_page_token", flatRequest: true},
		{name: "ListAttempts", permission: job.MayRead, repeat: safe, results: "attempts next_page_token"},
		{name: "CancelRun", permission: job.MayCancel, repeat: safe, results: "run", ownHandler: true},
		// A second call would cancel newer runs too.
		{name: "CancelRuns", permission: job.MayCancel, repeat: unsafe, results: "count", flatRequest: true},
		{name: "Rerun", permission: job.MayRerun, repeat: unsafe, results: "run"},
		// A log's token has a position for each attempt, so it can be large.
		{name: "ReadLog", permission: job.MayRead, repeat: safe, maxBytes: 4 * mib, flatRequest: true, flatResponse: true},
		{name: "WatchRun", permission: job.MayRead, repeat: safe, maxBytes: 4 * mib, stream: true},
	}},
	{"BackfillService", []method{
		{name: "PreviewBackfill", permission: job.MayRerun, repeat: safe, results: "times"},
		{name: "StartBackfill", permission: job.MayRerun, repeat: unsafe, results: "backfill"},
		{name: "GetBackfill", permission: job.MayRead, repeat: safe, results: "backfill"},
		{name: "ListBackfills", permission: job.MayRead, repeat: safe, results: "backfills"},
		{name: "CancelBackfill", permission: job.MayRerun, repeat: safe, results: "backfill"},
	}},
	{"OverviewService", []method{
		{name: "GetOverview", permission: job.MayRead, repeat: safe, flatRequest: true, flatResponse: true},
	}},
	{"JobService", []method{
		{name: "Apply", permission: job.MayEdit, repeat: safe, maxBytes: job.MaxRequestBytes, results: "changes", flatRequest: true, ownHandler: true, ownClient: true},
		{name: "CreateJob", permission: job.MayEdit, repeat: unsafe, maxBytes: 10 * mib, results: "job"},
		{name: "UpdateJob", permission: job.MayEdit, repeat: unsafe, maxBytes: 10 * mib, results: "job"},
		{name: "DeleteJob", permission: job.MayEdit, repeat: unsafe},
		{name: "GetJob", permission: job.MayRead, repeat: safe, results: "job"},
		{name: "ListJobs", permission: job.MayRead, repeat: safe, results: "jobs next_page_token", flatRequest: true},
		{name: "PauseJob", permission: job.MayPause, repeat: safe},
		{name: "ResumeJob", permission: job.MayPause, repeat: safe},
		{name: "ListDueTimes", permission: job.MayRead, repeat: safe, results: "times"},
		{name: "PreviewSchedule", permission: job.MayRead, repeat: safe, maxBytes: 512 * kib, results: "times"},
		{name: "ListScriptVersions", goName: "ListScriptVersionsPage", permission: job.MayRead, repeat: safe, results: "versions next_page_token"},
	}},
	{"ExecutorService", []method{
		{name: "CreateExecutor", permission: job.MayEdit, repeat: unsafe, maxBytes: job.MaxRequestBytes},
		{name: "UpdateExecutor", permission: job.MayEdit, repeat: safe, maxBytes: 4 * mib},
		{name: "DeleteExecutor", permission: job.MayEdit, repeat: unsafe},
		{name: "ListExecutors", permission: job.MayRead, repeat: safe, results: "executors"},
		{name: "DrainInstance", permission: job.MayPause, repeat: safe},
		{name: "ListNodes", permission: job.MayRead, repeat: safe, results: "nodes"},
		{name: "SendTestAlert", permission: job.MayEdit, repeat: unsafe},
		{name: "AcceptClock", permission: job.MayManageAccess, repeat: safe, results: "leap"},
	}},
	{"CalendarService", []method{
		{name: "ListCalendars", permission: job.MayRead, repeat: safe, results: "calendars"},
		{name: "DeleteCalendar", permission: job.MayEdit, repeat: unsafe},
	}},
	{"AccessService", []method{
		{name: "WhoAmI", repeat: safe, results: "user bindings"},
		{name: "ListRights", repeat: safe, maxBytes: 4 * mib, results: "rights"},
		{name: "ListRoles", permission: job.MayManageAccess, repeat: safe, results: "roles"},
		{name: "SaveRole", permission: job.MayManageAccess, repeat: safe},
		{name: "DeleteRole", permission: job.MayManageAccess, repeat: unsafe},
		{name: "ListBindings", permission: job.MayManageAccess, repeat: safe, results: "bindings"},
		{name: "Bind", permission: job.MayManageAccess, repeat: safe},
		{name: "Unbind", permission: job.MayManageAccess, repeat: unsafe},
		{name: "CreateToken", permission: job.MayManageAccess, repeat: unsafe, results: "token secret", flatRequest: true},
		{name: "ListTokens", permission: job.MayManageAccess, repeat: safe, results: "tokens"},
		{name: "RevokeToken", permission: job.MayManageAccess, repeat: unsafe},
		{name: "TakeOverToken", permission: job.MayManageAccess, repeat: safe},
		{name: "RotateExecutorToken", permission: job.MaySetAddresses, repeat: unsafe, results: "token"},
		{name: "FinishRotation", permission: job.MaySetAddresses, repeat: unsafe},
		{name: "ListAccounts", permission: job.MayManageAccess, repeat: safe, results: "accounts"},
		{name: "CreateAccount", permission: job.MayManageAccess, repeat: unsafe},
		{name: "SetPassword", permission: job.MayManageAccess, repeat: unsafe},
		{name: "DeleteAccount", permission: job.MayManageAccess, repeat: unsafe},
		{name: "ListLogins", permission: job.MayManageAccess, repeat: safe, results: "logins"},
		{name: "RevokeLogins", permission: job.MayManageAccess, repeat: unsafe, results: "count"},
		{name: "ListAudit", permission: job.MayAudit, repeat: safe, results: "entries next_page_token", flatRequest: true},
	}},
	{"ImportService", []method{
		{name: "ImportXXLJob", permission: job.MayEdit, repeat: safe, maxBytes: job.MaxRequestBytes, flatRequest: true, flatResponse: true},
	}},
}
