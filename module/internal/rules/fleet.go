package rules

import (
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/work"
)

// Fleet shows where attempts can run. Its answers must not change during a call of [Apply].
type Fleet interface {
	// Executor and Instance return nil for an unknown id.
	Executor(id int64) *Executor
	Instance(id int64) *Instance
	// Host returns the target of HTTP jobs with that host, as an instance of no executor.
	Host(name string) *Instance
}

// Executor is an executor as one node sees it at one moment.
type Executor struct {
	ID int64
	// MaxRunning limits its open attempts on all nodes, unless it is zero.
	MaxRunning int64
	// Crowded says that the node has left jobs waiting for room on it.
	Crowded bool
	// Instances are in routing order.
	Instances []*Instance
}

// Instance is an instance as one node sees it at one moment.
type Instance struct {
	ID      int64
	Address string
	Via     Via
	Offer   *work.Offer
	// Ring returns the [RingPoints] of its address.
	Ring func() []uint32

	// Available says that the node may assign attempts to it.
	Available bool
	// Present also holds for one that has been out of reach only briefly, as in a node's restart.
	Present bool
	// Stopping says that it is about to leave, and Gone that it has.
	Stopping, Gone bool
	// Load is the number of attempts that it has, and Room the number that it can take besides.
	Load, Room int

	// NodeID is the node that it is attached to, and Remote says that this is another.
	NodeID int64
	Remote bool
	// ReachedBy are the nodes that may reach it, if this one cannot.
	ReachedBy []int64

	// StateByHandler says that it mixes up the attempts of jobs that share a handler. MaybeStateByHandler says that nobody knows.
	StateByHandler, MaybeStateByHandler bool
}

// AddressIdentity is the same for the spellings of an address that mean one instance.
func AddressIdentity(address string) string {
	return strings.TrimRight(strings.TrimSpace(address), "/")
}

func (b *batch) room(i *Instance) int { return max(0, i.Room-b.assigned[i]) }

func (b *batch) hasRoom(x *Executor) bool {
	return slices.ContainsFunc(x.Instances, func(i *Instance) bool { return i.Available && b.room(i) > 0 })
}

// instancesOf returns all instances of a job's executor.
func (b *batch) instancesOf(p *Plan) []*Instance {
	x := b.Fleet.Executor(p.ExecutorID)
	if x == nil {
		return nil
	}
	return x.Instances
}

// countInstances returns how many instances are available and suit the job, or enough if there are that many.
func (b *batch) countInstances(p *Plan, enough int64) (n int64) {
	for _, i := range b.instancesOf(p) {
		if n < enough && i.Available && p.suits(i) {
			n++
		}
	}
	return n
}

func (b *batch) lacksInstanceFor(p *Plan) bool {
	return p.needsInstance() && b.countInstances(p, 1) == 0
}

// suits reports whether an instance can run the job.
func (p *Plan) suits(i *Instance) bool {
	for label, wanted := range p.Labels {
		value, has := i.Offer.Labels[label]
		if !has || value != wanted {
			return false
		}
	}
	switch {
	case !i.Via.Attaches():
		return true
	case p.Script != nil:
		return slices.Contains(i.Offer.Languages, p.Script.Language)
	}
	return i.offers(p.handlerOn(i))
}

// handlerOn returns the name by which an instance knows the job's handler. The instance may be nil.
func (p *Plan) handlerOn(i *Instance) string {
	if len(p.FormerHandlers) == 0 || p.Handler == "" || i == nil || i.offers(p.Handler) {
		return p.Handler
	}
	n := slices.IndexFunc(p.FormerHandlers, i.offers)
	if n < 0 {
		return p.Handler
	}
	return p.FormerHandlers[n]
}

func (i *Instance) offers(handler string) bool {
	_, has := slices.BinarySearch(i.Offer.Handlers, handler)
	return has
}
