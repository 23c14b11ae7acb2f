package module_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/client"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

const goodPassword = "correct horse battery"

// withRoles has a host whose users name themselves in the X-User header, and their groups after commas.
func withRoles(bindings ...job.Binding) func(*module.Config) {
	return func(c *module.Config) {
		c.Access = rbac.New(rbac.Config{Bindings: bindings})
		c.Auth = []job.Authenticator{job.AuthFunc(func(r *http.Request) (job.User, error) {
			names := strings.Split(r.Header.Get("X-User"), ",")
			return job.User{ID: names[0], Groups: names[1:]}, nil
		})}
	}
}

func withAccounts(c *module.Config) { c.LocalAccounts = true }

// grant binds a role for "", "executor" or "executor/job".
func grant(subject job.Subject, role, scope string) job.Binding {
	executor, name, _ := strings.Cut(scope, "/")
	return job.Binding{Subject: subject, Role: role, Scope: job.Scope{Executor: executor, Job: name}}
}

func (n node) user(id string, groups ...string) job.API {
	return n.As(job.User{ID: id, Groups: groups})
}

func (n node) bearer(token string) job.API {
	n.Helper()
	c, err := client.New(client.Config{URLs: []string{n.server.URL}, Token: token})
	n.ok(err)
	n.Cleanup(c.Close)
	return c
}

func (n node) newToken(by job.API, name, role, scope string) string {
	n.Helper()
	_, secret, err := by.CreateToken(n.Context(), job.TokenRequest{Name: name, Role: role, Scope: grant("", "", scope).Scope})
	n.ok(err)
	return secret
}

// stored returns the rows of every table that time alone does not change, as text.
func (s site) stored() string {
	s.Helper()
	db := testdb.Open(s, s.url)
	var lines []string
	for table := range strings.FieldsSeq("executors instances calendars jobs scripts imported runs attempts inbox backfills trigger_keys roles bindings tokens accounts logins audit") {
		var rows []map[string]any
		s.ok(db.Table("belfry_" + table).Find(&rows).Error)
		for _, row := range rows {
			lines = append(lines, fmt.Sprintf("%s %s", table, row))
		}
	}
	var halts []int64
	s.ok(db.Raw("SELECT halt FROM belfry_states ORDER BY job_id").Scan(&halts).Error)
	slices.Sort(lines)
	return fmt.Sprint(strings.Join(lines, "\n"), halts)
}

// awayProvider is a sign-in provider that vouches for nobody.
type awayProvider struct{ job.Provider }

func (awayProvider) Authenticate(*http.Request) (job.User, error) { return job.User{}, nil }

func (awayProvider) Describe() (name, label string) { return "sso", "Single sign-on" }

func (awayProvider) BeginSignIn(context.Context, string, string) (redirectURL, memo string, err error) {
	return "/at-the-provider", "", nil
}
