package module

import (
	"context"
	"errors"
	"fmt"

	"github.com/belfryhq/belfry/module/job"
)

// AfterRestore prepares a database that has just been restored from a backup, so
// that nothing which has run since the backup runs again. It records the due
// times until now as skipped, cancels the backfills and the runs that were
// running or due, and moves on to run ids that cannot have been used. It
// returns the ids of the cancelled runs.
//
// Call it instead of Start, and then make a new scheduler. After a failure it can be repeated.
// It refuses while any node is running, unless the nodes hold because they have
// found their tables to be new. Then it ends the hold, and one of them may be called too.
func (s *Scheduler) AfterRestore(ctx context.Context) (cancelled []int64, err error) {
	err = s.repair(ctx, func(ctx context.Context) (err error) {
		cancelled, err = s.engine.AfterRestore(ctx)
		return err
	})
	return cancelled, err
}

// AfterMove is AfterRestore for a copy that lacks nothing, because every node
// had stopped before it was made. It ends the hold, and skips and cancels nothing.
func (s *Scheduler) AfterMove(ctx context.Context) error {
	return s.repair(ctx, s.engine.AfterMove)
}

// repair runs fn on a scheduler that is running, or else on one that is used up by it.
func (s *Scheduler) repair(ctx context.Context, fn func(context.Context) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return job.Errorf(job.ErrRefused, "the scheduler has been used; make a new one")
	}
	if s.started {
		return fn(ctx)
	}
	defer func() { err = errors.Join(err, s.stop(ctx)) }()
	if err := s.engine.Store.Prepare(ctx, !s.cfg.SkipMigrations); err != nil {
		return fmt.Errorf("prepare the database: %w", err)
	}
	if err := s.service.CheckKey(ctx); err != nil {
		return err
	}
	s.started = true
	s.sinks.Start()
	return fn(ctx)
}
