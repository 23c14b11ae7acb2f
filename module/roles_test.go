package module_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func second[T any](_ T, err error) error { return err }

func third[T, U any](_ T, _ U, err error) error { return err }

func TestWhatEachRoleMayDo(t *testing.T) {
	s := onSQLite(t)
	ctx, n := s.Context(), s.node(withRoles(), mayHaveScripts).start()
	n.apply(billingWith(plainJob("close")))
	run := n.trigger("billing/close")
	create := func(api job.API, d job.Definition) error {
		d.Name = fmt.Sprint(time.Now().UnixNano())
		return second(api.CreateJob(ctx, "billing", d))
	}
	apply := func(api job.API, x job.Executor) error {
		return second(api.Apply(ctx, job.Manifest{Executors: []job.Executor{x}}))
	}
	for _, c := range []struct {
		what  string
		roles []string
		do    func(job.API) error
	}{
		{"read a run", []string{"viewer", "operator", "editor"}, func(api job.API) error { return second(api.GetRun(ctx, run)) }},
		{"trigger", []string{"caller", "operator", "editor"}, func(api job.API) error { return second(api.Trigger(ctx, job.Trigger{Job: ref("Billing/CLOSE")})) }},
		{"pause", []string{"operator", "editor"}, func(api job.API) error { return api.PauseJob(ctx, ref("billing/close")) }},
		{"cancel", []string{"operator", "editor"}, func(api job.API) error { return second(api.CancelRun(ctx, run)) }},
		{"edit", []string{"editor"}, func(api job.API) error {
			return create(api, job.Definition{Handler: fmt.Sprint(time.Now().UnixNano())})
		}},
		{"apply the token that is stored", []string{"editor"}, func(api job.API) error { return apply(api, billingWith(plainJob("close"))) }},
		{"write an HTTP job", []string{"editor"}, func(api job.API) error {
			return create(api, job.Definition{HTTP: &job.HTTPRequest{URL: n.server.URL}})
		}},
		{"write a script", nil, func(api job.API) error {
			return create(api, job.Definition{Script: &job.Script{Language: job.Shell, Source: "true"}})
		}},
		{"share a handler", nil, func(api job.API) error { return create(api, job.Definition{Handler: "h", SharedHandler: true}) }},
		{"enter an address", nil, func(api job.API) error {
			return apply(api, job.Executor{Name: "billing", Addresses: []string{n.server.URL}})
		}},
		{"set a token", nil, func(api job.API) error {
			return apply(api, job.Executor{Name: "billing", Token: "new", Addresses: []string{n.server.URL}})
		}},
		{"bind", nil, func(api job.API) error { return api.Bind(ctx, grant("user:new", rbac.Viewer, "billing")) }},
		{"audit", nil, func(api job.API) error { return third(api.ListAudit(ctx, job.AuditQuery{})) }},
	} {
		for _, role := range []string{"viewer", "caller", "operator", "editor", "admin"} {
			s.ok(n.Bind(ctx, grant(job.KindGroup.Subject(role), role, "BILLING")))
			want := job.ErrDenied
			if role == "admin" || slices.Contains(c.roles, role) {
				want = nil
			}
			if err := c.do(n.user("someone", role)); !errors.Is(err, want) {
				s.Errorf("%s tries to %s: got %v, want %v", role, c.what, err, want)
			}
		}
		s.fails(c.do(n.user("admin")), job.ErrDenied) // a user who is only named like a role and a group
	}
}

