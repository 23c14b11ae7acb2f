// Package adminui is Belfry's console. It is drawn on the server, has all its
// assets in the binary, and does everything through the visitor's [job.API], so
// whatever it can do a program can.
package adminui

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate

import (
	"cmp"
	"net/http"

	"github.com/belfryhq/belfry/adminui/internal/words"
	"github.com/belfryhq/belfry/module/job"
)

// Config is the host's say in how the console looks. The zero value will do.
type Config struct {
	// Title stands at the top of every page. It defaults to "Belfry".
	Title string
	// HomeURL, if set, is linked as the way back to the host.
	HomeURL string
	// HomeLabel is the text of that link. It defaults to "Back to the app", in the visitor's language.
	HomeLabel string
}

// console is the console of one scheduler.
type console struct {
	cfg       Config
	site      job.Site
	languages []*words.Language
	assets    assets
}

// New returns the value for module.Config.Console.
func New(cfg Config) job.Console {
	cfg.Title = cmp.Or(cfg.Title, "Belfry")
	return func(site job.Site) job.Pages {
		c := &console{cfg: cfg, site: site, languages: words.Languages(), assets: loadAssets()}
		return job.Pages{Routes: c.routes(), NotFound: c.serve("", showNotFound), SignIn: c.showSignIn}
	}
}

// routes has names in queries, not in paths, since a name may be anything that a proxy would tidy away, such as "..".
// No path begins with /jobs, which as the usual prefix could not be told from one that has been stripped.
func (c *console) routes() map[string]job.ConsoleRoute {
	type pages = map[string]func(*view) error
	routes := map[string]job.ConsoleRoute{
		"GET /assets/{file}": {Handler: c.assets},
		"POST /preferences":  {Handler: http.HandlerFunc(c.savePreferences)},
	}
	// Each group needs its permission somewhere. The API decides about the particular job or run.
	for permission, group := range map[job.Permission]pages{
		"": {
			"GET /{$}": showOverview, "GET /account": showAccount, "POST /account/password": setPassword,
		},
		job.MayRead: {
			"GET /all-jobs": showJobs, "GET /all-jobs/names": offerJobs,
			"GET /job": showJob, "GET /job/script": showScript, "GET /job/yaml": showYAML, "GET /job/backfills": showBackfills,
			"GET /runs": showRuns, "GET /runs/{id}": showRun, "GET /runs/{id}/log": sendLog, "GET /runs/{id}/download": downloadLog,
			"GET /executors": showExecutors, "GET /executor": showExecutor,
			"GET /calendars": showCalendars, "GET /alerts": showAlerts, "GET /system": showSystem,
		},
		job.MayTrigger: {"GET /job/run": showRunDialog, "POST /job/run": runJob, "POST /all-jobs/run": runJobs},
		job.MayPause:   {"POST /all-jobs/pause": pauseJobs, "POST /all-jobs/resume": resumeJobs, "POST /executor/drain": drainInstance},
		job.MayCancel:  {"POST /runs/{id}/cancel": cancelRun},
		job.MayRerun: {
			"POST /runs/{id}/rerun": rerun, "GET /job/backfills/preview": previewBackfill,
			"POST /job/backfills": startBackfill, "POST /job/backfills/cancel": cancelBackfill,
		},
		job.MayEdit: {
			"GET /job/new": showNewJob, "GET /job/edit": showEditor, "POST /job/save": saveJob, "POST /all-jobs/delete": deleteJobs,
			"GET /job/preview": previewSchedule, "POST /job/graph": previewGraph, "GET /job/handlers": offerHandlers,
			"GET /calendar/edit": showCalendarEditor, "POST /calendar/save": saveCalendar, "POST /calendar/delete": deleteCalendar,
			"POST /alerts/test": testChannel,
		},
		job.MayEditExecutors: {"GET /executor/edit": showExecutorEditor, "POST /executor/save": saveExecutor, "POST /executor/delete": deleteExecutor},
		job.MayEditScripts:   {"POST /job/script": restoreScript},
		job.MaySetAddresses:  {"POST /executor/rotate": rotateToken, "POST /executor/finish": finishRotation},
		job.MayManageAccess: {
			"GET /access": showBindings, "POST /access/bind": bind, "POST /access/unbind": unbind,
			"GET /access/roles": showRoles, "POST /access/roles": saveRole, "POST /access/roles/delete": deleteRole,
			"GET /access/tokens": showTokens, "POST /access/tokens": createToken, "POST /access/tokens/revoke": revokeToken,
			"POST /access/tokens/take-over": takeOverToken,
			"GET /access/users":             showUsers, "POST /access/users": createAccount, "POST /access/users/delete": deleteAccount,
			"POST /access/users/signout": revokeLogins,
		},
		job.MayAudit: {"GET /audit": showAudit, "GET /job/changes": showChanges},
	} {
		for pattern, page := range group {
			routes[pattern] = job.ConsoleRoute{Handler: c.serve(permission, page), Permission: permission}
		}
	}
	return routes
}
