package sim

import (
	"fmt"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// maxBatchesAtOnce is more than any instant needs, so that a job which always wakes again is an error and no endless loop.
const maxBatchesAtOnce = 1000

// Settle reads the inbox and takes the jobs that are due, until nothing is left to do at this instant.
func (n *Node) Settle() error {
	for range maxBatchesAtOnce {
		if err := n.emptyInbox(); err != nil {
			return err
		}
		due, _ := split(n.Store.jobs[byWakeAt], n.Now)
		if len(due) == 0 || !n.Facts.Firing {
			return nil
		}
		if _, err := n.apply(idsOf(first(due, rules.JobsPerBatch)), rules.Advance{Claimed: true}); err != nil {
			return err
		}
	}
	return fmt.Errorf("jobs are still due after %d batches at one instant", maxBatchesAtOnce)
}

// RunUntil moves the time on, and settles at each instant at which a job wakes.
func (n *Node) RunUntil(end int64) error {
	for {
		if err := n.Settle(); err != nil {
			return err
		}
		if n.Now >= end {
			return nil
		}
		n.Now = end
		if n.Facts.Firing && len(n.Store.jobs[byWakeAt]) > 0 {
			n.Now = min(end, n.Store.jobs[byWakeAt][0].order)
		}
	}
}

// emptyInbox also reads the messages that reading others has posted. Those of a job with a fault stay.
func (n *Node) emptyInbox() error {
	for {
		var jobIDs []int64
		for _, e := range n.Store.jobs[withMessages] {
			j := reader{node: n}.ReadJob(e.id)
			if j == nil || j.Plan.Fault == nil {
				jobIDs = append(jobIDs, e.id)
			}
		}
		if len(jobIDs) == 0 {
			return nil
		}
		if err := n.receive(jobIDs, rules.Advance{}); err != nil {
			return err
		}
	}
}

func (n *Node) receive(jobIDs []int64, then rules.Advance) error {
	_, err := n.transact(then.Retry, func(b *batch) {
		b.lock(jobIDs...)
		var messages rules.Receive
		for _, id := range jobIDs {
			messages = append(messages, n.Store.takeMessages(id)...)
		}
		b.add(messages, then)
	})
	return err
}

// Revisit gives an executor's stalled jobs another turn, as a node does when the fleet has changed, and from time to time.
func (n *Node) Revisit(executorID int64) error {
	jobIDs := idsOf(n.Store.stalled[executorID])
	if len(jobIDs) == 0 || !n.Facts.Firing {
		return nil
	}
	_, err := n.apply(jobIDs, rules.Advance{})
	return err
}

// TryAgain does all that is waiting for a job that was set aside.
func (n *Node) TryAgain(jobID int64) error {
	return n.receive([]int64{jobID}, rules.Advance{Alone: true, Retry: true})
}
