package service

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/job"
)

// Caller is who asks. The zero Caller is a stranger.
type Caller struct {
	User job.User
	// Address is the IP address that the request came from.
	Address string
	// unlimited callers have every permission, whatever the authorizer says.
	unlimited bool
	inBrowser bool
	// own decides for a caller who has no roles, but an executor's token.
	own job.Authorizer
	// unnoted says that the user's tokens have yet to get the user's groups.
	unnoted *atomic.Bool
	// trace is that of the request.
	trace job.Trace
}

func (c Caller) name() string { return cmp.Or(c.User.Name, c.User.ID) }

func system(id string) Caller {
	return Caller{User: job.User{Kind: job.KindSystem, ID: id}, unlimited: true}
}

// Host is the program that embeds the scheduler.
func Host() Caller { return system("host") }

// call is one caller's use of the service. Every use case of the API is a
// method of it, and asks need, or within for a list, before it shows or changes anything.
type call struct {
	*Service
	Caller
	policy *policy
	// answers is what the host's own authorizer has said, and unasked, inside a batch, what it has yet to be asked.
	answers map[question]bool
	unasked map[question]job.User
}

// ErrStranger is the answer to the zero Caller.
func ErrStranger() error {
	return job.Errorf(job.ErrUnauthenticated, "sign in, or send a token as Authorization: Bearer TOKEN")
}

// do is the one way from a caller to a use case.
func (a api) do(ctx context.Context, useCase func(*call) error) error {
	if a.caller.User.ID == "" {
		return ErrStranger()
	}
	return a.s.serve(ctx, func() error {
		err := a.noteGroupsOnce(ctx)
		if err != nil {
			return err
		}
		p, err := a.s.currentPolicy(ctx)
		if err != nil {
			return err
		}
		return useCase(&call{Service: a.s, Caller: a.caller, policy: p, answers: map[question]bool{}})
	})
}

// noteGroupsOnce leaves later calls out, as the user may have been seen with other groups meanwhile.
func (a api) noteGroupsOnce(ctx context.Context) error {
	unnoted := a.caller.unnoted
	if unnoted == nil || !unnoted.Load() {
		return nil
	}
	err := a.s.noteGroups(ctx, a.caller.User)
	unnoted.Store(err != nil)
	return err
}

// justSeen marks a caller whose groups are the present ones, which those of a login need not be.
func (c Caller) justSeen() Caller {
	c.unnoted = new(atomic.Bool)
	c.unnoted.Store(true)
	return c
}

// get is do for a use case with a result, which a failure leaves zero.
func get[T any](ctx context.Context, a api, useCase func(*call) (T, error)) (result T, err error) {
	err = a.do(ctx, func(c *call) error {
		value, err := useCase(c)
		if err == nil {
			result = value
		}
		return err
	})
	return result, err
}

// show is get for a use case that changes nothing, and whose result may be large.
func show[T any](ctx context.Context, a api, useCase func(*call) (T, error)) (T, error) {
	return budget.Reply(ctx, func() (T, error) { return get(ctx, a, useCase) })
}

// showPage is show for one page of a list.
func showPage[T any](ctx context.Context, a api, useCase func(*call) (page[T], error)) (items []T, next string, err error) {
	p, err := show(ctx, a, useCase)
	return p.items, p.next, err
}

// onItsOwn returns a call for what Belfry does by itself, or for code that declares jobs. It has no policy.
func (s *Service) onItsOwn(id, name string) *call {
	c := &call{Service: s, Caller: system(id)}
	c.User.Name = name
	return c
}
