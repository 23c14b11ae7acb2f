package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/transport"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// Fleet is this node's picture of the executors and instances, at most a poll old. It never changes.
type Fleet struct {
	epoch int64
	// Executors are in name order.
	Executors []*Executor
	byID      map[int64]*Executor
	byKey     map[string]*Executor
	byToken   map[string][]*Executor
	instances map[int64]*Instance
	// inOrder has the same instances, for what must not depend on the order of a map.
	inOrder []*Instance
	// revoked has the instances whose token has ended, by its hash.
	revoked map[string][]*Instance
}

// Executor is an executor with its instances.
type Executor struct {
	store.Executor
	Settings job.Executor
	// Instances are in routing order, and leave out those that have gone or whose token has ended.
	Instances       []*Instance
	byIdentity      map[string]*Instance
	token, oldToken string
	// fault says why this node cannot read its settings, and so leaves its jobs to others.
	fault error
}

// Instance is an instance with the way to it.
type Instance struct {
	store.Instance
	// Announced has the labels that the executor's settings give an XXL-JOB instance.
	Announced work.Offer
	endpoint  *transport.Endpoint
	ring      func() []uint32
	// uncallable says that this node cannot read the token with which it would call.
	uncallable bool
	// revokedAt is when this node saw that its token has ended, or zero.
	revokedAt time.Time
}

// Fleet returns the latest picture.
func (e *Engine) Fleet() *Fleet { return e.fleet.Load() }

// Executor returns nil for an unknown id.
func (f *Fleet) Executor(id int64) *Executor { return f.byID[id] }

// Named returns nil for an unknown name key.
func (f *Fleet) Named(key string) *Executor { return f.byKey[key] }

// WithToken returns the executors whose token has that hash.
func (f *Fleet) WithToken(hash string) []*Executor { return f.byToken[hash] }

// Instance returns nil for an unknown id.
func (f *Fleet) Instance(id int64) *Instance { return f.instances[id] }

// Instance returns nil for an unknown identity, and for a nil executor.
func (x *Executor) Instance(identity string) *Instance {
	if x == nil {
		return nil
	}
	return x.byIdentity[identity]
}

func (x *Executor) target(address string, i *store.Instance) xxljob.Target {
	target := xxljob.Target{Address: address, AppName: x.Name, Token: x.token, Modern: i.Modern}
	if x.HasOldToken(i) {
		target.Token = x.oldToken
	}
	return target
}

// HasOldToken reports whether a rotation is under way, and a remote instance has not been seen with the new token.
func (x *Executor) HasOldToken(i *store.Instance) bool {
	return x.OldHash != "" && i.Kind != job.InstanceInProcess && i.TokenHash != x.TokenHash
}

// LiveInstances leaves out the hand-entered ones that this node cannot reach, as they never expire.
func (x *Executor) LiveInstances() (n int) {
	for _, i := range x.Instances {
		if i.Position == 0 || !i.endpoint.Status().Down() {
			n++
		}
	}
	return n
}

func (f *Fleet) unreachable() (addresses []string) {
	for _, x := range f.Executors {
		for _, i := range x.Instances {
			if i.endpoint.Status().Down() {
				addresses = append(addresses, i.Address)
			}
		}
	}
	return addresses
}

// Delivering reports whether triggers are piling up for an XXL-JOB instance that is working through them.
func (f *Fleet) Delivering() bool {
	for _, i := range f.instances {
		if i.endpoint.Status().Backlogged {
			return true
		}
	}
	return false
}

// Refresh brings the picture up to date with everything committed before the call.
func (e *Engine) Refresh(ctx context.Context) error {
	if err := e.fleetMu.Lock(ctx); err != nil {
		return err
	}
	defer e.fleetMu.Unlock()
	old := e.Fleet()
	var epoch int64
	var executors []store.Executor
	var instances []store.Instance
	err := e.db.Read(ctx, func(c Conn) (err error) {
		epoch, err = c.Count(store.Fleet)
		if err != nil || epoch == old.epoch {
			return err
		}
		instances, err = c.Instances()
		if err != nil {
			return err
		}
		executors, err = c.Executors()
		return err
	})
	if err != nil || epoch == old.epoch {
		return err
	}
	f := e.buildFleet(old, executors, instances)
	f.epoch = epoch
	e.fleet.Store(f)
	for _, gone := range old.inOrder {
		if !gone.isSameAs(f.instances[gone.ID]) {
			gone.endpoint.Close()
		}
	}
	e.wakeUps.fleetChanged()
	e.watchNow.Raise()
	e.FleetChanged.Raise()
	return nil
}

