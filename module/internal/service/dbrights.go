package service

import (
	"context"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/job"
)

const (
	lacksRights = "the database user lacks a right"
	// deniedFor is how long a denial counts, whatever a trial says.
	deniedFor = 10 * time.Second
)

// dbRightsWatch reports a right that has been revoked, from the first statement that is
// denied until a trial of every right passes. Most rights are needed only now and then.
type dbRightsWatch struct {
	*engine.Engine
	lacking bool
}

func (w *dbRightsWatch) step(ctx context.Context) error {
	denial := w.Store.LastDenial()
	recent := denial != nil && time.Since(denial.At) < deniedFor
	if !recent && !w.lacking {
		return engine.ErrIdle
	}
	err := w.Store.CheckRights(ctx)
	if err == nil && recent { // MySQL lets older connections keep some rights
		err = denial.Err
	}
	w.lacking = err != nil
	if w.lacking {
		w.ReportProblem(job.Problem{Summary: lacksRights, Cause: err.Error(), Critical: true})
	} else {
		w.ClearProblem(lacksRights)
	}
	return nil
}
