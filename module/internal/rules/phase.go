package rules

import "slices"

// Phase is where a run, a shard or a step stands. Users see only its [job.State], which is coarser.
type Phase int64

// The numbers are stored, so a new phase goes last. The table below says what each means.
const (
	Done Phase = iota
	Queued
	Ready
	Deferred
	BackingOff
	Running
	Stopping
	Joining

	// unborn is the phase of a row that is being made.
	unborn Phase = -1
)

// trait is something that holds for every row in a phase.
type trait uint8

const (
	// admitted rows have passed the overlap rule.
	admitted trait = 1 << iota
	// active rows take one of their job's places.
	active
	// open rows have an attempt that may be at work.
	open
	// timed rows have a timer in DueAt. The others are served in its order.
	timed
	// unassigned rows wait for an attempt to start.
	unassigned
)

type transition struct {
	to   Phase
	when string
}

type phaseRule struct {
	name, meaning string
	traits        trait
	next          []transition
}

// phaseTable has every phase, and every way from one to another. A batch refuses any other.
// The sets below and the manual's diagram are made from it.
var phaseTable = map[Phase]phaseRule{
	unborn: {"[*]", "", 0, []transition{
		{Queued, "due, or triggered"},
		{Deferred, "triggered for later"},
		{Ready, "a shard"},
		{Joining, "a step"},
		{Done, "skipped or missed"},
	}},
	Deferred: {"Deferred", "Waits for its scheduled time.", timed | unassigned, []transition{
		{Queued, "its time has come"},
		{Done, "skipped, missed or cancelled"},
	}},
	Queued: {"Queued", "Waits for a place under the overlap rule.", admitted | unassigned, []transition{
		{Running, "assigned"},
		{Ready, "replaces a run on one instance"},
		{Joining, "split into shards or steps"},
		{Done, "dropped or cancelled"},
	}},
	Ready: {"Ready", "Has a place, and waits for an instance.", admitted | active | unassigned, []transition{
		{Running, "assigned"},
		{Done, "dropped or cancelled"},
	}},
	Running: {"Running", "Has an attempt on an instance.", admitted | active | open | timed, []transition{
		{Done, "last result"},
		{BackingOff, "retry later"},
		{Ready, "retry now, or not delivered"},
		{Stopping, "cancelled, timed out or lost"},
	}},
	Stopping: {"Stopping", "Its attempt has ended, but may still be at work.", admitted | active | open | timed, []transition{
		{Done, "stopped"},
		{BackingOff, "stopped, retry later"},
		{Ready, "stopped, retry now"},
	}},
	BackingOff: {"BackingOff", "Waits for its retry, or for a node that can read its job.", admitted | active | timed | unassigned, []transition{
		{Ready, "its wait is over"},
		{Done, "cancelled, or no retry"},
	}},
	Joining: {"Joining", "A run waits for its shards or steps. A step waits for earlier steps, or for its own run.", admitted | active | timed, []transition{
		{Done, "all have ended"},
	}},
	Done: {"Done", "Is history.", 0, []transition{
		{Queued, "rerun"},
		{Ready, "a shard is rerun"},
		{Joining, "a step is rerun"},
	}},
}

// Phases is a set of phases.
type Phases uint64

// The sets that rules and queries use.
var (
	LivePhases       = phasesWith(admitted | unassigned)
	AdmittedPhases   = phasesWith(admitted)
	ActivePhases     = phasesWith(active)
	OpenPhases       = phasesWith(open)
	TimedPhases      = phasesWith(timed)
	UnassignedPhases = phasesWith(unassigned)
	// WaitingPhases need only a place or an instance.
	WaitingPhases = AdmittedPhases &^ TimedPhases
)

// phasesWith returns those that have any of the traits.
func phasesWith(traits trait) (set Phases) {
	for phase, rule := range phaseTable {
		if rule.traits&traits != 0 {
			set |= phase.Only()
		}
	}
	return set
}

// Only returns the set of this one phase.
func (p Phase) Only() Phases { return 1 << p }

// In reports whether the set has the phase.
func (p Phase) In(set Phases) bool { return p != unborn && set&p.Only() != 0 }

// List returns the phases in the order of their numbers.
func (s Phases) List() (phases []Phase) {
	for p := Done; s>>p != 0; p++ {
		if p.In(s) {
			phases = append(phases, p)
		}
	}
	return phases
}

func (p Phase) String() string { return phaseTable[p].name }

func (p Phase) leadsTo(to Phase) bool {
	return p == to || slices.ContainsFunc(phaseTable[p].next, func(t transition) bool { return t.to == to })
}
