package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// goneFor is how long an instance that has left is remembered, for attempts that were assigned to it as it left.
const goneFor = time.Minute

// link is work.Link for the instances that hold one token, or for the host's own.
type link struct {
	s    *Service
	kind job.InstanceKind
	// tokenHash is empty in process.
	tokenHash string
	// owed is set if the token has ended.
	owed owed
}

// InProcess returns the link of the host's own handlers.
func (s *Service) InProcess() work.Link { return link{s: s, kind: job.InstanceInProcess} }

// Link returns the link of the Go executors that hold a token.
func (s *Service) Link(ctx context.Context, token string) (work.Link, error) {
	l := link{s: s, kind: job.InstanceGo, tokenHash: s.tokenHash(token)}
	err := s.serve(ctx, func() error {
		if token == "" { // only XXL-JOB instances may have been allowed to go without
			return errUnknownToken()
		}
		executors, err := s.tokenHolders(ctx, token)
		if err != nil || len(executors) > 0 {
			return err
		}
		l.owed, err = s.engine.Owed(ctx, l.tokenHash)
		if len(l.owed) == 0 {
			return cmp.Or(err, errUnknownToken())
		}
		return err
	})
	return l, err
}

// tokenHolders returns the executors that have a token. A fleet that has moved from XXL-JOB may share one.
func (s *Service) tokenHolders(ctx context.Context, token string) (executors []*engine.Executor, err error) {
	hash := s.tokenHash(token)
	if hash == "" || token == "" { // strangers cost no query
		return s.engine.Fleet().WithToken(hash), nil
	}
	_, err = find(ctx, s, func(f *engine.Fleet) bool {
		executors = f.WithToken(hash)
		return len(executors) > 0
	})
	return executors, err
}

func errNotItsToken(executor string) error {
	return job.Errorf(job.ErrDenied, "the token is not that of executor %.128q", executor)
}

func (l link) speaksFor(x *engine.Executor) bool {
	owes := slices.ContainsFunc(l.owed, func(o store.Open) bool { return o.ExecutorID == x.ID })
	return l.kind == job.InstanceInProcess || x.Accepts(l.tokenHash) || owes
}

// executor returns the executor that an instance names, if it may speak for it.
func (l link) executor(ctx context.Context, name string) (*engine.Executor, error) {
	key := store.Key(name)
	x, err := find(ctx, l.s, func(f *engine.Fleet) *engine.Executor {
		if x := f.Named(key); x != nil && l.speaksFor(x) {
			return x
		}
		return nil
	})
	switch {
	case err != nil || x != nil:
		return x, err
	case l.kind == job.InstanceInProcess:
		return nil, errNoExecutor(name)
	}
	return nil, errNotItsToken(name)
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
	err := l.s.serve(ctx, func() (err error) {
		if l.owed != nil {
			instance, err = l.rejoin(ctx, offer.Identity)
		} else {
			instance, err = l.join(ctx, offer)
		}
		return err
	})
	if err != nil {
		return err
	}
	return job.Errorf(job.ErrUnavailable, "the link has ended: %v", l.s.engine.Attach(ctx, instance, held, receive))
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
		if i.NodeID == l.s.engine.Lease() && l.s.attachments.add(who, 0) == 0 {
			i.NodeID = 0
		}
	})
}

// change alters an instance's row, if it has one.
func (l link) change(ctx context.Context, who work.Identity, alter func(*store.Instance)) error {
	return l.s.serve(ctx, func() error {
		x, err := l.executor(ctx, who.Executor)
		if err = cmp.Or(err, checkWord("key", who.Key, job.MaxNameBytes)); err != nil {
			return err
		}
		return l.s.changeFleet(ctx, func(db *store.Conn) error {
			i, err := db.Instance(x.ID, who.Key)
			if err != nil || i.Kind != l.kind || l.owed != nil && i.TokenHash != l.tokenHash {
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
		i.Gone, i.NodeID, i.Declared, i.ExpiresAt = true, 0, "", l.s.engine.Now()+goneFor.Milliseconds()
	})
}

func (l link) Beat(ctx context.Context, who work.Identity) error {
	if l.kind == job.InstanceInProcess {
		return nil // it lives by its node's lease
	}
	return l.s.serve(ctx, func() error {
		x, err := l.executor(ctx, who.Executor)
		if err != nil {
			return err
		}
		i, err := find(ctx, l.s, func(f *engine.Fleet) *engine.Instance { return f.Executor(x.ID).Instance(who.Key) })
		alive := i != nil && i.Kind == l.kind
		if alive {
			alive, err = l.s.engine.Beat(ctx, i.ID, engine.LinkTerm)
		}
		if !alive {
			return cmp.Or(err, job.Errorf(job.ErrNotFound, "the instance was given up for dead, and must attach again"))
		}
		return err
	})
}

func (l link) Report(ctx context.Context, who work.Identity, r work.Report) error {
	return l.s.serve(ctx, func() error {
		x, err := l.executor(ctx, who.Executor)
		if err != nil {
			return err
		}
		for _, result := range r.Results {
			if !slices.Contains([]job.State{job.Succeeded, job.Failed, job.TimedOut, job.Cancelled, job.Interrupted, job.Lost}, result.State) {
				return job.Invalid("results", "%.40q is not how an attempt can end", result.State)
			}
		}
		if l.owed != nil {
			r = l.owed.narrow(r)
		}
		// Logs go first, so that a run that has ended has all of its log.
		if err := l.s.logs.Append(ctx, x.ID, r.Logs); err != nil {
			return err
		}
		from := engine.Witness{Via: store.ViaLink, ExecutorIDs: []int64{x.ID}}
		if _, err := l.s.engine.Settle(ctx, from, r.Results); err != nil {
			return err
		}
		return l.s.engine.Progress(ctx, from, r.Updates)
	})
}
