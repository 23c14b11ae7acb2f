package worker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// proposal is a declaration made after the start. Proposals are offered one at
// a time, so that a refusal is known to be about that one.
type proposal struct {
	job.Declaration
	outcome chan error
}

func (s *session) propose(p proposal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proposals = append(s.proposals, p)
	if s.reattach != nil {
		s.reattach()
	}
}

// declarations returns all that have not been refused.
func (s *session) declarations() []job.Declaration {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.declared)
	for _, p := range s.proposals {
		all = append(all, p.Declaration)
	}
	return all
}

// attachLoop keeps the instance attached until the session ends.
func (s *session) attachLoop() {
	pause := newBackoff()
	for starting := true; s.ctx.Err() == nil; {
		offer, proposed := s.nextOffer(starting)
		began, accepted := time.Now(), false
		ctx, cancel := context.WithCancel(s.ctx)
		err := s.attach(ctx, offer, func() {
			accepted = true
			s.accept(proposed, cancel)
			if starting {
				starting = false
				s.started <- nil
			}
		})
		replaced := ctx.Err() != nil
		cancel()

		switch {
		case replaced:
			continue
		case accepted:
			// A link that breaks is no outage unless it cannot be made again.
			if time.Since(began) > maxBackoff {
				pause.Reset()
			}
		case IsRefusal(err) && starting:
			s.asked.Store(false)
			s.started <- err
			return
		case IsRefusal(err) && proposed:
			s.reject(err)
			continue
		default:
			s.note(attaching, cmp.Or(err, job.ErrUnavailable))
		}
		_ = wait.Sleep(s.ctx, pause.NextBackOff()) // the loop sees the end of the session
	}
}

// attach holds one attachment, and calls accepted when the offer stands.
func (s *session) attach(ctx context.Context, offer work.Offer, accepted func()) error {
	if len(offer.Handlers)+len(offer.Languages)+len(offer.Jobs) == 0 {
		accepted()
		<-ctx.Done()
		return nil
	}
	s.asked.Store(true)
	first := true
	return s.link.Attach(ctx, offer, s.pool.held(), func(orders work.Orders) error {
		if first {
			first = false
			s.joined.Store(true)
			s.note(attaching, nil)
			accepted()
		}
		s.pool.take(orders)
		return nil
	})
}

// nextOffer includes the oldest proposal, once the first offer has been accepted.
func (s *session) nextOffer(starting bool) (offer work.Offer, proposed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reattach = nil
	declared := s.declared
	proposed = !starting && len(s.proposals) > 0
	if proposed {
		declared = append(slices.Clip(declared), s.proposals[0].Declaration)
	}

	offer = work.Offer{Identity: s.who, Address: s.cfg.Address, Labels: s.cfg.Labels, Capacity: s.cfg.Capacity}
	for _, d := range declared {
		offer.Handlers = append(offer.Handlers, d.Definition.Handler)
		if !d.HandlerOnly {
			offer.Jobs = append(offer.Jobs, d.Definition)
		}
	}
	offer.Languages = s.cfg.Languages
	if s.cfg.DeclareOnly {
		offer.Handlers, offer.Languages = nil, nil
	}
	return offer, proposed
}

// accept records that the offer stands, and keeps reattach for the next proposal.
func (s *session) accept(proposed bool, reattach context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if proposed {
		s.declared = append(s.declared, s.proposals[0].Declaration)
		s.proposals[0].outcome <- nil
		s.proposals = s.proposals[1:]
	}
	s.reattach = reattach
	if len(s.proposals) > 0 {
		reattach()
	}
}

// reject undoes the oldest proposal.
func (s *session) reject(err error) {
	s.mu.Lock()
	p := s.proposals[0]
	s.proposals = s.proposals[1:]
	s.mu.Unlock()

	s.handlers.Delete(p.Definition.Handler)
	// Nobody may be looking at Handle's result.
	s.cfg.Log.WithError(err).WithField("handler", p.Definition.Handler).Error("the scheduler refused a handler")
	p.outcome <- err
}
