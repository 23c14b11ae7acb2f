package transport

import (
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
)

// stream reaches handlers in process and Go executors. An instance attaches to one node, which sends it its orders.
type stream struct {
	sendsLogs
	node Node
}

// NewStream returns the transport of rules.ViaStream.
func NewStream(node Node) Transport { return stream{node: node} }

func (s stream) Connect(to *Endpoint, onRoom func()) Destination {
	if to.Destination != nil {
		return to.Destination
	}
	return &streamQueue{node: s.node, capacity: to.Capacity, onRoom: onRoom, entries: map[int64]entry{}}
}

func queueOf(instance *Endpoint) *streamQueue { return instance.Destination.(*streamQueue) }

// Attach passes an instance's orders to receive, as work.Link describes. attached is called once orders can be taken.
func Attach(ctx context.Context, instance *Endpoint, held []int64, attached func(), receive func(work.Orders) error) error {
	return queueOf(instance).attach(ctx, held, attached, receive)
}

// Forget has the instances attach again after a rollback, which is when they say which attempts they have.
func (s stream) Forget(after Disruption) {
	if after == Rollback {
		for _, instance := range s.node.Endpoints(rules.ViaStream) {
			instance.Close()
		}
	}
}

func (s stream) Watch() func(context.Context, Reading) error {
	for _, instance := range s.node.Endpoints(rules.ViaStream) {
		queueOf(instance).mark()
	}
	return s.reconcile
}

// reconcile sends the instances attached here what other nodes have assigned to them or cancelled.
func (s stream) reconcile(ctx context.Context, r Reading) error {
	if !r.HasLease {
		return nil
	}
	byInstance := s.groupByInstance(r)
	var rowIDs []int64
	for _, instance := range s.node.Endpoints(rules.ViaStream) {
		if instance.NodeID != r.NodeID && instance == s.node.Endpoint(instance.InstanceID) {
			instance.Close() // it has moved on, and its old connection here is dead
		}
		for _, o := range queueOf(instance).sync(byInstance[instance.InstanceID]) {
			if s.maySend(instance, o, r) {
				rowIDs = append(rowIDs, o.ID)
			}
		}
	}
	for some := range slices.Chunk(rowIDs, rules.JobsPerBatch) {
		assignments, err := s.node.ReadAssignments(ctx, some)
		if err != nil {
			return err
		}
		for instanceID, its := range assignments {
			instance := s.node.Endpoint(instanceID)
			if instance != nil {
				instance.Send(its)
			}
		}
	}
	return nil
}

// groupByInstance returns the attempts of the instances that are still there, and tells the node of the others.
func (s stream) groupByInstance(r Reading) map[int64][]*rules.OpenAttempt {
	byInstance := map[int64][]*rules.OpenAttempt{}
	for n := range r.Open {
		o := &r.Open[n]
		instance := s.node.Endpoint(o.InstanceID)
		switch {
		case instance != nil && !instance.Gone:
			byInstance[o.InstanceID] = append(byInstance[o.InstanceID], o)
		case o.Phase != rules.Running: // its grace will run out
		case r.MayRepeat: // the instance may have gone in the time that the database has lost
		case instance == nil:
			s.node.Tell(o.Lost(rules.SilentReason.With(o.Address)))
		case o.AttemptAt <= r.RolledBackAt: // it may have reported a result before it left
			s.node.Tell(o.Forgotten())
		default:
			s.node.Tell(o.Event(rules.Undelivered))
		}
	}
	return byInstance
}

// maySend reports whether an open attempt that its instance does not have can be sent to it. If it may have run, it is ended instead.
func (s stream) maySend(instance *Endpoint, o *rules.OpenAttempt, r Reading) bool {
	age := time.Duration(s.node.Now()-o.AttemptAt) * time.Millisecond
	switch {
	case o.Phase == rules.Stopping:
		// The instance may have reported the stop before it attached, and would not do so again.
		if queueOf(instance).attachedWithin(age) {
			s.node.Tell(o.Event(rules.Undelivered))
		}
	case r.MayRepeat:
	case o.AttemptAt <= r.RolledBackAt:
		s.node.Tell(o.Forgotten())
	default:
		return true
	}
	return false
}
