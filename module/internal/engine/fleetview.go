package engine

import (
	"github.com/belfryhq/belfry/module/internal/delivery"
	"github.com/belfryhq/belfry/module/internal/rules"
)

// fleetView is the rules.Fleet of one batch. It looks at an instance when it is first asked, and then keeps to that.
type fleetView struct {
	engine    *Engine
	fleet     *Fleet
	executors map[int64]*rules.Executor
	instances map[int64]*rules.Instance
	hosts     map[string]*rules.Instance
	ports     map[*rules.Instance]delivery.Port
}

func (e *Engine) viewFleet() *fleetView {
	return &fleetView{
		engine:    e,
		fleet:     e.Fleet(),
		executors: map[int64]*rules.Executor{},
		instances: map[int64]*rules.Instance{},
		hosts:     map[string]*rules.Instance{},
		ports:     map[*rules.Instance]delivery.Port{},
	}
}

// Executor implements rules.Fleet.
func (v *fleetView) Executor(id int64) *rules.Executor {
	x := v.fleet.Executor(id)
	if x == nil || v.executors[id] != nil {
		return v.executors[id]
	}
	seen := &rules.Executor{ID: id, MaxRunning: int64(x.Settings.MaxRunning), Crowded: v.engine.alarm.crowded(id)}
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
	seen := &rules.Instance{
		ID: id, Address: i.Address, Via: rules.ViaStream, Offer: &i.Announced, Ring: i.ring, NodeID: i.NodeID,
		Available: v.engine.takesWork(v.fleet.Executor(i.ExecutorID), i, v.engine.Now()),
		Present:   !i.Drained && !i.Stopping,
		Stopping:  i.Stopping, Gone: i.Gone,
		// A hand-entered address may send no heartbeat that would tell.
		StateByHandler: i.StateByHandler, MaybeStateByHandler: i.Position > 0 && !i.StateByHandler,
	}
	if i.lane == nil {
		seen.Remote = !i.Ledger.Attached()
	} else {
		seen.Via = rules.ViaXXLJob
		seen.Present = seen.Present && !i.lane.DownFor(rules.AbsenceWait)
		if i.lane.Down() {
			seen.ReachedBy = v.engine.nodes.Load().reaching(i.Address)
		}
	}
	v.instances[id] = seen
	v.measure(seen, i.port())
	return seen
}

// Host implements rules.Fleet.
func (v *fleetView) Host(name string) *rules.Instance {
	if v.hosts[name] == nil {
		v.hosts[name] = &rules.Instance{Address: name, Via: rules.ViaHTTP}
		v.measure(v.hosts[name], v.engine.calls.To(name))
	}
	return v.hosts[name]
}

func (v *fleetView) measure(i *rules.Instance, port delivery.Port) {
	i.Load = port.Load()
	i.Room = port.Room()
	v.ports[i] = port
}

// faultOf says why this node cannot read a job's executor. The plan may be nil.
func (v *fleetView) faultOf(p *rules.Plan) error {
	if p == nil || v.fleet.Executor(p.ExecutorID) == nil {
		return nil
	}
	return v.fleet.Executor(p.ExecutorID).fault
}
