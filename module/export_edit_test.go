package module

import (
	"context"

	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/job"
)

// CreateJobAndWait creates a job, and calls wait between writing it and the commit.
func CreateJobAndWait(ctx context.Context, s *Scheduler, executor string, d job.Definition, wait func() error) error {
	return catalog.TransactOn(ctx, s.access.SystemCall("test", ""), executor, func(e *catalog.Edit) error {
		x, err := catalog.FindExecutor(e.Conn, executor)
		if err != nil {
			return err
		}
		id, err := e.AddJob(x, d)
		e.AfterWrite(id, wait)
		return err
	})
}
