package sim

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// httpCaller is a node's transport.HTTPCaller. The target goes on with its work when the node hangs up.
type httpCaller struct{ *host }

func (c httpCaller) Close() {}

func (c httpCaller) Do(ctx context.Context, call httpjob.Call) (_ work.Result, accepted bool) {
	w, target, id := c.world, c.world.target, call.Task.AttemptID
	answer := work.Result{AttemptID: id, State: job.Running}
	err := w.net.call(ctx, request{
		from: c.process, to: target, name: "Request", ids: []int64{id},
		limit: cmp.Or(call.Task.Timeout, rules.LongestHTTPWait), beforeSending: writeHeaders(ctx),
		serve: func() error {
			if call.Request.Async {
				target.Go(func() { w.workAndReport(target, id) })
			} else {
				answer = w.execute(target, id, 0, nil)
			}
			return nil
		},
	})
	failure := work.Result{AttemptID: id, State: job.Lost}
	switch {
	case err == nil:
		return answer, answer.State == job.Running
	case ctx.Err() != nil:
		failure.State = job.Cancelled
	case errors.Is(err, context.DeadlineExceeded):
		failure.State = job.TimedOut
	case errors.Is(err, errNotConnected):
		failure.State = job.Failed
	}
	return failure, false
}

func (w *world) workAndReport(target *process, attemptID int64) {
	result, x := w.execute(target, attemptID, 0, nil), w.executors[httpExecutor]
	w.deliverResult(target, x, result, func() {
		for pick(w.scheduler, w.hosts).report(target, x, reportLimit, result) != nil {
			w.sleep(time.Second)
		}
	})
}
