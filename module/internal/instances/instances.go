// Package instances has the use cases of those who run attempts: the host's handlers, Go executors, XXL-JOB
// executors and the targets of HTTP jobs. They join, report and leave, and are known by their tokens.
package instances

import (
	"context"
	"slices"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/group"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// Service is one node's side of the executors' protocols.
type Service struct {
	*service.Base
	access        *access.Service
	registrations *group.Queue[*registration]
	attachments   attachments
}

// New returns a service whose calls work once Watch has been called.
func New(a *access.Service) *Service {
	s := &Service{Base: a.Base, access: a}
	s.registrations = group.New(500, s.storeRegistrations)
	s.attachments.open = map[work.Identity]int{}
	return s
}

// Watch starts the background work that stores registrations.
func (s *Service) Watch() { s.Engine.Loop(s.registrations.Run) }

// changeFleet commits a change of instances, and returns once this node acts on it.
func (s *Service) changeFleet(ctx context.Context, fn func(*store.Conn) error) error {
	err := s.Engine.Tx(ctx, func(db *store.Conn) error {
		if err := db.Bump(store.Fleet, 1); err != nil {
			return err
		}
		return fn(db)
	})
	if err != nil {
		return err
	}
	return s.RefreshFleet(ctx)
}

// lookUpToken returns the executors that have a token. A fleet that has moved from XXL-JOB may share one.
// If none has it, it returns the attempts for which it is still good.
func (s *Service) lookUpToken(ctx context.Context, token string) (executors []*engine.Executor, remaining openAttempts, err error) {
	hash := s.TokenHash(token)
	executors = s.Engine.Fleet().WithToken(hash)
	if len(executors) == 0 && hash != "" && token != "" { // strangers cost no query
		err = s.RefreshFleet(ctx)
		executors = s.Engine.Fleet().WithToken(hash)
	}
	if err == nil && len(executors) == 0 {
		remaining, err = s.Engine.Owed(ctx, hash)
	}
	return executors, remaining, err
}

// openAttempts are those for which a token that has ended is still good.
type openAttempts []rules.OpenAttempt

func (o openAttempts) has(attemptID int64) bool {
	return slices.ContainsFunc(o, func(open rules.OpenAttempt) bool { return open.AttemptID == attemptID })
}

// narrow leaves in a report only what is about those attempts.
func (o openAttempts) narrow(r work.Report) work.Report {
	r.Logs = slices.DeleteFunc(r.Logs, func(l work.LogChunk) bool { return !o.has(l.AttemptID) })
	r.Updates = slices.DeleteFunc(r.Updates, func(u work.Update) bool { return !o.has(u.AttemptID) })
	r.Results = slices.DeleteFunc(r.Results, func(r work.Result) bool { return !o.has(r.AttemptID) })
	return r
}

func errUnknownToken() error {
	return job.Errorf(job.ErrUnauthenticated, "the token is not that of any executor; give the executor its token with Apply, belfry apply or the console")
}
