package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

const twoExecutors = `executors:
- {name: billing, token: ` + secret + `, jobs: [{name: close-day, handler: closeDay}, {name: remind, handler: remind}]}
- {name: ops, jobs: [{name: backup, handler: backup}]}`

// newToken returns a shell that calls with a new API token.
func (s shell) newToken(args ...string) shell {
	s.Helper()
	token := s.run(append([]string{"token", "create"}, args...)...)
	s.match(token, `^bft_\S+$`)
	return s.with("BELFRY_TOKEN=" + token)
}

func TestAccessCommandLines(t *testing.T) {
	s := newShell(t)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was called", r.URL) }))
	defer server.Close()
	s = s.with("BELFRY_URL=" + server.URL)
	s.match(s.run("token", "create", "--help"), "--expires 90d")
	s.match(s.run("role", "save", "--help"), "shared_handlers")
	s.fails(2, "--role", "token", "create", "t")
	s.fails(2, "not a duration", "token", "create", "t", "--role", "viewer", "--expires", "90")
	s.fails(2, "more than zero", "token", "create", "t", "--role", "viewer", "--expires", "0")
	s.fails(2, "together", "token", "create", "t", "--role", "viewer", "--executor", "e", "--job", "e/j")
	s.fails(2, "--executor: the value is empty", "token", "create", "t", "--role", "admin", "--executor", "")
	s.fails(2, "EXECUTOR/JOB", "role", "grant", "admin", "user:a", "--job", "")
	s.fails(2, "together", "token", "rotate", "e", "--finish", "--token-env", "NEW")
	s.fails(2, "--password", "user", "create", "alice", "--password", secret)
	s.fails(2, "at least 1", "audit", "--limit", "0")
}

func TestAPITokens(t *testing.T) {
	s := newShell(t)
	s.serve()
	s.apply(twoExecutors)
	s.match(s.run("whoami"), `^Subject +system:(?s:.*)may do everything$`)

	shop := s.newToken("shop", "--role", "caller", "--job", "billing/close-day", "--expires", "90d")
	s.match(shop.run("whoami"), `^Subject +token:shop\n(?s:.*)Roles +caller for job billing/close-day$`)
	s.match(shop.run("whoami", "--json"), `^{"subject":"token:shop",.*"role":"caller"`)
	id := shop.run("trigger", "billing/close-day")
	s.match(shop.run("run", id), `\nActor +token:shop\n`)
	shop.fails(1, "billing/remind", "trigger", "billing/remind")

	ops := s.newToken("ops", "--role", "operator", "--executor", "ops")
	s.match(ops.run("jobs"), `^JOB.*\nops/backup .*$`)
	ops.fails(1, "access", "token", "create", "more", "--role", "admin")
	s.fails(1, "ops", "token", "create", "ops", "--role", "viewer")
	s.fails(1, "veiwer", "token", "create", "typo", "--role", "veiwer")

	s.match(s.run("token", "list"), `\nops +system:.* operator for executor ops\nshop +system:.* caller for job billing/close-day$`)
	tokens := lines[job.TokenInfo](s, "token", "list")
	lifetime := func(t job.TokenInfo) job.Duration { return job.Duration(t.ExpiresAt.Sub(t.CreatedAt).Round(time.Hour)) }
	s.equal(fmt.Sprint(lifetime(tokens[0]), lifetime(tokens[1])), "365d 90d")

	s.equal(s.run("token", "revoke", "shop"), "revoked token shop, and suspended any that it had made")
	shop.fails(1, "Set BELFRY_TOKEN", "whoami")
	s.fails(1, "shop", "token", "revoke", "shop")
}

