package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	maxCapacity     = 100_000
	maxAddressBytes = 255
	// maxOfferBytes bounds what an instance announces and what it declares, each of which is one column.
	maxOfferBytes = 12 << 20
)

// Join stores an instance as attached to this node, and puts the jobs that it declares in force. tokenHash is empty in process.
func Join(ctx context.Context, s *access.Service, kind job.InstanceKind, tokenHash string, offer work.Offer) (*engine.Instance, error) {
	name := strings.TrimSpace(offer.Executor)
	jobs := offer.Jobs
	c := s.SystemCall("code", offer.Address)
	row, err := instanceRow(c, kind, tokenHash, &offer)
	if err != nil {
		return nil, err
	}
	row.NodeID = s.Engine.Lease()
	if row.NodeID == 0 {
		return nil, job.Errorf(job.ErrUnavailable, "the node is out of touch with its database")
	}
	var id int64
	err = TransactOn(ctx, c, name, func(e *Edit) error {
		if err := e.changeFleet(); err != nil {
			return err
		}
		x, err := e.admitInstance(name, kind, tokenHash)
		if err != nil {
			return err
		}
		was, err := e.Instance(x.ID, offer.Key)
		switch {
		case err != nil:
			return err
		case was.ID == 0:
			err = e.checkSameService(x, offer.Handlers, jobs)
		case was.Gone || was.Kind != kind:
			err = job.Errorf(job.ErrRefused, "the instance has left its executor")
		}
		if err != nil {
			return err
		}
		now := row
		now.ID, now.ExecutorID, now.Drained, now.Stopping, now.ExpiresAt = was.ID, x.ID, was.Drained, was.Stopping, rules.Never
		if kind == job.InstanceGo {
			now.ExpiresAt = s.Engine.Now() + rules.ViaStream.Term().Milliseconds()
		}
		if err := e.SaveInstance(was, &now); err != nil {
			return err
		}
		id = now.ID
		if was.ID != 0 && was.Declared == now.Declared {
			return nil
		}
		e.offer(x, kind, jobs)
		return e.declare(x)
	})
	if err != nil {
		return nil, err
	}
	instance, err := service.FindInFleet(ctx, s.Base, func(f *engine.Fleet) *engine.Instance { return f.Instance(id) })
	if instance == nil {
		return nil, cmp.Or(err, job.Errorf(job.ErrUnavailable, "the instance was removed as it joined"))
	}
	return instance, nil
}

// instanceRow checks an offer, and sorts its handlers.
func instanceRow(c *access.Call, kind job.InstanceKind, tokenHash string, offer *work.Offer) (row store.Instance, err error) {
	err = cmp.Or(
		check.Name("executor", strings.TrimSpace(offer.Executor)),
		check.Word("key", offer.Key, job.MaxNameBytes),
		check.Word("address", offer.Address, maxAddressBytes),
		check.Labels("labels", offer.Labels),
		check.InvalidIf(offer.Capacity < 1 || offer.Capacity > maxCapacity, "capacity", "it must be between 1 and %d", maxCapacity),
	)
	offer.Handlers = slices.Sorted(slices.Values(offer.Handlers))
	for _, handler := range offer.Handlers {
		err = cmp.Or(err, check.Word("handler", handler, job.MaxNameBytes))
	}
	// An executor's token is good for running its own handlers, not for having nodes call URLs or others run scripts.
	for _, d := range offer.Jobs {
		foreign := func(n reference) bool { return canonical.Key(n.ref.Executor) != canonical.Key(offer.Executor) }
		err = cmp.Or(err,
			check.InvalidIf(d.HTTP != nil || d.Script != nil || len(d.Steps) > 0, codePath(d), "code declares only jobs that run a handler; define this one in a file or through the API"),
			check.InvalidIf(kind != job.InstanceInProcess && slices.ContainsFunc(referencesOf(offer.Executor, d), foreign), codePath(d)+".then",
				"a Go executor can name only its own executor's jobs; define this one in a file or through the API"))
	}
	if err != nil {
		return row, err
	}
	drafts, err := newDrafts(c, offer.Jobs, func(i int) string { return codePath(offer.Jobs[i]) })
	declared := make([]job.Definition, len(drafts))
	for i, d := range drafts {
		declared[i] = d.Definition
	}
	offer.Jobs = nil
	row = store.Instance{Kind: kind, Identity: offer.Key, Address: offer.Address, TokenHash: tokenHash, Offer: service.JSON(offer), Declared: service.JSON(declared)}
	return row, cmp.Or(err, check.InvalidIf(len(row.Offer)+len(row.Declared) > maxOfferBytes, "",
		"the instance's handlers and jobs take over %d MiB; define some of the jobs in a file", maxOfferBytes>>20))
}