func TestListsShowOnlyWhatTheCallerMaySee(t *testing.T) {
	onEachDB(t, func(s site) {
		ctx := s.Context()
		n := s.node(withRoles(
			grant("user:few", rbac.Viewer, "b"), grant("user:few", rbac.Viewer, "c/one"), grant("user:few", rbac.Caller, "c/two"),
			grant("user:many", rbac.Viewer, "a"), grant("user:many", rbac.Caller, "c"),
		)).start()
		var crowd []job.Definition // too many to be read one by one
		for i := range 250 {
			crowd = append(crowd, plainJob(fmt.Sprintf("job-%03d", i)))
		}
		two := []job.Definition{plainJob("one"), plainJob("two")}
		n.apply(job.Executor{Name: "a", Jobs: crowd}, job.Executor{Name: "b", Jobs: two}, job.Executor{Name: "c", Description: "private", Jobs: two})
		seenBy := map[string][]int64{}
		for range 3 {
			for name, user := range map[string]string{"a/job-007": "many", "b/one": "few", "b/two": "few", "c/one": "few", "c/two": ""} {
				seenBy[user] = append(seenBy[user], n.trigger(name))
			}
			for _, user := range []string{"few", "many"} {
				run, err := n.user(user).Trigger(ctx, job.Trigger{Job: ref("c/two")})
				s.ok(err)
				wantEqual(s, "the actor", run.Actor, job.KindUser.Subject(user))
				s.ok(second(n.user(user).ReadLog(ctx, job.LogQuery{RunID: run.ID})))
				s.fails(second(n.user(user).GetRun(ctx, seenBy[""][0])), job.ErrDenied)
				seenBy[user] = append(seenBy[user], run.ID)
			}
		}
		listsRuns := func(state job.State) {
			for _, user := range []string{"few", "many"} {
				var ids []int64
				for q := (job.RunQuery{State: state, Page: job.Page{Size: 2}}); len(ids) == 0 || q.Page.Token != ""; {
					runs, next, err := n.user(user).ListRuns(ctx, q)
					if q.Page.Token = next; err != nil || len(runs) != 2 {
						s.Fatalf("a page of %q for %s has %d runs: %v", state, user, len(runs), err)
					}
					ids = append(ids, runs[0].ID, runs[1].ID)
				}
				slices.Reverse(ids)
				wantEqual(s, "the runs of "+user, ids, seenBy[user])
			}
		}
		listsRuns("")
		listsRuns(job.Waiting)
		for _, id := range slices.Concat(seenBy[""], seenBy["few"], seenBy["many"]) {
			s.ok(second(n.CancelRun(ctx, id)))
		}
		listsRuns(job.Cancelled)

		var names []string
		for q := (job.Query{Page: job.Page{Size: 1}}); len(names) == 0 || q.Page.Token != ""; {
			jobs, next, err := n.user("few").ListJobs(ctx, q)
			s.ok(err)
			names, q.Page.Token = append(names, jobs[0].Executor+"/"+jobs[0].Definition.Name), next
		}
		wantEqual(s, "the jobs", names, []string{"b/one", "b/two", "c/one"})
		s.fails(third(n.user("few").ListJobs(ctx, job.Query{Executor: "a"})), job.ErrDenied)
		s.fails(third(n.user("few").ListJobs(ctx, job.Query{Executor: "none"})), job.ErrDenied)
		executors, err := n.user("few").ListExecutors(ctx)
		s.ok(err)
		wantEqual(s, "the executors", executors, []job.ExecutorInfo{{Executor: job.Executor{Name: "b"}}, {Executor: job.Executor{Name: "c"}}})
	})
}

func TestNobodyGrantsMoreThanTheyHold(t *testing.T) {
	s := onSQLite(t)
	ctx := s.Context()
	n := s.node(withAccounts, withRoles(grant("token:reserved", rbac.Admin, ""), grant("account:reserved", rbac.Admin, ""))).start()
	s.ok(n.SaveRole(ctx, job.Role{Name: "clerk", Permissions: []job.Permission{job.MayManageAccess, job.MayRead}}))
	s.ok(n.CreateAccount(ctx, "root", goodPassword))
	for _, b := range []job.Binding{grant("user:clerk", "clerk", ""), grant("user:local", rbac.Admin, "billing"), grant("account:root", rbac.Admin, "")} {
		s.ok(n.Bind(ctx, b))
	}
	n.newToken(n, "root", rbac.Admin, "")
	clerk, local := n.user("clerk"), n.user("local")
	before := s.stored()
	for what, err := range map[string]error{
		"a wider role":               clerk.Bind(ctx, grant("user:clerk", rbac.Operator, "billing")),
		"a wider scope":              local.Bind(ctx, grant("user:local", rbac.Viewer, "")),
		"a wider token":              third(clerk.CreateToken(ctx, job.TokenRequest{Name: "t", Role: rbac.Editor})),
		"a token with a bound name":  third(clerk.CreateToken(ctx, job.TokenRequest{Name: "Reserved", Role: rbac.Viewer})),
		"an account with such name":  clerk.CreateAccount(ctx, "RESERVED", goodPassword),
		"widening their own role":    clerk.SaveRole(ctx, job.Role{Name: "clerk", Permissions: job.Permissions()}),
		"an admin's password":        clerk.SetPassword(ctx, "root", goodPassword+"!", ""),
		"deleting an admin":          clerk.DeleteAccount(ctx, "root"),
		"unbinding an admin":         clerk.Unbind(ctx, grant("account:root", rbac.Admin, "")),
		"revoking an admin's token":  clerk.RevokeToken(ctx, "root"),
		"a role from a single scope": local.SaveRole(ctx, job.Role{Name: "r", Permissions: []job.Permission{job.MayRead}}),
	} {
		if !errors.Is(err, job.ErrDenied) {
			s.Errorf("%s: got %v", what, err)
		}
	}
	s.fails(local.Bind(ctx, job.Binding{Subject: "user:local", Role: rbac.Admin, Scope: job.Scope{Executor: " "}}), job.ErrInvalid)
	s.fails(local.Bind(ctx, job.Binding{Subject: "user:local", Role: rbac.Admin, Scope: job.Scope{Job: "close"}}), job.ErrInvalid)
	s.fails(n.Bind(ctx, grant("alice", rbac.Viewer, "")), job.ErrInvalid, "user:ID")
	s.fails(n.Bind(ctx, grant("token:typo", rbac.Viewer, "")), job.ErrNotFound)
	s.fails(n.Bind(ctx, grant("user:a", "typo", "")), job.ErrInvalid, "viewer")
	s.fails(n.SaveRole(ctx, job.Role{Name: "Viewer", Permissions: job.Permissions()}), job.ErrRefused)
	s.fails(n.DeleteRole(ctx, "clerk"), job.ErrRefused, "user:clerk")
	s.fails(n.Unbind(ctx, grant("token:reserved", rbac.Admin, "")), job.ErrRefused, "configuration")
	wantEqual(s, "the tables", s.stored(), before)
	s.ok(clerk.Bind(ctx, grant("user:new", rbac.Viewer, "billing/close")))
	s.ok(local.Bind(ctx, grant("user:new", rbac.Admin, "billing/close")))
}

