package engine

import (
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/internal/xxljob"
)

// fleetView is the rules.Fleet of one batch. It looks at an instance when it is first asked, and then keeps to that.
type fleetView struct {
	engine       *Engine
	fleet        *Fleet
	executors    map[int64]*rules.Executor
	instances    map[int64]*rules.Instance
	hosts        map[string]*rules.Instance
	destinations map[*rules.Instance]transport.Destination
}

func (e *Engine) viewFleet() *fleetView {
	return &fleetView{
		engine:       e,
		fleet:        e.Fleet(),
		executors:    map[int64]*rules.Executor{},
		instances:    map[int64]*rules.Instance{},
		hosts:        map[string]*rules.Instance{},
		destinations: map[*rules.Instance]transport.Destination{},
	}
}

// Executor implements rules.Fleet.
func (v *fleetView) Executor(id int64) *rules.Executor {
	x := v.fleet.Executor(id)
	if x == nil || v.executors[id] != nil {
		return v.executors[id]
	}
	seen := &rules.Executor{ID: id, MaxRunning: int64(x.Settings.MaxRunning), Crowded: v.engine.wakeUps.crowded(id)}
	for _, i := range x.Instances {
		seen.Instances = append(seen.Instances, v.Instance(i.ID))
	}
	v.executors[id] = seen
	return seen
}

// Instance implements rules.Fleet.
func (v *fleetView) Instance(id int64) *rules.Instance {
	i := v.fleet.Instance(id)
	if i == nil || v.instances[id] != nil {
		return v.instances[id]
	}
	status := i.endpoint.Status()
	absent := status.Down() && time.Since(status.DownSince) >= rules.AbsenceWait
	seen := &rules.Instance{
		ID: id, Address: i.Address, Via: i.Via(), Offer: &i.Announced, Ring: i.ring,
		Available: v.engine.takesWork(i, status), Present: !i.Drained && !i.Stopping && !absent, Stopping: i.Stopping, Gone: i.Gone,
		Load: status.Load, Room: status.Room, NodeID: i.NodeID, Remote: status.Remote,
		// A hand-entered address may send no heartbeat that would tell.
		StateByHandler: i.StateByHandler, MaybeStateByHandler: i.Position > 0 && !i.StateByHandler,
	}
	if status.Down() {
		seen.ReachedBy = v.engine.nodes.Load().reaching(i.Address)
	}
	v.instances[id] = seen
	v.destinations[seen] = i.endpoint.Destination
	return seen
}

// Host implements rules.Fleet.
func (v *fleetView) Host(name string) *rules.Instance {
	if v.hosts[name] != nil {
		return v.hosts[name]
	}
	host := transport.Endpoint{Target: xxljob.Target{Address: name}}
	destination := v.engine.transports[rules.ViaHTTP].Connect(&host, v.engine.watchNow.Raise)
	status := destination.Status()
	seen := &rules.Instance{Address: name, Via: rules.ViaHTTP, Load: status.Load, Room: status.Room}
	v.hosts[name] = seen
	v.destinations[seen] = destination
	return seen
}

// faultOf says why this node cannot read a job's executor. The plan may be nil.
func (v *fleetView) faultOf(p *rules.Plan) error {
	if p == nil || v.fleet.Executor(p.ExecutorID) == nil {
		return nil
	}
	return v.fleet.Executor(p.ExecutorID).fault
}
