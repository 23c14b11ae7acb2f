package module_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func (s site) listsJobs(api job.API) error { return third(api.ListJobs(s.Context(), job.Query{})) }

func TestATokenFollowsItsMakersBindingInTheConfiguration(t *testing.T) {
	s := onSQLite(t)
	ctx, admin := s.Context(), grant("user:eve", rbac.Admin, "")
	before := s.node(withRoles(admin)).start()
	secret := before.newToken(before.user("eve"), "kept", rbac.Admin, "")
	child := before.newToken(before.bearer(secret), "child", rbac.Admin, "")
	lasting := []string{before.newToken(before, "hosts", rbac.Admin, ""), before.newToken(before.bearer(adminToken), "admins", rbac.Admin, "")}

	removed := s.node(withRoles()).start()
	for _, token := range []string{secret, child} {
		s.fails(removed.bearer(token).Bind(ctx, admin), job.ErrUnauthenticated, "suspended")
	}
	for _, token := range lasting {
		s.ok(s.listsJobs(removed.bearer(token)))
	}

	demoted := s.node(withRoles(grant("user:eve", rbac.Viewer, "billing"))).start()
	demoted.apply(billingWith(plainJob("close")), job.Executor{Name: "payroll", Jobs: []job.Definition{plainJob("pay")}})
	for _, token := range []string{secret, child} {
		s.fails(demoted.bearer(token).Bind(ctx, admin), job.ErrDenied, "maker")
		jobs, _, err := demoted.bearer(token).ListJobs(ctx, job.Query{})
		s.ok(err)
		wantEqual(s, "the jobs that it lists", len(jobs), 1)
	}
}

func TestGrantingAgainBringsATokenBack(t *testing.T) {
	onEachDB(t, func(s site) {
		ctx, n, admin := s.Context(), s.node(withRoles()).start(), grant("user:li", rbac.Admin, "")
		s.ok(n.Bind(ctx, admin))
		token := n.bearer(n.newToken(n.user("li"), "deploy", rbac.Admin, "billing"))
		// What its maker binds to it later ends with the maker's rights too.
		s.ok(n.user("li").Bind(ctx, grant("token:deploy", rbac.Admin, "")))
		child := n.bearer(n.newToken(token, "child", rbac.Viewer, ""))
		s.ok(n.Unbind(ctx, admin))
		s.fails(s.listsJobs(token), job.ErrUnauthenticated, "user:li")
		s.fails(s.listsJobs(child), job.ErrUnauthenticated, "token:deploy")
		s.ok(n.Bind(ctx, admin))
		s.ok(errors.Join(s.listsJobs(token), s.listsJobs(child)))
	})
}

func TestATokenFollowsTheGroupsThatItsMakerWasLastSeenIn(t *testing.T) {
	onEachDB(t, func(s site) {
		roles := withRoles(grant("group:ops", rbac.Admin, ""))
		a, b := s.node(roles).start(), s.node(roles).start()
		secret := a.newToken(a.user("wang", "ops"), "deploy", rbac.Viewer, "")
		s.send(http.MethodPost, a.server.URL+"/belfry.v1.JobService/ListJobs", "{}", "X-User", "wang,sales")
		s.fails(s.listsJobs(a.bearer(secret)), job.ErrUnauthenticated)
		token := b.bearer(secret)
		s.eventually("the other node refuses the token", func() bool { return s.listsJobs(token) != nil })
		s.ok(s.listsJobs(b.user("wang", "sales", "ops")))
		s.ok(s.listsJobs(token))
	})
}

func TestANewTokenOfTheSameNameDoesNotBringBackThoseOfARevokedOne(t *testing.T) {
	s := onSQLite(t)
	ctx, n := s.Context(), s.node(withRoles()).start()
	child := n.bearer(n.newToken(n.bearer(n.newToken(n, "leaked", rbac.Admin, "")), "child", rbac.Admin, ""))
	s.fails(child.RevokeToken(ctx, "leaked"), job.ErrRefused, "which you are using")
	s.ok(n.RevokeToken(ctx, "leaked"))
	n.newToken(n, "leaked", rbac.Admin, "")
	s.fails(s.listsJobs(child), job.ErrUnauthenticated, "token:leaked", "removed")
}

func TestATokenFollowsWhatTheHostsAuthorizerSaysOfItsMaker(t *testing.T) {
	s := onSQLite(t)
	var gone atomic.Bool
	n := s.node(func(c *module.Config) {
		c.Authorizer = rulesFunc(func(_ context.Context, user job.User, _ job.Permission) (bool, error) {
			return user.ID != "eve" || !gone.Load(), nil
		})
	}).start()
	token := n.bearer(n.newToken(n.user("eve"), "deploy", "", ""))
	s.ok(s.listsJobs(token))
	gone.Store(true)
	s.fails(s.listsJobs(token), job.ErrDenied)
}

// tokenStates returns each token's state and reason.
func (n node) tokenStates() map[string]string {
	tokens, err := n.bearer(adminToken).ListTokens(n.Context())
	n.ok(err)
	states := map[string]string{}
	for _, token := range tokens {
		states[token.Name] = strings.TrimSpace(string(token.State) + " " + token.Reason)
	}
	return states
}

