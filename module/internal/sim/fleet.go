package sim

import (
	"cmp"
	"slices"
	"sync"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
)

// hostCapacity is that of an HTTP host that has not been given one.
const hostCapacity = 100

// Fleet is a [rules.Fleet] whose executors and instances the caller may change between batches.
// An instance's load is the number of its open attempts in the store, and its room the rest of its offer's capacity.
type Fleet struct {
	store     *Store
	executors map[int64]*rules.Executor
	instances map[int64]*rules.Instance
	hosts     map[string]*rules.Instance
	lastID    int64
}

// NewFleet returns an empty fleet.
func NewFleet(store *Store) *Fleet {
	return &Fleet{store: store, executors: map[int64]*rules.Executor{}, instances: map[int64]*rules.Instance{}, hosts: map[string]*rules.Instance{}}
}

// AddExecutor adds one without instances.
func (f *Fleet) AddExecutor(id int64) *rules.Executor {
	f.executors[id] = &rules.Executor{ID: id}
	return f.executors[id]
}

// AddInstance gives an executor an instance that is available.
func (f *Fleet) AddInstance(x *rules.Executor, via rules.Via, offer *work.Offer) *rules.Instance {
	i := f.newInstance(via, offer)
	x.Instances = append(x.Instances, i)
	slices.SortStableFunc(x.Instances, func(a, b *rules.Instance) int { return cmp.Compare(a.Address, b.Address) })
	return i
}

// RemoveInstance forgets an instance. Its attempts stay open until they are reported.
func (f *Fleet) RemoveInstance(x *rules.Executor, i *rules.Instance) {
	x.Instances = slices.DeleteFunc(x.Instances, func(other *rules.Instance) bool { return other == i })
	delete(f.instances, i.ID)
}

func (f *Fleet) newInstance(via rules.Via, offer *work.Offer) *rules.Instance {
	f.lastID++
	i := &rules.Instance{
		ID: f.lastID, Address: offer.Address, Via: via, Offer: offer, Available: true, Present: true, Room: offer.Capacity,
		Ring: sync.OnceValue(func() []uint32 { return rules.RingPoints(offer.Address) }),
	}
	f.instances[i.ID] = i
	return i
}

// Executor implements [rules.Fleet].
func (f *Fleet) Executor(id int64) *rules.Executor { return f.executors[id] }

// Instance implements [rules.Fleet].
func (f *Fleet) Instance(id int64) *rules.Instance { return f.instances[id] }

// Host implements [rules.Fleet].
func (f *Fleet) Host(name string) *rules.Instance {
	if f.hosts[name] == nil {
		f.hosts[name] = f.newInstance(rules.ViaHTTP, &work.Offer{Address: name, Capacity: hostCapacity})
	}
	return f.hosts[name]
}

// countLoads is for the start of a batch. An instance that sends a result has freed that attempt's room already.
func (f *Fleet) countLoads(events []rules.Event) {
	for _, i := range f.instances {
		i.Load = len(f.store.openOnInstance[i.ID])
	}
	for _, event := range events {
		report, _ := event.(rules.Report)
		for _, e := range report {
			f.freeRoom(e)
		}
	}
	for _, i := range f.instances {
		i.Room = max(0, i.Offer.Capacity-i.Load)
	}
}

func (f *Fleet) freeRoom(e rules.AttemptEvent) {
	r := f.store.Run(e.RowID)
	isOpen := r != nil && r.Phase.In(rules.OpenPhases) && r.AttemptID == e.Result.AttemptID
	if e.Kind == rules.Ended && isOpen && f.instances[r.InstanceID] != nil {
		f.instances[r.InstanceID].Load--
	}
}
