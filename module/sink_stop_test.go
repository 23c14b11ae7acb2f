package module_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// withBacklog returns a node that has eight writes' worth of log lines for each sink.
func (s site) withBacklog(sinks map[string]job.Sink) node {
	chatty := func(_ context.Context, run *job.Run) error {
		for range backlogLines {
			run.Log.Info("line")
		}
		return nil
	}
	n := s.workNode(chatty, func(c *module.Config) { c.Sinks = sinks })
	n.define("print")
	n.reaches(n.trigger("print"), job.Succeeded)
	return n
}

const backlogLines = 8000

// slowSink takes a second for each write, and counts the log lines.
func slowSink(lines *atomic.Int64) job.Sink {
	return job.SinkFunc(func(ctx context.Context, events []job.Event) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
		for _, e := range events {
			if strings.HasSuffix(e.Text, " line") {
				lines.Add(1)
			}
		}
		return nil
	})
}

func TestAStopWaitsForASlowSinkButNotForADeadOne(t *testing.T) {
	s := onSQLite(t)
	var lines atomic.Int64
	dead := job.SinkFunc(func(context.Context, []job.Event) error { return errors.New("down") })
	n := s.withBacklog(map[string]job.Sink{"slow": slowSink(&lines), "dead": dead})
	s.ok(n.Stop(context.Background()))
	wantSame(s, "the lines written", lines.Load(), backlogLines)
}

func TestAStopsDeadlineEndsTheWaitForASlowSink(t *testing.T) {
	s := onSQLite(t)
	var lines atomic.Int64
	n := s.withBacklog(map[string]job.Sink{"slow": slowSink(&lines)})
	ctx, cancel := context.WithTimeout(s.Context(), time.Second)
	defer cancel()
	s.ok(n.Stop(ctx))
	wantSame(s, "whether lines were left", lines.Load() < backlogLines, true)
}
