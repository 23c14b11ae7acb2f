package service

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// xxlProvider marks a login at XXL-JOB's endpoints. No real provider can have the name.
	xxlProvider = "xxl-job admin"
	// xxlLoginLifetime is that of an API token, since the programs that sign in there never do so again.
	xxlLoginLifetime = time.Duration(defaultLifetime)
)

// XXLAdmin is the API as one caller may use it, with what xxl-job-admin's endpoints need
// beside it: they know executors and jobs by number, and describe jobs in their own words.
type XXLAdmin struct{ api }

// SignInXXL starts a login that holds only at those endpoints. An API token will do as the password, and is its own login.
func (s *Service) SignInXXL(ctx context.Context, name, password, address string) (Login, error) {
	if strings.HasPrefix(password, tokenPrefix) && s.serve(ctx, func() error { _, err := s.tokenUser(ctx, password); return err }) == nil {
		return Login{Secret: password, Lifetime: xxlLoginLifetime}, nil
	}
	return s.signIn(ctx, name, password, address, xxlProvider)
}

// SignOutXXL ends such a login. It leaves an API token valid.
func (s *Service) SignOutXXL(ctx context.Context, secret, address string) error {
	_, _, err := s.signOut(ctx, secret, address, true)
	return err
}

// XXLAdminFor goes by a request's bearer token, or else by the secret of such a login. Whatever else a browser may send along does not count.
func (s *Service) XXLAdminFor(r *http.Request, secret string) (XXLAdmin, error) {
	c, err := s.IdentifyMachine(r)
	if err == nil && c.User.ID == "" && secret != "" {
		c.Address = s.AddressOf(r)
		err = s.serve(r.Context(), func() (err error) {
			if strings.HasPrefix(secret, tokenPrefix) {
				c.User, err = s.tokenUser(r.Context(), secret)
				return err
			}
			return s.read(r.Context(), func(db *store.Conn) error {
				_, c.User, err = s.findLogin(db, secret, true)
				return err
			})
		})
	}
	if err == nil && c.User.ID == "" {
		err = job.Errorf(job.ErrUnauthenticated, "not logged in: call /login or /auth/doLogin, or send a token as Authorization: Bearer TOKEN")
	}
	return XXLAdmin{api{s, c}}, err
}

// XXLAdminOf is for an executor that manages its own jobs with its token. An empty token proves too little for that.
func (s *Service) XXLAdminOf(r *http.Request, appName, token string) (a XXLAdmin, err error) {
	err = s.serve(r.Context(), func() error {
		if token == "" {
			return errNotItsToken(appName)
		}
		x, err := link{s: s, kind: job.InstanceXXLJob, tokenHash: s.tokenHash(token)}.executor(r.Context(), appName)
		if err == nil {
			user := job.User{Kind: job.KindSystem, ID: jobAPIPrefix + x.NameKey, Name: x.Name}
			a = XXLAdmin{api{s, Caller{User: user, Address: s.AddressOf(r), own: ownJobs(x.NameKey)}}}
		}
		return err
	})
	return a, err
}

// ownJobs lets an executor, of which it is the key, work on its jobs.
type ownJobs string

func (o ownJobs) Scopes(_ context.Context, _ job.User, p job.Permission) ([]job.Scope, error) {
	if slices.Contains([]job.Permission{job.MayRead, job.MayEdit, job.MayPause, job.MayTrigger}, p) {
		return []job.Scope{executorScope(string(o))}, nil
	}
	return nil, nil
}

func (o ownJobs) Allows(ctx context.Context, user job.User, p job.Permission, scope job.Scope) (bool, error) {
	scopes, err := o.Scopes(ctx, user, p)
	return store.Within(scopes).Covers(scope), err
}

// Zone is the one in which the endpoints read and write times that have none.
func (a XXLAdmin) Zone() *time.Location { return a.s.engine.Zone }

// Job returns the names of the job with an id, to one who has a permission for it.
func (a XXLAdmin) Job(ctx context.Context, id int64, p job.Permission) (job.Ref, error) {
	return get(ctx, a.api, func(c *call) (job.Ref, error) { return c.jobNumbered(ctx, id, p) })
}

func (c *call) jobNumbered(ctx context.Context, id int64, p job.Permission) (job.Ref, error) {
	rows, err := store.Get(ctx, c.engine.Store, func(db *store.Conn) ([]*store.Job, error) { return db.JobNames([]int64{id}) })
	if err != nil || len(rows) == 0 || rows[0].Deleted {
		return job.Ref{}, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no job %d", id))
	}
	if allowed, err := c.may(ctx, job.Scope(refOf(rows[0])), p); !allowed {
		return job.Ref{}, cmp.Or(err, c.lacks(p, "job", id))
	}
	return refOf(rows[0]), nil
}

// XXLPage selects part of a list by position.
type XXLPage struct{ Offset, Size int }

func cutAt[T any](items []T, p XXLPage) []T {
	items = items[min(max(p.Offset, 0), len(items)):]
	return items[:min(max(p.Size, 0), len(items))]
}

// holdXXLPage makes room for the rows of a page. It refuses a large one, since a client that pages by position would skip what a short one left out.
func holdXXLPage(ctx context.Context, sizes []store.Size) error {
	const most, rowBytes = 16 << 20, 1 << 10
	var total int64
	for _, s := range sizes {
		total += s.Bytes + rowBytes
	}
	if total > most {
		return job.Invalid("", "the page would take over %d MiB; ask for fewer rows with length or pagesize", most>>20)
	}
	return budget.Hold(ctx, total)
}

// holds is the comparison of XXL-JOB's filters.
func holds(text, part string) bool { return strings.Contains(store.Key(text), store.Key(part)) }