func TestChangesOfAccessHoldOnEveryNode(t *testing.T) {
	onEachDB(t, func(s site) {
		ctx, a, b := s.Context(), s.node(withRoles()).start(), s.node(withRoles()).start()
		reads := func(api job.API, want error) {
			s.Helper()
			s.eventually(fmt.Sprint("reading gives ", want), func() bool { return errors.Is(third(api.ListJobs(ctx, job.Query{})), want) })
		}
		reads(b.user("alice"), job.ErrDenied)
		s.ok(a.SaveRole(ctx, job.Role{Name: "Reader", Permissions: []job.Permission{job.MayRead}}))
		s.ok(b.Bind(ctx, grant("user:alice", "reader", ""))) // at once, on the other node
		reads(a.user("alice"), nil)
		s.ok(b.SaveRole(ctx, job.Role{Name: "reader", Permissions: []job.Permission{job.MayPause}}))
		reads(a.user("alice"), job.ErrDenied)
		s.ok(a.Unbind(ctx, grant("user:alice", "READER", "")))
		s.ok(b.DeleteRole(ctx, "reader"))

		token := b.bearer(a.newToken(a, "CI", rbac.Viewer, ""))
		s.ok(third(token.ListJobs(ctx, job.Query{})))
		s.fails(third(a.CreateToken(ctx, job.TokenRequest{Name: "ci", Role: rbac.Viewer})), job.ErrTaken, "CI")
		s.ok(a.RevokeToken(ctx, "ci"))
		reads(token, job.ErrUnauthenticated)
		wantEqual(s, "bindings", s.rowCounter()("belfry_bindings"), 0)
	})
}

func TestATokenExpiresAndCannotRenewItself(t *testing.T) {
	s := onSQLite(t)
	s.setClock("2030-01-01T00:00:00Z")
	ctx, n := s.Context(), s.node(withRoles()).start()
	_, secret, err := n.CreateToken(ctx, job.TokenRequest{Name: "short", Role: rbac.Admin, Lifetime: job.Duration(time.Hour)})
	s.ok(err)
	short := n.bearer(secret)
	s.fails(third(short.CreateToken(ctx, job.TokenRequest{Name: "long", Role: rbac.Admin, Lifetime: job.Duration(2 * time.Hour)})), job.ErrDenied, "outlives")
	child := n.bearer(n.newToken(short, "child", rbac.Admin, ""))
	s.advance(time.Hour - time.Millisecond)
	s.ok(third(child.WhoAmI(ctx)))
	s.advance(time.Millisecond)
	s.fails(third(short.WhoAmI(ctx)), job.ErrUnauthenticated, "expired")
	s.fails(third(child.WhoAmI(ctx)), job.ErrUnauthenticated, "expired")
}

// ownRules lets everyone read the executor of their own name, and fails for "broken".
type ownRules struct{}

