package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// roster is the nodes by id.
type roster map[int64]store.Node

func rosterOf(rows []store.Node) roster {
	r := make(roster, len(rows))
	for _, row := range rows {
		r[row.ID] = row
	}
	return r
}

// trusts reports whether a node is renewing its lease on time.
func (r roster) trusts(id, now int64) bool { return r[id].LeaseUntil-now > leaseDoubt.Milliseconds() }

func (r roster) ids() map[int64]bool {
	ids := map[int64]bool{}
	for id := range r {
		ids[id] = true
	}
	return ids
}

// reaching returns the nodes that fire and have not said that they cannot reach an address.
func (r roster) reaching(address string) (ids []int64) {
	for _, node := range r {
		if !node.APIOnly && !slices.Contains(strings.Split(node.OutOfReach, "\n"), address) {
			ids = append(ids, node.ID)
		}
	}
	return ids
}

// outageAt returns the last time that results may have found no node to take them.
func (r roster) outageAt() int64 {
	var lastStart, lastOutage int64
	for _, node := range r {
		lastStart = max(lastStart, node.StartedAt)
	}
	firstStart := rules.Never
	for _, node := range r {
		// One that has not renewed since then may have crashed, and left a gap.
		if node.LeaseUntil-leaseTerm.Milliseconds() >= lastStart {
			firstStart = min(firstStart, node.StartedAt)
		}
		if node.SteadySince > node.StartedAt {
			lastOutage = max(lastOutage, node.SteadySince)
		}
	}
	return max(firstStart, lastOutage)
}

// OutageAt adds this node's own troubles to the roster's, since it may be unable to store them.
func (e *Engine) OutageAt() int64 {
	e.lease.mu.Lock()
	own := e.lease.row
	e.lease.mu.Unlock()
	own.LeaseUntil = rules.Never
	nodes := roster{own.ID: own}
	if known := *e.nodes.Load(); len(known) > 0 {
		nodes = maps.Clone(known)
		nodes[own.ID] = own
	}
	return nodes.outageAt()
}

// reap removes the nodes and instances that have had time to renew and have not.
func (e *Engine) reap(ctx context.Context, nodes roster) (err error) {
	outcome := ErrIdle
	now := e.Now()
	e.lease.noteLeap(now)
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		node := nodes[id]
		if node.LeaseUntil >= now || node.ID == e.nodeID() || !e.SteadyFor(leaseTerm) {
			continue
		}
		var removed bool
		err = errors.Join(err, e.tx(ctx, func(c Conn) (err error) {
			removed, err = c.RemoveNode(node.ID, now)
			return err
		}))
		if removed {
			outcome = nil
			e.Log.WithField("dead_node", node.Name).Warn("a node stopped renewing its lease; taking over its work")
		}
	}
	if err != nil || e.lastPoll.Load().ExpiresAt >= now {
		return cmp.Or(err, outcome)
	}
	expired, err := get(ctx, e.db, func(c Conn) ([]store.Instance, error) { return c.ExpiredInstances(now) })
	var ids []int64
	for _, instance := range expired {
		if e.SteadyFor(instance.Via().Term()) {
			ids = append(ids, instance.ID)
		}
	}
	if len(ids) == 0 {
		return cmp.Or(err, outcome)
	}
	return e.tx(ctx, func(c Conn) error { return c.RemoveExpired(ids, now) })
}
