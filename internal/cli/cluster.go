package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

type executorsCommand struct{ jsonFlag }

func (c executorsCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return listAll(ctx, s, c.jsonFlag, api.ListExecutors, "EXECUTOR TOKEN INSTANCE STATE KIND ADDRESS RUNNING LABELS", func(e job.ExecutorInfo) (rows [][]string) {
		name, token := e.Executor.Name, choose(e.Rotating, "rotating", choose(e.HasToken, "set", "none"))
		if len(e.Instances)+len(e.AbsentDrains) == 0 {
			return [][]string{{name, token, "", "", "", "", "", ""}}
		}
		for _, i := range e.Instances {
			load := number(i.Running) + choose(i.Capacity > 0, "/"+number(i.Capacity), "")
			state := choose(i.Draining, "draining", "active") + choose(i.OldToken, ",old-token", "")
			rows = append(rows, []string{name, token, number(i.ID), state, string(i.Kind), i.Address, load, pairs(i.Labels)})
		}
		for _, d := range e.AbsentDrains {
			rows = append(rows, []string{name, token, number(d.InstanceID), "draining,absent", "", d.Address, "", ""})
		}
		return rows
	})
}

type drainCommand struct {
	Instance int64 `arg:"" help:"The instance's id, from \"belfry executors\"."`
	Undo     bool  `help:"Give it work again."`
}

func (c drainCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.DrainInstance(ctx, c.Instance, !c.Undo), "instance %d gets %s", c.Instance, choose(c.Undo, "work again", "no new work"))
}

type nodesCommand struct{ jsonFlag }

func (c nodesCommand) Run(ctx context.Context, api job.API, s Streams) error {
	nodes, err := api.ListNodes(ctx)
	if err != nil {
		return err
	}
	err = list(s, c.jsonFlag, nodes, "NODE NAME ROLE STARTED UNREACHABLE", func(n job.NodeInfo) [][]string {
		return [][]string{{number(n.ID), n.Name, choose(n.APIOnly, "api-only", "scheduler"), formatTime(n.StartedAt), strings.Join(n.Unreachable, ",")}}
	})
	if err != nil || c.JSON {
		return err
	}
	return errors.Join(
		section(s, nodes, "NODE SINCE JOB PROBLEM CAUSE", problemRows),
		section(s, nodes, "NODE PLUGIN KIND RESTARTS DROPPED HEALTH", pluginRows),
	)
}

func problemRows(n job.NodeInfo) (rows [][]string) {
	for _, p := range n.Problems {
		ref := job.Ref{Executor: p.Executor, Job: p.Job}
		rows = append(rows, []string{number(n.ID), formatTime(p.Since), choose(p.Job == "", "", ref.String()), p.Summary, p.Cause})
	}
	return rows
}

func pluginRows(n job.NodeInfo) (rows [][]string) {
	for _, p := range n.Plugins {
		rows = append(rows, []string{number(n.ID), p.Name, string(p.Kind), number(p.Restarts), number(p.Dropped), choose(p.Problem == "", "ok", "failing: "+p.Problem)})
	}
	return rows
}
