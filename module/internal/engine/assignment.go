package engine

import (
	"context"
	"slices"
	"strconv"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/job"
)

// prepare adds to an assignment all that its delivery needs.
func (e *Engine) prepare(a rules.Assignment) transport.Assignment {
	prepared := transport.Assignment{
		Task: a.Task(), Version: a.Row.AssignedVersion, NodeID: a.Row.NodeID, AssignedAt: a.Row.AttemptAt, ScriptAt: a.Plan.ScriptAt,
		CheckFirst: a.Plan.Routing == job.RouteFailover,
		Screen:     a.Plan.SharedHandler && a.Instance.MaybeStateByHandler,
	}
	control := e.clock.control.Load()
	if control != nil && control.Exact {
		prepared.Timeout = 0
	}
	prepared.Request = a.Plan.Request(&prepared.Task)
	if prepared.Request != nil && prepared.Request.Async {
		prepared.ReportURL = e.PublicURL + "/report/" + strconv.FormatInt(prepared.AttemptID, 10) + "/" + e.ReportToken(prepared.AttemptID)
	}
	return prepared
}

// ReportToken returns the secret in an attempt's one-time URL.
func (e *Engine) ReportToken(attemptID int64) string {
	return e.Box.Sign("report", strconv.FormatInt(attemptID, 10))
}

// ReadAssignments implements transport.Node.
func (e *Engine) ReadAssignments(ctx context.Context, rowIDs []int64) (map[int64][]transport.Assignment, error) {
	return get(ctx, e.db, func(c Conn) (map[int64][]transport.Assignment, error) {
		r := reader{db: c, engine: e}
		return r.readAssignments(rowIDs)
	})
}

func (r *reader) readAssignments(rowIDs []int64) (map[int64][]transport.Assignment, error) {
	rows, err := r.db.Runs(rowIDs)
	if err != nil {
		return nil, err
	}
	var parentIDs, jobIDs []int64
	for _, row := range rows {
		jobIDs = append(jobIDs, row.JobID)
		if row.ParentID != 0 {
			parentIDs = append(parentIDs, row.ParentID)
		}
	}
	parents, err := r.db.Runs(parentIDs)
	if err != nil {
		return nil, err
	}
	states, err := r.db.JobStates(jobIDs)
	if err != nil {
		return nil, err
	}
	plans, err := r.plansOf(states, false)
	fleet := r.engine.viewFleet()
	assignments := map[int64][]transport.Assignment{}
	for _, row := range rows {
		a := rules.Assignment{Plan: plans[row.JobID], Run: row, Row: row, Instance: fleet.Instance(row.InstanceID)}
		parent := slices.IndexFunc(parents, func(p *rules.Run) bool { return p.ID == row.ParentID })
		if parent >= 0 {
			a.Run = parents[parent]
		}
		switch {
		case row.Phase != rules.Running || a.Plan == nil || a.Instance == nil:
		case a.Plan.Fault != nil: // it is sent once the instance is attached to a node that can
			r.engine.note(stepKey{stepReadJob, a.Plan.Ref}, 0, a.Plan.Fault)
		default:
			row.NodeID = r.engine.nodeID() // it is sent under our lease
			assignments[row.InstanceID] = append(assignments[row.InstanceID], r.engine.prepare(a))
		}
	}
	return assignments, err
}
