package access

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// xxlLoginLifetime is that of an API token, since the programs that sign in there never do so again.
	xxlLoginLifetime = time.Duration(defaultLifetime)
	// XXLHashPrefix begins the hash of an account that has not signed in since its import.
	XXLHashPrefix = "xxl-job$"
	// JobAPIPrefix begins the id of the system user that calls XXL-JOB's job API with an executor's token.
	JobAPIPrefix = "executor/"
)

// XXLHashes returns a password's hashes up to XXL-JOB 3.1, and from 3.2 on.
func XXLHashes(password string) []string {
	return []string{fmt.Sprintf("%x", md5.Sum([]byte(password))), fmt.Sprintf("%x", sha256.Sum256([]byte(password)))}
}

// WrapXXLHash makes one of those, which have no salt, useless without the secret key.
func (s *Service) WrapXXLHash(hash string) string {
	return XXLHashPrefix + s.Engine.Box.Sign("imported password", hash)
}

func (s *Service) isImportedPassword(account store.Account, password string) bool {
	return s.Engine.Box != nil && slices.ContainsFunc(XXLHashes(password), func(hash string) bool { return SameSecret(s.WrapXXLHash(hash), account.PasswordHash) })
}

// SignInXXL starts a login that holds only at XXL-JOB's admin endpoints. An API token will do as the password, and is its own login.
func (s *Service) SignInXXL(ctx context.Context, name, password, address string) (Login, error) {
	if strings.HasPrefix(password, tokenPrefix) {
		_, err := s.xxlUser(ctx, password)
		if err == nil {
			return Login{Secret: password, Lifetime: xxlLoginLifetime}, nil
		}
	}
	return s.SignIn(ctx, XXLAdmin, name, password, address)
}

// IdentifyXXL goes by a request's bearer token, or else by the secret of such a login. Whatever else a browser may send along does not count.
func (s *Service) IdentifyXXL(r *http.Request, secret string) (Caller, error) {
	c, err := s.IdentifyMachine(r)
	if err == nil && c.User.ID == "" && secret != "" {
		c.service, c.Address = s, s.AddressOf(r)
		c.User, err = s.xxlUser(r.Context(), secret)
	}
	if err == nil && c.User.ID == "" {
		err = job.Errorf(job.ErrUnauthenticated, "not logged in: call /login or /auth/doLogin, or send a token as Authorization: Bearer TOKEN")
	}
	return c, err
}

// xxlUser takes an API token, or the secret of a login at XXL-JOB's admin endpoints.
func (s *Service) xxlUser(ctx context.Context, secret string) (user job.User, err error) {
	err = s.Serve(ctx, func() (err error) {
		if strings.HasPrefix(secret, tokenPrefix) {
			user, err = s.tokenUser(ctx, secret)
		} else {
			user, err = s.loginUser(ctx, XXLAdmin, secret)
		}
		return err
	})
	return user, err
}

// AsExecutor returns a caller who may manage only the jobs of an executor whose token a request has shown.
func (s *Service) AsExecutor(r *http.Request, x store.Executor) Caller {
	user := job.User{Kind: job.KindSystem, ID: JobAPIPrefix + x.NameKey, Name: x.Name}
	return Caller{User: user, Address: s.AddressOf(r), service: s, authorizer: ownJobs(x.NameKey)}
}

// ownJobs lets an executor, of which it is the key, work on its jobs.
type ownJobs string

func (o ownJobs) Scopes(_ context.Context, _ job.User, p job.Permission) ([]job.Scope, error) {
	if slices.Contains([]job.Permission{job.MayRead, job.MayEdit, job.MayPause, job.MayTrigger}, p) {
		return []job.Scope{{Executor: string(o)}}, nil
	}
	return nil, nil
}

func (o ownJobs) Allows(ctx context.Context, user job.User, p job.Permission, scope job.Scope) (bool, error) {
	scopes, err := o.Scopes(ctx, user, p)
	return store.Within(scopes).Covers(scope), err
}
