package engine

import (
	"slices"
	"strconv"
	"time"

	"github.com/belfryhq/belfry/module/internal/delivery"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// parcel describes the current attempt of a row, which is the given run or one of its shards.
func (e *Engine) parcel(p *plan, whole, r *store.Run) delivery.Parcel {
	zone := e.zoneOf(p, whole)
	parcel := delivery.Parcel{
		Task: work.Task{
			AttemptID: r.AttemptID, RunID: whole.ID, JobID: r.JobID, Job: p.ref,
			ScheduledAt: time.UnixMilli(r.ScheduledAt).In(zone), Zone: zone.String(),
			Attempt: int(r.Number), Shard: int(r.Shard), Shards: int(max(1, r.Shards)),
			Params: whole.Params, Timeout: time.Duration(p.Timeout), Handler: p.handlerOn(e.Fleet().Instance(r.InstanceID)), Script: p.Script, Trace: decodeTrace(whole.Trace),
		},
		Stamp: r.Stamp, NodeID: r.NodeID, AssignedAt: r.AttemptAt, ScriptAt: p.scriptAt, CheckFirst: p.Routing == job.RouteFailover,
	}
	if control := e.clock.control.Load(); control != nil && control.Exact {
		parcel.Timeout = 0
	}
	if r.ParentID != 0 {
		parcel.ShardParam = r.Params
	}
	variables := taskVariables(&parcel.Task)
	if !whole.Verbatim {
		parcel.Params = expand(parcel.Params, variables)
	}
	if p.HTTP != nil {
		request := *p.HTTP
		request.URL, request.Body = expand(request.URL, inURL(variables)), expand(request.Body, variables)
		if parcel.Request = &request; request.Async {
			parcel.ReportURL = e.PublicURL + "/report/" + strconv.FormatInt(r.AttemptID, 10) + "/" + e.ReportToken(r.AttemptID)
		}
	}
	return parcel
}

// ReportToken returns the secret in an attempt's one-time URL.
func (e *Engine) ReportToken(attemptID int64) string {
	return e.Box.Sign("report", strconv.FormatInt(attemptID, 10))
}

// parcelsOf returns, by instance, the attempts of those rows that are still running.
func (r *reader) parcelsOf(rowIDs []int64) (map[int64][]delivery.Parcel, error) {
	rows, err := r.Runs(rowIDs)
	if err != nil {
		return nil, err
	}
	var parentIDs, jobIDs []int64
	for _, row := range rows {
		if jobIDs = append(jobIDs, row.JobID); row.ParentID != 0 {
			parentIDs = append(parentIDs, row.ParentID)
		}
	}
	parents, err := r.Runs(parentIDs)
	if err != nil {
		return nil, err
	}
	gates, err := r.Gates(jobIDs)
	if err != nil {
		return nil, err
	}
	plans, err := r.plansOf(gates, false)
	parcels := map[int64][]delivery.Parcel{}
	for _, row := range rows {
		whole, p := row, plans[row.JobID]
		if i := slices.IndexFunc(parents, func(parent *store.Run) bool { return parent.ID == row.ParentID }); i >= 0 {
			whole = parents[i]
		}
		switch {
		case row.Phase != store.Running || p == nil:
		case p.fault != nil: // it is sent once the instance is attached to a node that can
			r.engine.note(stepKey{"read a job", p.ref}, 0, p.fault)
		default:
			row.NodeID = r.engine.nodeID() // it is sent under our lease
			parcels[row.InstanceID] = append(parcels[row.InstanceID], r.engine.parcel(p, whole, row))
		}
	}
	return parcels, err
}
