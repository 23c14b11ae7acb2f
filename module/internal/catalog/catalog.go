// Package catalog manages what is defined: executors, jobs, schedules and calendars, whether they
// come from the API, a file or code. A definition is checked into a [Draft], and saved in an [Edit].
package catalog

import (
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/store"
)

// API is the part of job.API that manages executors, jobs, calendars and nodes. The methods are documented there.
type API struct{ Caller access.Caller }

// Watch starts the background work that follows the jobs declared in code, and rollbacks of the database.
func Watch(s *access.Service) {
	code := &codeWatch{Service: s}
	s.Engine.Every("follow the jobs declared in code", time.Second, s.Engine.FleetChanged, code.step)
	rollbacks := &rollbackWatch{Service: s, rotated: map[int64]store.Executor{}}
	s.Engine.Every("keep ended access ended", time.Second, nil, rollbacks.step)
}
