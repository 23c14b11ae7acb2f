// Package proxyauth believes a proxy in front of Belfry, such as oauth2-proxy,
// about who is calling. Roles are bound to "user:ID" or to "group:NAME".
//
// The proxy must set or remove every configured header on every request.
// Whatever else can connect from its address can claim to be anyone.
package proxyauth

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/job"
)

// Config describes the proxy. Only From is required.
type Config struct {
	// From lists the proxy's addresses. They are compared with the request's
	// RemoteAddr, so no middleware may have rewritten that from a header.
	From []netip.Prefix `json:"from"`
	// UserHeader holds the user's id. It defaults to X-Forwarded-User.
	UserHeader string `json:"user_header"`
	// NameHeader, if set, holds a name for people to read.
	NameHeader string `json:"name_header"`
	// GroupsHeader, if set, holds a group. It may be repeated.
	GroupsHeader string `json:"groups_header"`
	// GroupsSeparator, such as "," or "|", divides GroupsHeader into groups. Set it only
	// if no group's name can hold it, since proxies do not escape it. Without it a value
	// with a comma gives no group, as it may be one group or several.
	GroupsSeparator string `json:"groups_separator"`
	// Logger is told once of a value that gave no group. It defaults to a logger of its own, on standard error.
	Logger logrus.FieldLogger `json:"-"`
}

// Authenticator is a [job.Authenticator]. It has nothing to close.
type Authenticator struct {
	cfg    Config
	warned sync.Once
}

var _ job.Authenticator = (*Authenticator)(nil)

// New checks the configuration.
func New(cfg Config) (*Authenticator, error) {
	cfg.From, cfg.UserHeader = slices.Clone(cfg.From), cmp.Or(cfg.UserHeader, "X-Forwarded-User")
	if len(cfg.From) == 0 {
		return nil, job.Invalid("from", "list the proxy's addresses, such as 127.0.0.1/32")
	}
	for i, prefix := range cfg.From {
		switch field := fmt.Sprintf("from[%d]", i); {
		case !prefix.IsValid() || prefix.Addr().Is4In6():
			return nil, job.Invalid(field, "write it like 10.0.0.0/24 or ::1/128")
		case prefix.Bits() == 0:
			return nil, job.Invalid(field, "%s would let anyone claim to be anyone; list only the proxy's addresses", prefix)
		}
	}
	err := cmp.Or(checkHeader("user_header", cfg.UserHeader), checkHeader("name_header", cfg.NameHeader), checkHeader("groups_header", cfg.GroupsHeader))
	if err != nil {
		return nil, err
	}
	if cfg.GroupsSeparator != "" && cfg.GroupsHeader == "" {
		return nil, job.Invalid("groups_separator", "it has no use without groups_header")
	}
	if cfg.Logger == nil {
		cfg.Logger = logrus.New()
	}
	return &Authenticator{cfg: cfg}, nil
}

func checkHeader(field, name string) error {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return job.Invalid(field, "%q is no header's name", name)
	}
	return nil
}

// Authenticate leaves requests from other addresses to the next authenticator.
func (a *Authenticator) Authenticate(r *http.Request) (job.User, error) {
	c := a.cfg
	ids := r.Header.Values(c.UserHeader)
	if len(ids) == 0 || !c.lists(r.RemoteAddr) {
		return job.User{}, nil
	}
	// A proxy that adds to the header, instead of replacing it, passes on the caller's own claim.
	if len(ids) > 1 {
		return job.User{}, job.Errorf(job.ErrUnauthenticated, "the header %s is repeated", c.UserHeader)
	}
	user := job.User{Kind: job.KindUser, ID: trim(ids[0]), Name: r.Header.Get(c.NameHeader)}
	if user.ID == "" {
		return job.User{}, nil
	}
	for _, value := range r.Header.Values(c.GroupsHeader) {
		for _, group := range a.split(value) {
			group = trim(group)
			if group != "" {
				user.Groups = append(user.Groups, group)
			}
		}
	}
	return user, nil
}

func (a *Authenticator) split(value string) []string {
	switch {
	case a.cfg.GroupsSeparator != "":
		return strings.Split(value, a.cfg.GroupsSeparator)
	case strings.Contains(value, ","):
		a.warned.Do(func() {
			a.cfg.Logger.Warnf("%s: %.200q may be one group or several, so it gives no role; if no group's name can hold a comma, set groups_separator to \",\"",
				a.cfg.GroupsHeader, value)
		})
		return nil
	default:
		return []string{value}
	}
}

// trim removes only HTTP's own white space. A name that ends in any other is another name.
func trim(name string) string { return strings.Trim(name, " \t") }

func (c Config) lists(remote string) bool {
	peer, err := netip.ParseAddrPort(remote)
	address := peer.Addr().Unmap().WithZone("")
	return err == nil && slices.ContainsFunc(c.From, func(p netip.Prefix) bool { return p.Contains(address) })
}
