package access

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// Wrong passwords are counted for an account from one address, and for an
// account from all, and for an address whatever the account. The second limit
// is wider than the first, so that one stranger cannot lock an owner out.
const (
	triesWindow       = 15 * time.Minute
	triesPerAddress   = 5
	triesFromAnywhere = 50
	triesForAnyone    = 50
)

// Realm is where a login is valid. It is stored as the provider of a local account's login.
type Realm string

const (
	// Console is everywhere but at XXL-JOB's admin endpoints.
	Console Realm = ""
	// XXLAdmin is only there. No real provider can have the name.
	XXLAdmin Realm = "xxl-job admin"
)

// Login is what a browser keeps after signing in.
type Login struct {
	Secret   string
	Lifetime time.Duration
}

func accountUser(key, name string) job.User {
	return job.User{Kind: job.KindAccount, ID: key, Name: strings.TrimSpace(name)}
}

func errWrongPassword() error {
	return job.Errorf(job.ErrUnauthenticated, "the name or the password is wrong")
}

// checkPassword treats a name without an account like any other. A try is counted before it is judged, so tries in parallel gain nothing.
func (s *Service) checkPassword(ctx context.Context, name, password, address string) (account store.Account, err error) {
	key, badName := check.Key("name", name)
	if badName != nil || len(password) > maxPasswordBytes {
		return account, errWrongPassword()
	}
	if ip, err := netip.ParseAddr(address); err == nil && ip.Is6() {
		address = netip.PrefixFrom(ip, 64).Masked().String() // one machine has all of these
	}
	var counters []string
	err = s.Engine.Tx(ctx, func(db *store.Conn) (err error) {
		account, err = db.Account(key)
		if err != nil {
			return err
		}
		// A new password starts the account's counts again, which is how an admin unlocks it.
		whose, now := key+"/"+account.PasswordHash, s.Engine.Now()
		counters = []string{canonical.Digest("/" + address), canonical.Digest(whose + "/" + address), canonical.Digest(whose)}
		for i, limit := range []int64{triesForAnyone, triesPerAddress, triesFromAnywhere} {
			tries, err := db.CountTry(counters[i], now, now+triesWindow.Milliseconds())
			if err != nil || tries > limit {
				return cmp.Or(err, job.Errorf(job.ErrRefused, "there have been too many wrong passwords; try again in %d minutes", int(triesWindow.Minutes())))
			}
		}
		return nil
	})
	if errors.Is(err, job.ErrRefused) {
		s.LogFailure(fmt.Errorf("the latest was for account %q from %s", account.Name, address), "sign-ins are being refused after too many wrong passwords")
	}
	if err != nil {
		return account, err
	}
	// The slow hash is worked out for an imported password too, so that the time shows nothing.
	right, err := s.hasher.Matches(ctx, account.PasswordHash, password)
	if !right && !s.isImportedPassword(account, password) {
		return account, cmp.Or(err, errWrongPassword())
	}
	return account, s.Engine.Tx(ctx, func(db *store.Conn) error {
		for _, counter := range counters {
			if err := db.UncountTry(counter); err != nil {
				return err
			}
		}
		return nil
	})
}

// SignIn starts a login for a local account.
func (s *Service) SignIn(ctx context.Context, realm Realm, name, password, address string) (login Login, err error) {
	err = s.Serve(ctx, func() error {
		if err := s.requireAccounts(); err != nil {
			return err
		}
		account, err := s.checkPassword(ctx, name, password, address)
		if err == nil && strings.HasPrefix(account.PasswordHash, XXLHashPrefix) {
			account, err = s.rehash(ctx, account, password, address)
		}
		if err != nil {
			return err
		}
		return s.Engine.Edit(ctx, func(b *engine.Batch) error {
			now, err := b.LockAccount(account.NameKey)
			if err != nil || now.PasswordHash != account.PasswordHash {
				return cmp.Or(err, errWrongPassword())
			}
			login, err = s.addLogin(b, Caller{User: accountUser(account.NameKey, account.Name), Address: address}, string(realm), "")
			return err
		})
	})
	return login, err
}

// rehash gives an imported account a hash of ours. If another sign-in, or a new password, has come first, the password is checked against that.
func (s *Service) rehash(ctx context.Context, account store.Account, password, address string) (store.Account, error) {
	hash, err := s.hasher.Hash(ctx, password)
	if err != nil {
		return account, err
	}
	var now store.Account
	err = s.Engine.Tx(ctx, func(db *store.Conn) (err error) {
		now, err = db.LockAccount(account.NameKey)
		if err != nil || now.PasswordHash != account.PasswordHash {
			return err
		}
		now.PasswordHash = hash
		return db.SetPassword(account.NameKey, hash)
	})
	if err != nil || now.PasswordHash == hash {
		return now, err
	}
	return s.checkPassword(ctx, account.Name, password, address)
}

