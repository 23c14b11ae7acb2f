package proxyauth_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/proxyauth"
)

func authenticate(t *testing.T, cfg proxyauth.Config, id string, groups ...string) job.User {
	t.Helper()
	cfg.From, cfg.GroupsHeader = prefixes("127.0.0.1/32"), "X-Forwarded-Groups"
	auth, err := proxyauth.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	user, err := auth.Authenticate(&http.Request{RemoteAddr: "127.0.0.1:4000", Header: http.Header{"X-Forwarded-User": {id}, "X-Forwarded-Groups": groups}})
	if err != nil {
		t.Fatal(err)
	}
	return user
}

// oauth2-proxy joins groups with commas, and does not escape a comma in a name.
func TestNoNamePassesForAnother(t *testing.T) {
	for _, name := range []string{
		"Sales,platform", "Sales, platform", "platform,", ",platform", `"Sales,platform"`, "cn=a,platform,dc=b",
		"Sales|platform", "Sales;platform", "Sales platform", "platform\u00a0", "\u3000platform", "platform\u0085",
	} {
		user := authenticate(t, proxyauth.Config{}, name, name)
		if user.ID != name || slices.Contains(user.Groups, "platform") {
			t.Errorf("%q gives %+v", name, user)
		}
	}
}

func TestAValueWithACommaGivesNoGroupAndIsLogged(t *testing.T) {
	log, logged := test.NewNullLogger()
	user := authenticate(t, proxyauth.Config{Logger: log}, "alice", "ops", "Sales,platform", "a,b", "dev")
	if !slices.Equal(user.Groups, []string{"ops", "dev"}) {
		t.Errorf("got %q", user.Groups)
	}
	if len(logged.Entries) != 1 || !strings.Contains(logged.LastEntry().Message, "groups_separator") {
		t.Errorf("logged %v", logged.Entries)
	}
}

func TestOnlyTheSeparatorDividesGroups(t *testing.T) {
	user := authenticate(t, proxyauth.Config{GroupsSeparator: "|"}, "alice", "Sales,platform|ops")
	if !slices.Equal(user.Groups, []string{"Sales,platform", "ops"}) {
		t.Errorf("got %q", user.Groups)
	}
}
