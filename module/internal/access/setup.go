package access

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// setUpLink is the subject of the rows in the logins table that are set-up links.
	setUpLink job.Subject = ""
	setUpLife             = 24 * time.Hour
)

// OfferSetUp returns the secret of a new set-up link if local accounts are on and there is none yet.
func (s *Service) OfferSetUp(ctx context.Context) (secret string, err error) {
	if !s.LocalAccounts {
		return "", nil
	}
	err = s.Engine.Tx(ctx, func(db *store.Conn) error {
		secret = ""
		if err := db.Bump(store.Access, 0); err != nil { // so that no account is made meanwhile
			return err
		}
		accounts, err := db.Accounts()
		if err != nil || len(accounts) > 0 {
			return err
		}
		secret = NewSecret()
		now := s.Engine.Now()
		return store.Add(db, store.Login{Hash: store.Digest(secret), Subject: setUpLink, CreatedAt: now, ExpiresAt: now + setUpLife.Milliseconds()})
	})
	return secret, err
}

// CheckSetUp returns an error unless secret is that of a set-up link which still works.
func (s *Service) CheckSetUp(ctx context.Context, secret string) error {
	return s.Serve(ctx, func() error {
		return s.Read(ctx, func(db *store.Conn) error { return s.checkSetUp(db, secret) })
	})
}

func (s *Service) checkSetUp(db *store.Conn, secret string) error {
	link, err := db.Login(store.Digest(secret), s.Engine.Now())
	if err == nil && (link.Hash == "" || link.Subject != setUpLink || !s.LocalAccounts) {
		err = job.Errorf(job.ErrUnauthenticated, "this set-up link has been used or has expired; until there is an account, each start of the scheduler logs a new one")
	}
	return err
}

// SetUp makes the first account, an admin, and signs it in.
func (s *Service) SetUp(ctx context.Context, secret, name, password, address string) (login Login, err error) {
	key, badName := check.Key("name", name)
	if err := cmp.Or(s.CheckSetUp(ctx, secret), badName); err != nil {
		return login, err
	}
	c := &Call{Service: s, Caller: Caller{User: accountUser(key, name), Address: address}}
	err = s.Serve(ctx, func() error {
		hash, err := s.hashPassword(ctx, name, password)
		if err != nil {
			return err
		}
		return c.changeAccess(ctx, func(b *engine.Batch) error {
			if err := s.checkSetUp(b.Conn, secret); err != nil {
				return err
			}
			if err := c.AddAccount(b, name, hash); err != nil {
				return err
			}
			if err := c.AddBinding(b, job.Binding{Subject: c.User.Subject(), Role: s.AdminRole()}); err != nil {
				return err
			}
			login, err = s.addLogin(b, c.Caller, "", "")
			return err
		})
	})
	return login, err
}

// AdminRole returns the last fixed role that has every permission, which is the built-in one.
func (s *Service) AdminRole() string {
	for _, role := range slices.Backward(s.fixed.Roles) {
		if len(role.Permissions) == len(job.Permissions()) {
			return role.Name
		}
	}
	return ""
}