func TestRoles(t *testing.T) {
	s := newShell(t)
	s.serve()
	s.apply(twoExecutors)
	s.run("role", "save", "on-call", "--permissions", "read,pause", "--description", "red\u009b2J")
	s.match(s.run("role", "list"), `\non-call +stored +(read,pause|pause,read) +red\\u009b2J`)
	s.match(s.run("role", "list"), `\nviewer +fixed +read `)
	s.match(s.run("role", "list", "--json"), `"description":"red\\u009b2J"`)
	s.fails(1, "fly", "role", "save", "pilot", "--permissions", "fly")
	s.fails(1, "viewer", "role", "save", "viewer", "--permissions", "edit")

	bot := s.newToken("bot", "--role", "viewer")
	bot.fails(1, "pause", "pause", "ops/backup")
	s.equal(s.run("role", "grant", "on-call", "token:bot", "--executor", "ops"), "granted on-call to token:bot for executor ops")
	s.match(s.run("role", "bindings"), `\ntoken:bot +on-call +stored +executor ops`)
	bot.run("pause", "ops/backup")
	bot.fails(1, "pause", "pause", "billing/remind")
	s.fails(1, "alice", "role", "grant", "viewer", "alice")

	s.fails(1, "on-call", "role", "delete", "on-call")
	// Success here would leave a role in force that its revoker believes gone.
	s.fails(1, "token:bot", "role", "revoke", "on-call", "token:bot")
	s.run("role", "revoke", "on-call", "token:bot", "--executor", "ops")
	bot.fails(1, "pause", "resume", "ops/backup")
	s.run("role", "delete", "on-call")
	s.equal(fmt.Sprint(lines[job.Binding](s, "role", "bindings")), "[{token:bot viewer everything false}]")
}

func TestRotatingAnExecutorsToken(t *testing.T) {
	s := newShell(t)
	node, _ := s.serve()
	s.apply(twoExecutors)
	shows := func(text string) {
		t.Helper()
		s.ok(node.WaitUntil(patience, func() error {
			if got := strings.Join(strings.Fields(s.run("executors")), " "); !strings.Contains(got, text) {
				return fmt.Errorf("no %q in %s", text, got)
			}
			return nil
		}))
	}
	old := s.with("BELFRY_EXECUTOR_TOKEN="+secret).start("executor", "--name", "billing")
	shows("active go")

	token := s.run("token", "rotate", "billing")
	s.match(token, `^\S{16,}$`)
	shows("billing rotating")
	shows("active,old-token go")
	s.with("BELFRY_EXECUTOR_TOKEN="+token).start("executor", "--name", "billing")
	shows("active go")
	s.stop(old)

	s.run("token", "rotate", "billing", "--finish")
	shows("billing set")
	s.with("BELFRY_EXECUTOR_TOKEN="+secret).fails(1, "check --name", "executor", "--name", "billing")

	s.fails(1, "that one is unset", "token", "rotate", "billing", "--token-env", "NEXT")
	s.equal(s.with("NEXT=next-"+secret).run("token", "rotate", "billing", "--token-env", "NEXT"), "next-"+secret)
	s.fails(1, "nobody", "token", "rotate", "nobody")
}

func TestAudit(t *testing.T) {
	s := newShell(t)
	s.serve()
	s.apply(twoExecutors)
	bot := s.newToken("bot", "--role", "operator")
	for _, name := range []string{"billing/close-day", "billing/remind", "ops/backup"} {
		bot.run("pause", name)
	}
	scopes := func(args ...string) (all []job.Scope) {
		for _, entry := range lines[job.AuditEntry](s, append([]string{"audit", "--actor", "token:bot"}, args...)...) {
			all = append(all, entry.Scope)
		}
		return all
	}
	s.equal(fmt.Sprint(scopes()), "[job ops/backup job billing/remind job billing/close-day]")
	s.equal(fmt.Sprint(scopes("--executor", "Billing")), "[job billing/remind job billing/close-day]")
	s.equal(fmt.Sprint(scopes("--job", "billing/close-day")), "[job billing/close-day]")

	stdout, stderr := s.exits(0, "audit", "--limit", "1")
	s.match(stdout, `^TIME .*\n\S+ +token:bot .* 127\.0\.0\.1 +job\.pause .* job ops/backup\n$`)
	s.match(stderr, "raise --limit")
	if all := s.run("audit", "--json"); strings.Contains(all, secret) || strings.Contains(all, "bft_") {
		t.Errorf("the audit trail holds a token:\n%s", all)
	}
	bot.fails(1, "audit", "audit")
}
