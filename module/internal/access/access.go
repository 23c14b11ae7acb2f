// Package access says who a caller is and what they may do, and manages roles, bindings, API
// tokens, accounts, logins and the audit trail. Every use case of the API runs inside a [Call].
package access

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/module/internal/group"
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
