// Package access says who a caller is and what they may do, and manages roles, bindings, API
// tokens, accounts, logins and the audit trail. Every use case of the API runs inside a [Call].
package access

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/group"
	"github.com/belfryhq/belfry/module/internal/paging"
	"github.com/belfryhq/belfry/module/internal/password"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/job"
)

// Config says how callers are identified and authorized.
type Config struct {
	AdminToken     string
	Auth           []job.Authenticator
	LocalAccounts  bool
	LoginLifetime  time.Duration
	TrustedProxies []netip.Prefix
	// At most one of Access and Authorizer is set.
	Access     job.Access
	Authorizer job.Authorizer
}

// Service identifies callers, and keeps this node's copy of the policy.
type Service struct {
	*service.Base
	Config

	fixed         job.Policy
	policy        atomic.Pointer[policy]
	policyReloads *group.Queue[struct{}]
	hasher        password.Hasher
}

// New checks the roles and bindings that are built in or configured.
func New(base *service.Base, cfg Config) (*Service, error) {
	fixed, err := fixedPolicy(cfg.Access)
	if err != nil {
		return nil, err
	}
	s := &Service{Base: base, Config: cfg, fixed: fixed, hasher: password.NewHasher()}
	s.policy.Store(&policy{})
	s.policyReloads = group.New(10_000, func(ctx context.Context, _ []struct{}) error { return s.loadPolicy(ctx) })
	return s, nil
}

// Watch starts the background work that keeps the policy up to date.
func (s *Service) Watch() {
	s.Engine.Loop(s.policyReloads.Run)
	s.Engine.Every("read the roles", time.Second, nil, s.watchRoles)
}

// API is the part of job.API that manages access. The methods are documented there.
type API struct{ Caller Caller }

// Caller is who asks. The zero Caller is a stranger.
type Caller struct {
	User job.User
	// Address is the IP address that the request came from.
	Address string
	// Trace is that of the request.
	Trace job.Trace

	service *Service
	// unlimited callers have every permission, whatever the authorizer says.
	unlimited bool
	inBrowser bool
	// authorizer replaces the policy's, for a caller who has an executor's token and no roles.
	authorizer job.Authorizer
	// groupsUnsynced says that the user's tokens have yet to get the user's groups.
	groupsUnsynced *atomic.Bool
}

// DisplayName is how messages name the caller.
func (c Caller) DisplayName() string { return cmp.Or(c.User.Name, c.User.ID) }

// Unlimited reports whether the caller is the host, the admin token or the scheduler itself.
func (c Caller) Unlimited() bool { return c.unlimited }

// Cause is that of the runs which the caller asks for.
func (c Caller) Cause() job.Cause {
	if c.inBrowser {
		return job.CauseConsole
	}
	return job.CauseAPI
}

func (s *Service) system(id, name string) Caller {
	return Caller{User: job.User{Kind: job.KindSystem, ID: id, Name: name}, service: s, unlimited: true}
}

// HostID is the id of the system user that stands for the program that embeds the scheduler.
const HostID = "host"

// Host returns that user as a caller.
func (s *Service) Host() Caller { return s.system(HostID, "") }

// As returns a user whom the host names. One that no authenticator could have named is a stranger.
func (s *Service) As(user job.User) Caller {
	user, _ = s.authenticate(func() (job.User, error) { return user, nil }) // it logs the reason
	return Caller{User: user, service: s, inBrowser: true}.withFreshGroups()
}

// SystemCall returns a call with every permission, for the scheduler or the host's code. It needs no query, and has no policy.
func (s *Service) SystemCall(id, name string) *Call {
	return &Call{Service: s, Caller: s.system(id, name)}
}

// Call is one caller's use of the API. A use case calls Require, or RequireScopes for a list, before it shows or changes anything.
type Call struct {
	*Service
	Caller
	policy *policy
	// answers is what the host's own authorizer has said, and unasked, inside a batch, what it has yet to be asked.
	answers map[permissionCheck]bool
	unasked map[permissionCheck]job.User
}

// ErrStranger is the answer to the zero Caller.
func ErrStranger() error {
	return job.Errorf(job.ErrUnauthenticated, "sign in, or send a token as Authorization: Bearer TOKEN")
}

// Exec is the one way from a caller to a use case. It turns strangers away, loads the policy and translates failures.
func Exec(ctx context.Context, caller Caller, useCase func(*Call) error) error {
	if caller.User.ID == "" {
		return ErrStranger()
	}
	s := caller.service
	return s.Serve(ctx, func() error {
		if err := caller.syncGroupsOnce(ctx); err != nil {
			return err
		}
		p, err := s.currentPolicy(ctx)
		if err != nil {
			return err
		}
		return useCase(&Call{Service: s, Caller: caller, policy: p, answers: map[permissionCheck]bool{}})
	})
}

// Do is Exec for a use case with a result, which a failure leaves zero.
func Do[T any](ctx context.Context, caller Caller, useCase func(*Call) (T, error)) (result T, err error) {
	err = Exec(ctx, caller, func(c *Call) error {
		value, err := useCase(c)
		if err == nil {
			result = value
		}
		return err
	})
	return result, err
}

// Query is Do for a use case that changes nothing, and whose result may be large. It may run again after waiting for memory.
func Query[T any](ctx context.Context, caller Caller, useCase func(*Call) (T, error)) (T, error) {
	return budget.Reply(ctx, func() (T, error) { return Do(ctx, caller, useCase) })
}

// QueryPage is Query for one page of a list.
func QueryPage[T any](ctx context.Context, caller Caller, useCase func(*Call) (paging.Page[T], error)) (items []T, next string, err error) {
	p, err := Query(ctx, caller, useCase)
	return p.Items, p.Next, err
}

var errUnasked = errors.New("the authorizer has to be asked first")

// Transact is engine.Edit for a use case that asks for permissions as it goes. The
// host's own authorizer may be slow, or need the database, so it is never asked
// with locks held: the batch is rolled back, and run again with the answers.
func (c *Call) Transact(ctx context.Context, fn func(*engine.Batch) error) error {
	for {
		c.unasked = map[permissionCheck]job.User{}
		err := c.Engine.Edit(ctx, func(b *engine.Batch) error {
			err := fn(b)
			if len(c.unasked) == 0 {
				return err
			}
			return errUnasked
		})
		unasked := c.unasked
		c.unasked = nil
		if len(unasked) == 0 {
			return err
		}
		for q, user := range unasked {
			if _, err := c.UserAllowed(ctx, user, q.scope, q.permission); err != nil {
				return err
			}
		}
	}
}