func (ownRules) Allows(_ context.Context, user job.User, p job.Permission, scope job.Scope) (bool, error) {
	if user.ID == "broken" {
		return true, errors.New("private cause")
	}
	return p == job.MayRead && scope.Executor == user.ID, nil
}

func (ownRules) Scopes(_ context.Context, user job.User, p job.Permission) (scopes []job.Scope, _ error) {
	if p == job.MayRead {
		scopes = append(scopes, job.Scope{Executor: user.ID})
	}
	return scopes, nil
}

func TestAHostsOwnAuthorizer(t *testing.T) {
	s := onSQLite(t)
	ctx, n := s.Context(), s.node(func(c *module.Config) { c.Authorizer = ownRules{} }).start()
	n.apply(job.Executor{Name: "Billing", Jobs: []job.Definition{plainJob("close")}}, job.Executor{Name: "other", Jobs: []job.Definition{plainJob("x")}})
	for _, api := range []job.API{n.user("billing"), n.bearer(n.newToken(n, "billing", "", ""))} {
		jobs, _, err := api.ListJobs(ctx, job.Query{})
		if err != nil || len(jobs) != 1 || jobs[0].Executor != "Billing" {
			s.Fatalf("got %+v, %v", jobs, err)
		}
		s.fails(api.PauseJob(ctx, ref("billing/close")), job.ErrDenied)
	}
	s.fails(n.user("broken").PauseJob(ctx, ref("billing/close")), job.ErrUnavailable, "authorizer failed")
	n.hasLogged("the authorizer failed")
	s.fails(n.Bind(ctx, grant("user:a", rbac.Viewer, "")), job.ErrRefused, "no roles")
}

func (n node) hasLogged(part string) {
	n.Helper()
	var logged string
	for _, entry := range n.logged.AllEntries() {
		logged += entry.Message + "\n"
	}
	n.wantText("the log", logged, part)
}

func TestAnAuthenticatorThatMisbehavesLetsNobodyIn(t *testing.T) {
	s := onSQLite(t)
	n := s.node(withRoles(grant("token:ci", rbac.Admin, "")), func(c *module.Config) {
		c.Auth = []job.Authenticator{job.AuthFunc(func(r *http.Request) (job.User, error) {
			switch kind := r.Header.Get("X-Kind"); kind {
			case "panic":
				panic("private cause")
			case "error":
				return job.User{ID: "ci"}, errors.New("private cause")
			default:
				return job.User{Kind: job.SubjectKind(kind), ID: "ci"}, nil
			}
		})}
	}).start()
	for _, kind := range []string{"panic", "error", "token", "system", "account", "group"} {
		status, reply := s.send(http.MethodPost, n.server.URL+"/belfry.v1.AccessService/WhoAmI", "{}", "X-Kind", kind)
		wantEqual(s, "the status for "+kind, status, http.StatusServiceUnavailable)
		s.wantText("the reply", reply, "the authenticator failed; the scheduler's log says how")
	}
	s.fails(third(n.As(job.User{Kind: job.KindToken, ID: "ci"}).WhoAmI(s.Context())), job.ErrUnauthenticated)
}

func TestBadAccessSettingsNameTheField(t *testing.T) {
	s := onSQLite(t)
	roles := func(cfg rbac.Config) func(*module.Config) { return func(c *module.Config) { c.Access = rbac.New(cfg) } }
	for field, change := range map[string]func(*module.Config){
		"Access.bindings[0].role":        roles(rbac.Config{Bindings: []job.Binding{grant("user:a", "amdin", "")}}),
		"Access.bindings[0].subject":     roles(rbac.Config{Bindings: []job.Binding{grant("alice", rbac.Admin, "")}}),
		"Access.roles[0].permissions[0]": roles(rbac.Config{Roles: []job.Role{{Name: "r", Permissions: []job.Permission{"fly"}}}}),
		"Auth":                           func(c *module.Config) { c.Auth = []job.Authenticator{awayProvider{}} },
		"LocalAccounts":                  withAccounts,
		"Authorizer":                     func(c *module.Config) { withRoles()(c); c.Authorizer = ownRules{} },
		"PublicURL":                      func(c *module.Config) { withRoles()(c); c.Auth = []job.Authenticator{awayProvider{}} },
	} {
		cfg := module.Config{DB: testdb.Open(s, s.url)}
		change(&cfg)
		s.wantFault(second(module.New(cfg)), job.ErrInvalid, field)
	}
}