// admitInstance returns the executor that the instance names, if it may join. The host's own is made at its first start.
func (e *Edit) admitInstance(name string, kind job.InstanceKind, tokenHash string) (store.Executor, error) {
	x, err := e.Executor(canonical.Key(name))
	switch {
	case err != nil:
	case kind == job.InstanceGo && !x.Accepts(tokenHash):
		err = ErrWrongToken(name)
	case x.ID == 0:
		err = e.PutExecutor(&x, ExecutorDraft{settings: job.Executor{Name: name}, key: canonical.Key(name)}, job.SourceCode)
	case kind == job.InstanceInProcess && x.Source != job.SourceCode && x.TokenHash != "":
		err = check.Taken("Executor", "executor %q, %s, already has that name, and a token for its own instances; choose another name", x.Name, DescribeSource(x.Source))
	}
	return x, err
}

// checkSameService refuses a newcomer that has no handler in common with the
// live instances. Two versions of a service have some, or a renamed job; two services that took one name do not.
func (e *Edit) checkSameService(x store.Executor, handlers []string, jobs []job.Definition) error {
	if len(handlers) == 0 {
		return nil
	}
	instances, err := e.liveInstances(x.ID)
	var stranger string
	for _, i := range instances {
		var theirs work.Offer
		if err := json.Unmarshal([]byte(i.Offer), &theirs); err != nil {
			return err
		}
		for _, handler := range theirs.Handlers {
			if _, shared := slices.BinarySearch(handlers, handler); shared {
				return nil
			}
		}
		if err := json.Unmarshal([]byte(i.Declared), &theirs.Jobs); err != nil {
			return err
		}
		if sharesRename(jobs, theirs.Jobs) {
			return nil
		}
		if len(theirs.Handlers) > 0 && i.NodeID != 0 && !i.Stopping {
			stranger = fmt.Sprintf("its instance %s has handlers such as %q", i.Address, theirs.Handlers[0])
		}
	}
	if stranger != "" {
		return job.Errorf(job.ErrTaken, "executor %q seems to belong to another service: %s, and none in common with this one; "+
			"give each service its own executor name", x.Name, stranger)
	}
	return err
}

// declares reports whether an instance is of a kind, and in a state, to declare jobs.
func declares(i store.Instance) bool { return i.Kind != job.InstanceXXLJob && !i.Gone }

// liveInstances returns the instances that declare jobs, without those of dead nodes that nobody has removed yet.
func (e *Edit) liveInstances(executorID int64) ([]store.Instance, error) {
	instances, err := e.InstancesOf(executorID)
	if err != nil {
		return nil, err
	}
	nodes, err := e.Nodes()
	now := e.c.Engine.Now()
	return slices.DeleteFunc(instances, func(i store.Instance) bool {
		onLiveNode := slices.ContainsFunc(nodes, func(n store.Node) bool { return n.ID == i.NodeID && n.LeaseUntil >= now })
		return !declares(i) || i.ExpiresAt < now || i.Kind == job.InstanceInProcess && !onLiveNode && i.NodeID != e.c.Engine.Lease()
	}), err
}

// ErrWrongToken is the answer to an instance that names an executor whose token it lacks.
func ErrWrongToken(executor string) error {
	return job.Errorf(job.ErrDenied, "the token is not that of executor %.128q", executor)
}
