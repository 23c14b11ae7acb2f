package engine

import (
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/transport"
)

// write has the rules decide, and stores their changes.
func (b *batch) write() error {
	if err := b.decideAndReserve(); err != nil {
		return err
	}
	if b.outOfIDs {
		return errOutOfIDs
	}
	b.noteStalls()
	b.output.Audit = append(b.audit, b.output.Audit...)
	b.output.Alerts = append(b.alerts, b.output.Alerts...)
	b.output.Messages = append(b.messages, b.output.Messages...)
	b.db.WriteWithCommit()
	if err := b.db.WriteOutput(b.output); err != nil {
		return err
	}
	b.engine.rowCache.remember(b.output.Jobs, b.Now()) // only now do the rows have the columns that the store sets
	return nil
}

// decideAndReserve has the rules decide again if another batch has taken room that they have counted on.
func (b *batch) decideAndReserve() error {
	for b.reserved == nil {
		if err := b.decide(); err != nil {
			return err
		}
		gotAll := b.reserve()
		if !gotAll {
			b.undecide()
		}
	}
	return nil
}

// reserve takes room for each assignment. Where it gets too little, it lowers the room that the rules see.
func (b *batch) reserve() (gotAll bool) {
	b.reserved = map[transport.Destination][]transport.Assignment{}
	gotAll = true
	for _, a := range b.output.Assignments {
		destination := b.view.destinations[a.Instance]
		if !destination.Reserve(a.Row.AttemptID) {
			a.Instance.Room = len(b.reserved[destination])
			gotAll = false
			continue
		}
		if b.reserved[destination] == nil {
			b.destinations = append(b.destinations, destination)
		}
		b.reserved[destination] = append(b.reserved[destination], b.engine.prepare(a))
	}
	return gotAll
}

// undecide drops what the rules have decided, and gives back the room reserved for it.
func (b *batch) undecide() {
	b.deliver(func(*transport.Assignment) bool { return false })
	b.reserved = nil
	b.destinations = nil
	b.output = nil
}

// noteStalls keeps what the node should know whether or not the batch commits.
func (b *batch) noteStalls() {
	for _, id := range b.output.Crowded {
		b.engine.wakeUps.crowd(id, true)
	}
	for _, j := range b.output.Jobs {
		if j.Now.Stall == rules.Unreadable {
			b.engine.metUnreadableAt.Store(b.Now())
			b.engine.note(stepKey{stepReadJob, j.Plan.Ref}, 0, j.Plan.Fault)
		}
	}
}
