package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/job"
)

// waitFlag is embedded by commands that start something.
type waitFlag struct {
	Wait bool `help:"Wait for the end, and exit 0 only on success."`
}

// awaitRun fails unless the run succeeds.
func awaitRun(ctx context.Context, api job.API, s Streams, id int64) error {
	run, err := waitForEnd(ctx, api, s, id)
	if err != nil {
		return err
	}
	if run.State != job.Succeeded {
		return errors.New(summarize(run))
	}
	s.notef("%s", summarize(run))
	return nil
}

// waitForEnd is WaitRun, and meanwhile tells why a run is slow to start.
func waitForEnd(ctx context.Context, api job.API, s Streams, id int64) (job.RunInfo, error) {
	var telling sync.WaitGroup
	defer telling.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	telling.Go(func() {
		told := ""
		for wait.Sleep(ctx, 2*time.Second) == nil {
			// WaitRun reports a failure that lasts.
			if run, err := api.GetRun(ctx, id); err == nil && run.State == job.Waiting && run.Reason != "" && run.Reason != told {
				s.notef("run %d is waiting: %s", id, run.Reason)
				told = run.Reason
			}
		}
	})
	return api.WaitRun(ctx, id)
}

func summarize(run job.RunInfo) string {
	return strings.TrimSuffix(fmt.Sprintf("run %d %s: %s", run.ID, run.State, outcome(run)), ": ")
}

func awaitRuns(ctx context.Context, api job.API, s Streams, ids []int64) error {
	failed := 0
	for _, id := range ids {
		run, err := waitForEnd(ctx, api, s, id)
		if err != nil {
			return err
		}
		s.notef("%s", summarize(run))
		if run.State != job.Succeeded {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d runs did not succeed", failed, len(ids))
	}
	return nil
}