// SignInThrough starts a login for the user that finish gets from a provider.
func (s *Service) SignInThrough(ctx context.Context, provider, address string, finish func() (user job.User, hint string, err error)) (login Login, err error) {
	err = s.Serve(ctx, func() error {
		var hint string
		user, err := s.authenticate(func() (user job.User, err error) {
			user, hint, err = finish()
			return user, err
		})
		if err != nil || user.ID == "" {
			return cmp.Or(err, job.Errorf(job.ErrUnauthenticated, "the provider named no user"))
		}
		if err := s.syncMakerGroups(ctx, user); err != nil {
			return err
		}
		sealed, _ := s.Engine.Box.Seal(hint) // without a key there is no hint, and the provider may ask before it signs out
		return s.Engine.Edit(ctx, func(b *engine.Batch) error {
			// An earlier login must not make a token with groups that the user has left.
			err := b.SetProfile(user.Subject(), service.JSON(user))
			if err != nil {
				return err
			}
			login, err = s.addLogin(b, Caller{User: user, Address: address}, provider, sealed)
			return err
		})
	})
	return login, err
}

func (s *Service) addLogin(b *engine.Batch, c Caller, provider, sealedHint string) (Login, error) {
	login := Login{Secret: NewSecret(), Lifetime: s.LoginLifetime}
	if Realm(provider) == XXLAdmin {
		login.Lifetime = xxlLoginLifetime
	}
	b.Audit(c.AuditEntry("login.create", string(c.User.Subject()), job.Scope{}, "", ""))
	return login, store.Add(b.Conn, store.Login{
		Hash: canonical.Digest(login.Secret), Subject: c.User.Subject(), Profile: service.JSON(c.User), Provider: provider, Hint: sealedHint,
		Address: c.Address, CreatedAt: b.Now(), ExpiresAt: b.Now() + login.Lifetime.Milliseconds(),
	})
}

// findLogin returns the zero values unless secret is that of a login in the realm whose way of signing in is still on offer.
func (s *Service) findLogin(db *store.Conn, secret string, realm Realm) (row store.Login, user job.User, err error) {
	row, err = db.Login(canonical.Digest(secret), s.Engine.Now())
	offered := s.Provider(row.Provider) != nil || row.Provider == "" && s.LocalAccounts
	if realm == XXLAdmin {
		offered = Realm(row.Provider) == XXLAdmin && s.LocalAccounts
	}
	if err != nil || row.Subject == setUpLink || !offered {
		return store.Login{}, user, err
	}
	err = json.Unmarshal([]byte(row.Profile), &user)
	return row, user, err
}

// SignOut ends a login, and returns the provider that it came from, if any, with its hint. It leaves an API token valid.
func (s *Service) SignOut(ctx context.Context, realm Realm, secret, address string) (provider job.Provider, hint string, err error) {
	err = s.Serve(ctx, func() error {
		return s.Engine.Edit(ctx, func(b *engine.Batch) error {
			row, user, err := s.findLogin(b.Conn, secret, realm)
			if user.ID == "" {
				return err
			}
			provider = s.Provider(row.Provider)
			hint, _ = s.Engine.Box.Open(row.Hint) // it may have none
			b.Audit(Caller{User: user, Address: address}.AuditEntry("login.delete", string(row.Subject), job.Scope{}, "", ""))
			return b.DeleteLogin(row.Hash)
		})
	})
	return provider, hint, err
}

func (a API) ListLogins(ctx context.Context) ([]job.LoginInfo, error) {
	return Query(ctx, a.Caller, func(c *Call) (infos []job.LoginInfo, err error) {
		if err := c.Require(ctx, job.Scope{}, job.MayManageAccess); err != nil {
			return nil, err
		}
		rows, err := store.Get(ctx, c.Engine.Store, func(db *store.Conn) ([]store.Login, error) { return db.Logins(c.Engine.Now(), 1000) })
		for _, row := range rows {
			info := job.LoginInfo{Address: row.Address, CreatedAt: service.Time(row.CreatedAt), ExpiresAt: service.Time(row.ExpiresAt)}
			err = cmp.Or(err, json.Unmarshal([]byte(row.Profile), &info.User))
			infos = append(infos, info)
		}
		return infos, err
	})
}

func (a API) RevokeLogins(ctx context.Context, subject job.Subject) (int, error) {
	return Do(ctx, a.Caller, func(c *Call) (count int, err error) {
		subject, err = normalizeSubject(subject)
		if err == nil && subject != c.User.Subject() {
			err = c.Require(ctx, job.Scope{}, job.MayManageAccess)
		}
		if err != nil {
			return 0, err
		}
		if kind, _ := splitSubject(subject); kind == job.KindGroup || kind == job.KindToken {
			return 0, job.Invalid("subject", "only users and accounts have logins")
		}
		err = c.Engine.Edit(ctx, func(b *engine.Batch) error {
			n, err := b.DeleteLogins(subject, b.Now())
			count = int(n)
			if n > 0 {
				b.Audit(c.AuditEntry("login.delete", string(subject), job.Scope{}, "", ""))
			}
			return err
		})
		return count, err
	})
}
