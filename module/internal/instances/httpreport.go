package instances

import (
	"cmp"
	"context"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// AdmitReport checks the token of the one-time URL to which the target of an HTTP job sends its result.
func (s *Service) AdmitReport(attemptID int64, token string) error {
	if !s.Running() {
		return service.ErrNotRunning()
	}
	if s.Engine.Box == nil || !access.SameSecret(token, s.Engine.ReportToken(attemptID)) {
		return job.Errorf(job.ErrNotFound, "no such attempt; use the URL in the Belfry-Report-Url header")
	}
	return nil
}

// ReportHTTP takes a result that AdmitReport has let in.
func (s *Service) ReportHTTP(ctx context.Context, result work.Result) error {
	attemptID := result.AttemptID
	return s.Serve(ctx, func() error {
		request, err := store.Get(ctx, s.Engine.Store, func(db *store.Conn) (job.HTTPRequest, error) { return s.requestOf(db, attemptID) })
		if err != nil {
			return err
		}
		hide := httpjob.HideSecrets
		if result.State == job.Succeeded {
			hide = httpjob.HideInResult
		}
		result.Text = hide(request, result.Text)
		first, err := s.Engine.Settle(ctx, engine.Witness{Via: rules.ViaHTTP}, []work.Result{result})
		if err == nil && first == 0 {
			return job.Errorf(job.ErrRefused, "attempt %d has ended already", attemptID)
		}
		return err
	})
}

// requestOf returns the request of an attempt's job, or the zero value if it has none any more.
func (s *Service) requestOf(db *store.Conn, attemptID int64) (job.HTTPRequest, error) {
	homes, err := db.FindAttempts([]int64{attemptID})
	if err != nil {
		return job.HTTPRequest{}, err
	}
	rows, err := db.Jobs([]int64{homes[attemptID].JobID})
	if len(rows) == 0 {
		return job.HTTPRequest{}, err
	}
	d, err := s.Engine.Definition(rows[0])
	return *cmp.Or(d.HTTP, new(job.HTTPRequest)), err
}
