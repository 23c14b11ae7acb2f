package rules

import (
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// Assignment is an attempt that has been given to an instance.
type Assignment struct {
	Plan *Plan
	// Row has the attempt. It is Run itself, or one of its shards.
	Run, Row *Run
	Instance *Instance
}

// Task describes the attempt for whoever runs it.
func (a Assignment) Task() work.Task {
	scheduled := a.Plan.scheduledTime(a.Run)
	task := work.Task{
		AttemptID: a.Row.AttemptID, RunID: a.Run.ID, JobID: a.Run.JobID, Job: a.Plan.Ref,
		ScheduledAt: scheduled, Zone: scheduled.Location().String(),
		Attempt: int(a.Row.Number), Shard: int(a.Row.Shard), Shards: int(max(1, a.Row.Shards)),
		Params: a.Run.Params, Timeout: time.Duration(a.Plan.Timeout), Trace: decodeTrace(a.Run.Trace),
		Handler: a.Plan.handlerOn(a.Instance), Script: a.Plan.Script,
	}
	if a.Row.ParentID != 0 {
		task.ShardParam = a.Row.Params
	}
	if !a.Run.Verbatim {
		task.Params = expand(task.Params, taskVariables(&task))
	}
	return task
}

// Request returns an HTTP job's request for one of its tasks, and nil for any other job.
func (p *Plan) Request(task *work.Task) *job.HTTPRequest {
	if p.HTTP == nil {
		return nil
	}
	variables := taskVariables(task)
	request := *p.HTTP
	request.URL = expand(request.URL, inURL(variables))
	request.Body = expand(request.Body, variables)
	return &request
}
