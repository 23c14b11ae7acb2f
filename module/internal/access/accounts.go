package access

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	minPasswordLength = 12
	maxPasswordBytes  = 1024
)

func (s *Service) requireAccounts() error {
	if !s.LocalAccounts {
		return job.Errorf(job.ErrRefused, "local accounts are switched off; set auth.local_accounts or Config.LocalAccounts")
	}
	return nil
}

// findAccount returns an error if there is none.
func findAccount(db *store.Conn, key string) (store.Account, error) {
	account, err := db.Account(key)
	if err == nil && account.NameKey == "" {
		err = job.Errorf(job.ErrNotFound, "there is no account %q", key)
	}
	return account, err
}

// hashPassword checks a new password first.
func (s *Service) hashPassword(ctx context.Context, name, password string) (string, error) {
	switch {
	case utf8.RuneCountInString(password) < minPasswordLength:
		return "", job.Invalid("password", "it needs at least %d characters", minPasswordLength)
	case canonical.Key(password) == canonical.Key(name):
		return "", job.Invalid("password", "it must not be the account's name")
	}
	if err := check.Text("password", password, maxPasswordBytes); err != nil {
		return "", err
	}
	return s.hasher.Hash(ctx, password)
}

func (a API) ListAccounts(ctx context.Context) ([]job.AccountInfo, error) {
	return Query(ctx, a.Caller, func(c *Call) (infos []job.AccountInfo, err error) {
		if err := c.Require(ctx, job.Scope{}, job.MayManageAccess); err != nil {
			return nil, err
		}
		rows, err := store.Get(ctx, c.Engine.Store, (*store.Conn).Accounts)
		for _, row := range rows {
			infos = append(infos, job.AccountInfo{Name: row.Name, CreatedAt: service.Time(row.CreatedAt)})
		}
		return infos, err
	})
}

// requireToControl is for whatever gives the caller an account's password, or ends the account.
func (c *Call) requireToControl(ctx context.Context, key string) error {
	return cmp.Or(c.Require(ctx, job.Scope{}, job.MayManageAccess), c.requireToGrant(ctx, c.policy.bySubject[job.KindAccount.Subject(key)]...))
}

func (a API) CreateAccount(ctx context.Context, name, password string) error {
	return Exec(ctx, a.Caller, func(c *Call) error {
		key, err := check.Key("name", name)
		if err = cmp.Or(c.requireToControl(ctx, key), c.requireAccounts(), err); err != nil {
			return err
		}
		hash, err := c.hashPassword(ctx, name, password)
		if err != nil {
			return err
		}
		return c.changeAccess(ctx, func(b *engine.Batch) error {
			if err := c.requireToControl(ctx, key); err != nil {
				return err
			}
			return c.AddAccount(b, name, hash)
		})
	})
}

// AddAccount stores an account whose name is free. It checks no permission.
func (c *Call) AddAccount(b *engine.Batch, name, hash string) error {
	row := store.Account{NameKey: canonical.Key(name), Name: strings.TrimSpace(name), PasswordHash: hash}
	row.CreatedAt = c.grantTime(b, string(job.KindAccount.Subject(row.NameKey)))
	holder, err := b.Account(row.NameKey)
	if err != nil || holder.NameKey != "" {
		return cmp.Or(err, check.Taken("name", "account %q already has that name", holder.Name))
	}
	// Once there is an account, no set-up link may work, even if all accounts are deleted later.
	if _, err := b.DeleteLogins(setUpLink, 0); err != nil {
		return err
	}
	b.Audit(c.AuditEntry("account.create", row.Name, job.Scope{}, "", ""))
	return store.Add(b.Conn, row)
}

func (a API) SetPassword(ctx context.Context, name, password, current string) error {
	return Exec(ctx, a.Caller, func(c *Call) error {
		key, err := check.Key("name", name)
		own := c.User.Subject() == job.KindAccount.Subject(key)
		allowed := func() error {
			if own {
				return nil
			}
			return c.requireToControl(ctx, key)
		}
		if err = cmp.Or(allowed(), c.requireAccounts(), err); err != nil {
			return err
		}
		if own {
			if _, err := c.checkPassword(ctx, name, current, c.Address); err != nil {
				return job.Within("current", err)
			}
		}
		hash, err := c.hashPassword(ctx, name, password)
		if err != nil {
			return err
		}
		return c.changeAccount(ctx, key, "account.set_password", allowed, func(b *engine.Batch) error { return b.SetPassword(key, hash) })
	})
}

func (a API) DeleteAccount(ctx context.Context, name string) error {
	return Exec(ctx, a.Caller, func(c *Call) error {
		key, err := check.Key("name", name)
		allowed := func() error { return c.requireToControl(ctx, key) }
		if err = cmp.Or(allowed(), err); err != nil {
			return err
		}
		return c.changeAccount(ctx, key, "account.delete", allowed, func(b *engine.Batch) error { return c.removeAccount(b, key) })
	})
}

func (c *Call) removeAccount(b *engine.Batch, key string) error {
	subject := job.KindAccount.Subject(key)
	if err := c.RemoveBindings(b, c.policy.bySubject[subject]...); err != nil {
		return err
	}
	if err := b.Revoke(string(subject), b.Now()); err != nil {
		return err
	}
	if err := b.DeleteAccount(key); err != nil {
		return err
	}
	return endLoginsAndTokens(b, key)
}

// endLoginsAndTokens ends the logins of an account that is gone, and suspends its tokens.
func endLoginsAndTokens(b *engine.Batch, key string) error {
	subject := job.KindAccount.Subject(key)
	if _, err := b.DeleteLogins(subject, 0); err != nil {
		return err
	}
	return b.MarkMakerRemoved(subject)
}

// changeAccount changes an account and ends its logins. The change locks its row first, so no sign-in can slip between the two.
func (c *Call) changeAccount(ctx context.Context, key, action string, allowed func() error, change func(*engine.Batch) error) error {
	return c.changeAccess(ctx, func(b *engine.Batch) error {
		account, err := findAccount(b.Conn, key)
		if err = cmp.Or(allowed(), err); err != nil {
			return err
		}
		if err := change(b); err != nil {
			return err
		}
		b.Audit(c.AuditEntry(action, account.Name, job.Scope{}, "", ""))
		_, err = b.DeleteLogins(job.KindAccount.Subject(key), 0)
		return err
	})
}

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
		return store.Add(db, store.Login{Hash: canonical.Digest(secret), Subject: setUpLink, CreatedAt: now, ExpiresAt: now + setUpLife.Milliseconds()})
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
	link, err := db.Login(canonical.Digest(secret), s.Engine.Now())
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
