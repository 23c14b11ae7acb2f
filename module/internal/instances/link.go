package instances

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// keepGone is how long an instance that has left is remembered, for attempts that were assigned to it as it left.
const keepGone = time.Minute

// link is work.Link for the instances that hold one token, or for the host's own.
type link struct {
	s    *Service
	kind job.InstanceKind
	// TokenHash is empty in process.
	tokenHash string
	// remaining is set if the token has ended. The instance may still report on those.
	remaining openAttempts
}

// InProcess returns the link of the host's own handlers.
func (s *Service) InProcess() work.Link { return link{s: s, kind: job.InstanceInProcess} }

// Link returns the link of the Go executors that hold a token.
func (s *Service) Link(ctx context.Context, token string) (work.Link, error) {
	l := link{s: s, kind: job.InstanceGo, tokenHash: s.TokenHash(token)}
	err := s.Serve(ctx, func() error {
		if token == "" { // only XXL-JOB instances may have been allowed to go without
			return errUnknownToken()
		}
		executors, remaining, err := s.lookUpToken(ctx, token)
		if len(executors)+len(remaining) == 0 {
			return cmp.Or(err, errUnknownToken())
		}
		l.remaining = remaining
		return err
	})
	return l, err
}

func (l link) mayActFor(x *engine.Executor) bool {
	hasOpen := slices.ContainsFunc(l.remaining, func(o rules.OpenAttempt) bool { return o.ExecutorID == x.ID })
	return l.kind == job.InstanceInProcess || x.Accepts(l.tokenHash) || hasOpen
}

// executor returns the executor that an instance names, if it may speak for it.
func (l link) executor(ctx context.Context, name string) (*engine.Executor, error) {
	key := canonical.Key(name)
	x, err := service.FindInFleet(ctx, l.s.Base, func(f *engine.Fleet) *engine.Executor {
		if x := f.Named(key); x != nil && l.mayActFor(x) {
			return x
		}
		return nil
	})
	switch {
	case err != nil || x != nil:
		return x, err
	case l.kind == job.InstanceInProcess:
		return nil, catalog.ErrNoExecutor(name)
	}
	return nil, catalog.ErrWrongToken(name)
}

func (l link) Attach(ctx context.Context, offer work.Offer, held []int64, receive func(work.Orders) error) error {
	l.s.attachments.add(offer.Identity, 1)
	var instance *engine.Instance
	defer func() {
		l.s.attachments.add(offer.Identity, -1)
		if instance != nil && l.kind == job.InstanceGo {
			l.detach(ctx, offer.Identity)
		}
	}()
	err := l.s.Serve(ctx, func() (err error) {
		if l.remaining != nil {
			instance, err = l.rejoin(ctx, offer.Identity)
		} else {
			instance, err = catalog.Join(ctx, l.s.access, l.kind, l.tokenHash, offer)
		}
		return err
	})
	if err != nil {
		return err
	}
	return job.Errorf(job.ErrUnavailable, "the link has ended: %v", l.s.Engine.Attach(ctx, instance, held, receive))
}

// attachments counts the calls of Attach in progress on this node. There are two while an instance replaces its connection.
type attachments struct {
	mu   sync.Mutex
	open map[work.Identity]int
}

func (a *attachments) add(who work.Identity, n int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open[who] += n
	if a.open[who] == 0 {
		delete(a.open, who)
	}
	return a.open[who]
}

// detach keeps other nodes from assigning to an instance that this one can no longer reach. If it fails, expiry will.
func (l link) detach(ctx context.Context, who work.Identity) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = l.change(ctx, who, func(i *store.Instance) {
		if i.NodeID == l.s.Engine.Lease() && l.s.attachments.add(who, 0) == 0 {
			i.NodeID = 0
		}
	})
}

// change alters an instance's row, if it has one.
func (l link) change(ctx context.Context, who work.Identity, alter func(*store.Instance)) error {
	return l.s.Serve(ctx, func() error {
		x, err := l.executor(ctx, who.Executor)
		if err = cmp.Or(err, check.Word("key", who.Key, job.MaxNameBytes)); err != nil {
			return err
		}
		return l.s.changeFleet(ctx, func(db *store.Conn) error {
			i, err := db.Instance(x.ID, who.Key)
			if err != nil || i.Kind != l.kind || l.remaining != nil && i.TokenHash != l.tokenHash {
				return err
			}
			now := i
			alter(&now)
			return db.SaveInstance(i, &now)
		})
	})
}

func (l link) Drain(ctx context.Context, who work.Identity) error {
	return l.change(ctx, who, func(i *store.Instance) { i.Stopping = true })
}

func (l link) Leave(ctx context.Context, who work.Identity) error {
	return l.change(ctx, who, func(i *store.Instance) {
		i.Gone, i.NodeID, i.Declared, i.ExpiresAt = true, 0, "", l.s.Engine.Now()+keepGone.Milliseconds()
	})
}

func (l link) Beat(ctx context.Context, who work.Identity) error {
	if l.kind == job.InstanceInProcess {
		return nil // it lives by its node's lease
	}
	return l.s.Serve(ctx, func() error {
		x, err := l.executor(ctx, who.Executor)
		if err != nil {
			return err
		}
		i, err := service.FindInFleet(ctx, l.s.Base, func(f *engine.Fleet) *engine.Instance { return f.Executor(x.ID).Instance(who.Key) })
		alive := i != nil && i.Kind == l.kind
		if alive {
			alive, err = l.s.Engine.Beat(ctx, i)
		}
		if !alive {
			return cmp.Or(err, job.Errorf(job.ErrNotFound, "the instance was given up for dead, and must attach again"))
		}
		return err
	})
}

func (l link) Report(ctx context.Context, who work.Identity, r work.Report) error {
	return l.s.Serve(ctx, func() error {
		x, err := l.executor(ctx, who.Executor)
		if err != nil {
			return err
		}
		for _, result := range r.Results {
			if !slices.Contains([]job.State{job.Succeeded, job.Failed, job.TimedOut, job.Cancelled, job.Interrupted, job.Lost}, result.State) {
				return job.Invalid("results", "%.40q is not how an attempt can end", result.State)
			}
		}
		if l.remaining != nil {
			r = l.remaining.narrow(r)
		}
		// Logs go first, so that a run that has ended has all of its log.
		if err := l.s.Logs.Append(ctx, x.ID, r.Logs); err != nil {
			return err
		}
		from := engine.Witness{Via: rules.ViaStream, ExecutorIDs: []int64{x.ID}}
		if _, err := l.s.Engine.Settle(ctx, from, r.Results); err != nil {
			return err
		}
		return l.s.Engine.Progress(ctx, from, r.Updates)
	})
}

// rejoin attaches an instance whose token has ended to this node, so that it can still be told to stop. It declares nothing.
func (l link) rejoin(ctx context.Context, who work.Identity) (*engine.Instance, error) {
	instance := l.s.Engine.Fleet().Named(canonical.Key(who.Executor)).Instance(who.Key)
	if instance == nil || instance.Kind != l.kind || instance.TokenHash != l.tokenHash {
		return nil, errUnknownToken()
	}
	return instance, l.change(ctx, who, func(i *store.Instance) { i.NodeID = l.s.Engine.Lease() })
}