func TestARevocationHoldsAfterTheDatabaseIsRestored(t *testing.T) {
	s := onSQLite(t)
	ctx, db, a, b := s.Context(), testdb.Open(s, s.url), s.node(withRoles()).start(), s.node(withRoles()).start()
	secret := a.newToken(a, "ci", rbac.Admin, "")
	var backedUp int64
	s.ok(db.Raw("SELECT value FROM belfry_counters WHERE name = 'access'").Scan(&backedUp).Error)
	for i := range 10 {
		s.ok(b.Bind(ctx, grant(job.KindUser.Subject(fmt.Sprint(i)), rbac.Viewer, "")))
	}
	ci := b.bearer(secret)
	s.ok(third(ci.WhoAmI(ctx)))

	s.ok(db.Exec("DELETE FROM belfry_bindings WHERE subject LIKE 'user:%'").Error)
	s.ok(db.Exec("UPDATE belfry_counters SET value = ? WHERE name = 'access'", backedUp).Error)
	s.ok(a.RevokeToken(ctx, "ci"))
	s.eventually("the other node refuses the token", func() bool { return errors.Is(third(ci.WhoAmI(ctx)), job.ErrUnauthenticated) })
}

// rulesFunc is a host's authorizer that lists no scopes.
type rulesFunc func(context.Context, job.User, job.Permission) (bool, error)

func (f rulesFunc) Allows(ctx context.Context, user job.User, p job.Permission, _ job.Scope) (bool, error) {
	return f(ctx, user, p)
}

func (rulesFunc) Scopes(context.Context, job.User, job.Permission) ([]job.Scope, error) {
	return nil, nil
}

// rulesOnAPoolOfOne needs the only connection to decide. It grants a user every permission but the one they are named after.
func rulesOnAPoolOfOne(c *module.Config) {
	pool, _ := c.DB.DB()
	pool.SetMaxOpenConns(1)
	c.Authorizer = rulesFunc(func(ctx context.Context, user job.User, p job.Permission) (bool, error) {
		return user.ID != string(p), pool.PingContext(ctx)
	})
}

func TestAHostsAuthorizerMayUseTheOnlyConnection(t *testing.T) {
	onEachDB(t, func(s site) {
		ctx, cancel := context.WithTimeout(s.Context(), patience)
		defer cancel()
		n := s.node(rulesOnAPoolOfOne, mayHaveScripts).start()
		api, script := n.user("anyone"), job.Definition{Name: "tidy", Script: &job.Script{Language: job.Shell, Source: "true"}}
		file := job.Manifest{Calendars: []job.Calendar{{Name: "office"}}, Executors: []job.Executor{billingWith(plainJob("close"), script)}}

		before := s.stored()
		for _, lacking := range []job.Permission{job.MaySetAddresses, job.MayEditScripts} {
			s.fails(second(n.user(string(lacking)).Apply(ctx, file)), job.ErrDenied, string(lacking))
		}
		wantEqual(s, "the tables", s.stored(), before)

		changes, err := api.Apply(ctx, file, job.Prune)
		s.ok(err)
		wantEqual(s, "changes", len(changes), 4)
		s.ok(second(api.UpdateJob(ctx, "billing", plainJob("close", job.Params("new")), 1)))
		run, err := api.Trigger(ctx, job.Trigger{Job: ref("billing/close")})
		s.ok(err)
		n.newToken(api, "ci", "", "")
		s.ok(errors.Join(
			second(api.CancelRun(ctx, run.ID)), third(api.ListRuns(ctx, job.RunQuery{})), third(api.ListJobs(ctx, job.Query{})),
			second(api.ListExecutors(ctx)), second(api.ListTokens(ctx)), api.RevokeToken(ctx, "ci"), second(api.RotateExecutorToken(ctx, "billing", "")),
			api.PauseJob(ctx, ref("billing/close")), api.DeleteJob(ctx, ref("billing/close")), api.DeleteJob(ctx, ref("billing/tidy")), api.DeleteExecutor(ctx, "billing"),
		))
	})
}

func TestWithAHostsAuthorizerMakingATokenNeedsEveryPermission(t *testing.T) {
	s := onSQLite(t)
	n := s.node(rulesOnAPoolOfOne).start()
	for _, lacking := range job.Permissions() {
		s.fails(third(n.user(string(lacking)).CreateToken(s.Context(), job.TokenRequest{Name: "deploy"})), job.ErrDenied, string(lacking))
	}
	n.newToken(n.user("anyone"), "deploy", "", "")
}