func (e *Engine) buildFleet(old *Fleet, executors []store.Executor, instances []store.Instance) *Fleet {
	f := &Fleet{
		byID: map[int64]*Executor{}, byKey: map[string]*Executor{},
		byToken: map[string][]*Executor{}, instances: map[int64]*Instance{}, revoked: map[string][]*Instance{},
	}
	for _, row := range executors {
		x := &Executor{Executor: row, byIdentity: map[string]*Instance{}}
		if err := rules.DecodeWhole(row.Spec, &x.Settings); err != nil {
			x.fault = fmt.Errorf("its executor's settings: %w", err)
		}
		open := func(hash, sealed string) string {
			if hash != "" {
				f.byToken[hash] = append(f.byToken[hash], x)
			}
			if sealed == "" { // it has no token, or an import has allowed the empty one
				return ""
			}
			token, err := e.Box.Open(sealed)
			if err != nil {
				e.Log.WithError(err).WithField("executor", row.Name).Error("this node cannot call the executor's instances")
			}
			return token
		}
		x.token = open(row.TokenHash, row.TokenSealed)
		x.oldToken = open(row.OldHash, row.OldSealed)
		f.Executors = append(f.Executors, x)
		f.byID[x.ID] = x
		f.byKey[x.NameKey] = x
	}
	for _, row := range instances {
		x := f.byID[row.ExecutorID]
		if x == nil {
			continue
		}
		i, err := e.buildInstance(x, row, old.instances[row.ID])
		if err != nil {
			x.fault = err
			continue
		}
		f.instances[i.ID] = i
		f.inOrder = append(f.inOrder, i)
		if i.Gone {
			continue
		}
		x.byIdentity[i.Identity] = i
		if i.revokedAt.IsZero() {
			x.Instances = append(x.Instances, i)
		} else {
			f.revoked[i.TokenHash] = append(f.revoked[i.TokenHash], i)
		}
	}
	return f
}

// isSameAs does not go by the id alone, which a rollback can give to another instance. The other may be nil.
func (i *Instance) isSameAs(other *Instance) bool {
	return other != nil && i.ID == other.ID && i.ExecutorID == other.ExecutorID && i.Kind == other.Kind && i.Identity == other.Identity
}

// buildInstance keeps the destination of the instance's earlier picture, if there is one.
func (e *Engine) buildInstance(x *Executor, row store.Instance, was *Instance) (*Instance, error) {
	i := &Instance{Instance: row, ring: sync.OnceValue(func() []uint32 { return rules.RingPoints(row.Address) })}
	if !i.isSameAs(was) {
		was = nil
	}
	if i.Via().Attaches() {
		if err := json.Unmarshal([]byte(row.Offer), &i.Announced); err != nil {
			return nil, fmt.Errorf("read instance %s: %w", row.Address, err)
		}
	} else {
		i.Announced.Labels = x.labelsOf(row.Identity)
		i.uncallable = x.token == "" && x.TokenSealed != ""
	}
	i.endpoint = &transport.Endpoint{
		Target: x.target(row.Address, &row), Via: i.Via(), InstanceID: i.ID, NodeID: i.NodeID,
		Capacity: i.Announced.Capacity, Gone: i.Gone, Permanent: i.ExpiresAt == rules.Never,
	}
	if !i.Gone && i.TokenHash != "" && !x.Accepts(i.TokenHash) {
		e.markRevoked(i, was)
	}
	if was != nil {
		i.endpoint.Destination = was.endpoint.Destination
	}
	executorID := x.ID
	i.endpoint.Destination = e.transports[i.Via()].Connect(i.endpoint, func() { e.wakeUps.roomIn(executorID, e.Now()) })
	return i, nil
}

// labelsOf returns the labels that the settings give an instance which cannot announce any.
func (x *Executor) labelsOf(identity string) map[string]string {
	for address, labels := range x.Settings.Labels {
		if rules.AddressIdentity(address) == identity {
			return labels
		}
	}
	return nil
}

// takesWork reports whether this node may assign to the instance now.
func (e *Engine) takesWork(i *Instance, status transport.Status) bool {
	if i.Drained || i.Stopping || i.uncallable || status.Down() {
		return false
	}
	return !status.Remote || i.NodeID != e.nodeID() && e.nodes.Load().trusts(i.NodeID, e.Now())
}

// room returns how many attempts the executor's instances could take now.
func (e *Engine) room(x *Executor) (room int) {
	for _, i := range x.Instances {
		status := i.endpoint.Status()
		if e.takesWork(i, status) {
			room += status.Room
		}
	}
	return room
}