func TestAnAdminSeesWhyATokenIsSuspendedAndTakesItOver(t *testing.T) {
	onEachDB(t, func(s site) {
		ctx, admin := s.Context(), grant("user:li", rbac.Admin, "")
		n := s.node(withRoles(grant("user:li", rbac.Viewer, ""), grant("user:root", rbac.Admin, ""), grant("user:local", rbac.Admin, "billing"))).start()
		s.ok(n.Bind(ctx, admin))
		n.newToken(n.user("li"), "reads", rbac.Viewer, "")
		n.newToken(n.user("li"), "operates", rbac.Operator, "")
		calls := n.bearer(n.newToken(n.user("li"), "calls", rbac.Caller, "billing"))
		s.ok(n.Bind(ctx, grant("token:calls", rbac.Caller, "payroll")))
		s.ok(n.Unbind(ctx, admin))
		const lacks = " its maker, user:li, lacks these permissions for all or part of its scope: "
		wantEqual(s, "the tokens", n.tokenStates(), map[string]string{
			"reads": "active", "operates": "reduced" + lacks + "trigger, pause, cancel, rerun", "calls": "suspended" + lacks + "trigger",
		})

		s.fails(n.user("local").TakeOverToken(ctx, "calls"), job.ErrDenied)
		s.fails(n.user("li").TakeOverToken(ctx, "reads"), job.ErrDenied)
		s.ok(n.user("root").TakeOverToken(ctx, "Calls"))
		s.ok(n.bearer(adminToken).TakeOverToken(ctx, "operates"))
		wantEqual(s, "the tokens", n.tokenStates(), map[string]string{"reads": "active", "operates": "active", "calls": "active"})
		s.ok(third(calls.WhoAmI(ctx)))
	})
}

func TestATokenCannotBecomeItsOwnMaker(t *testing.T) {
	s := onSQLite(t)
	ctx, n := s.Context(), s.node(withRoles(grant("user:li", rbac.Admin, ""))).start()
	parent := n.bearer(n.newToken(n.user("li"), "parent", rbac.Admin, ""))
	child := n.bearer(n.newToken(parent, "child", rbac.Admin, ""))
	s.fails(parent.TakeOverToken(ctx, "parent"), job.ErrRefused)
	s.fails(child.TakeOverToken(ctx, "parent"), job.ErrRefused)
	s.ok(third(n.CreateToken(ctx, job.TokenRequest{Name: "lasting", Role: rbac.Viewer, Lifetime: job.MaxDuration})))
	s.fails(parent.TakeOverToken(ctx, "lasting"), job.ErrDenied, "outlives")
}

func TestANewAccountOfTheSameNameDoesNotInheritTokens(t *testing.T) {
	s := onSQLite(t)
	ctx, n := s.Context(), s.node(withRoles(grant("account:zoe", rbac.Admin, "")), withAccounts).start()
	s.ok(n.CreateAccount(ctx, "zoe", goodPassword))
	_, reply := s.send(http.MethodPost, n.server.URL+"/belfry.v1.AccessService/CreateToken", `{"name":"zoes","role":"viewer"}`, n.signIn("zoe", goodPassword)...)
	s.wantText("the reply", reply, "bft_")
	s.ok(n.DeleteAccount(ctx, "zoe"))
	s.ok(n.CreateAccount(ctx, "zoe", goodPassword))
	wantEqual(s, "the tokens", n.tokenStates(), map[string]string{"zoes": "suspended it comes from account:zoe, which has been removed"})
	s.ok(n.TakeOverToken(ctx, "zoes"))
	wantEqual(s, "the tokens", n.tokenStates(), map[string]string{"zoes": "active"})
}

func TestTheConsoleShowsASuspendedTokenAndTakesItOver(t *testing.T) {
	s := onSQLite(t)
	admin := grant("user:li", rbac.Admin, "")
	n := s.node(withRoles(grant("user:root", rbac.Admin, ""))).start()
	s.ok(n.Bind(s.Context(), admin))
	n.newToken(n.user("li"), "deploy", rbac.Viewer, "")
	s.ok(n.Unbind(s.Context(), admin))
	_, page := s.send(http.MethodGet, n.server.URL+"/access/tokens", "", "X-User", "root")
	s.wantText("the page", page, "Suspended", "user:li, lacks", "/access/tokens/take-over")
	s.send(http.MethodPost, n.server.URL+"/access/tokens/take-over?name=deploy", "", "X-User", "root")
	wantEqual(s, "the tokens", n.tokenStates(), map[string]string{"deploy": "active"})
}

func TestWithTwoAuthenticatorsATokenHasNoMoreThanItsMakersLatestRequest(t *testing.T) {
	s := onSQLite(t)
	roles := withRoles(grant("group:ops", rbac.Admin, ""), grant("group:billing", rbac.Viewer, "billing"), grant("group:payroll", rbac.Viewer, "payroll"))
	n := s.node(roles, func(c *module.Config) {
		c.Auth = append(c.Auth, job.AuthFunc(func(r *http.Request) (job.User, error) {
			return job.User{ID: r.Header.Get("X-Staff"), Groups: []string{"payroll"}}, nil
		}))
	}).start()
	n.apply(billingWith(plainJob("close")), job.Executor{Name: "payroll", Jobs: []job.Definition{plainJob("pay")}})
	secret := n.newToken(n.user("wang", "ops"), "deploy", rbac.Admin, "")
	jobsShown := func(headers ...string) string {
		_, reply := s.send(http.MethodPost, n.server.URL+"/belfry.v1.JobService/ListJobs", "{}", headers...)
		return reply
	}
	for range 2 {
		for name, headers := range map[string][]string{"close": {"X-User", "wang,billing"}, "pay": {"X-Staff", "wang"}} {
			own := jobsShown(headers...)
			s.wantText("what the maker sees", own, `"`+name+`"`)
			wantEqual(s, "what the token sees", jobsShown("Authorization", "Bearer "+secret), own)
		}
	}
}
