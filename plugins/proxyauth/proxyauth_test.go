package proxyauth_test

import (
	"errors"
	"net/http"
	"net/netip"
	"reflect"
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/proxyauth"
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func TestAuthenticate(t *testing.T) {
	from := prefixes("10.1.0.0/24", "::1/128", "fd00::/64")
	plain := proxyauth.Config{From: from}
	full := proxyauth.Config{From: from, UserHeader: "remote-user", NameHeader: "Remote-Name", GroupsHeader: "Remote-Groups", GroupsSeparator: ","}
	alice, claim := job.User{Kind: job.KindUser, ID: "alice"}, http.Header{"X-Forwarded-User": {"alice"}}

	for name, c := range map[string]struct {
		cfg    proxyauth.Config
		remote string
		header http.Header
		want   job.User
		err    error
	}{
		"listed":           {plain, "10.1.0.7:4000", claim, alice, nil},
		"IPv6":             {plain, "[::1]:4000", claim, alice, nil},
		"IPv6 with a zone": {plain, "[fd00::1%eth0]:4000", claim, alice, nil},
		"IPv4 in IPv6":     {plain, "[::ffff:10.1.0.7]:4000", claim, alice, nil},
		"not listed":       {plain, "10.1.1.7:4000", claim, job.User{}, nil},
		"Unix socket":      {plain, "@", claim, job.User{}, nil},
		"no header":        {plain, "10.1.0.7:4000", nil, job.User{}, nil},
		"listed only by X-Forwarded-For": {
			plain, "10.1.1.7:4000", http.Header{"X-Forwarded-User": {"alice"}, "X-Forwarded-For": {"10.1.0.7"}}, job.User{}, nil,
		},
		"repeated": {
			plain, "10.1.0.7:4000", http.Header{"X-Forwarded-User": {"root", "alice"}}, job.User{}, job.ErrUnauthenticated,
		},
		"groups not asked for": {
			plain, "10.1.0.7:4000", http.Header{"X-Forwarded-User": {"alice"}, "X-Forwarded-Groups": {"admins"}}, alice, nil,
		},
		"default header replaced": {full, "10.1.0.7:4000", claim, job.User{}, nil},
		"groups without a user":   {full, "10.1.0.7:4000", http.Header{"Remote-User": {" "}, "Remote-Groups": {"ops"}}, job.User{}, nil},
		"name and groups": {
			full, "10.1.0.7:4000", http.Header{"Remote-User": {"alice"}, "Remote-Name": {"Alice"}, "Remote-Groups": {"ops, dev,", "qa"}},
			job.User{Kind: job.KindUser, ID: "alice", Name: "Alice", Groups: []string{"ops", "dev", "qa"}}, nil,
		},
	} {
		auth, err := proxyauth.New(c.cfg)
		if err != nil {
			t.Fatal(err)
		}
		got, err := auth.Authenticate(&http.Request{RemoteAddr: c.remote, Header: c.header})
		if !reflect.DeepEqual(got, c.want) || !errors.Is(err, c.err) {
			t.Errorf("%s: got %+v, %v; want %+v, %v", name, got, err, c.want, c.err)
		}
	}
}

func TestNewNamesTheFieldAtFault(t *testing.T) {
	from := prefixes("127.0.0.1/32")
	for field, cfg := range map[string]proxyauth.Config{
		"from":             {},
		"from[0]":          {From: []netip.Prefix{{}}},
		"from[1]":          {From: prefixes("127.0.0.1/32", "0.0.0.0/0")},
		"user_header":      {From: from, UserHeader: "X-User:"},
		"name_header":      {From: from, NameHeader: "Full Name"},
		"groups_separator": {From: from, GroupsSeparator: ","},
		"groups_header":    {From: from, GroupsHeader: " "},
	} {
		_, err := proxyauth.New(cfg)
		if e, ok := errors.AsType[*job.Error](err); !ok || e.Field != field || !errors.Is(err, job.ErrInvalid) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}
