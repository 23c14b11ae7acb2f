package engine

import (
	"testing"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func TestAnInstanceDoesNotInheritTheQueueOfAnotherWithItsID(t *testing.T) {
	e := New(Config{})
	executors := []store.Executor{{ID: 1, Spec: "{}"}}
	withOne := func(old *Fleet, identity string) *Fleet {
		return e.buildFleet(old, executors, []store.Instance{{ID: 2, ExecutorID: 1, Kind: job.InstanceInProcess, Identity: identity, Offer: "{}"}})
	}
	first := withOne(&Fleet{}, "before the rollback")
	queue := first.Instance(2).endpoint.Destination
	if withOne(first, "before the rollback").Instance(2).endpoint.Destination != queue {
		t.Error("the same instance has lost its queue")
	}
	if withOne(first, "after it").Instance(2).endpoint.Destination == queue {
		t.Error("another instance has got it")
	}
}
