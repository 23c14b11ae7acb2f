package config

import (
	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/internal/yamlfile"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/oidc"
	"github.com/belfryhq/belfry/plugins/proxyauth"
)

// authConfig says how people and services prove who they are.
type authConfig struct {
	LocalAccounts *bool        `json:"local_accounts"`
	LoginLifetime job.Duration `json:"login_lifetime"`
	OIDC          []oidcConfig `json:"oidc"`
	Plugins       []authEntry  `json:"plugins"`
	Proxy         *proxyConfig `json:"proxy"`
}

// authenticators puts the proxy last, so that a caller's own credential counts before its headers.
func (c authConfig) authenticators(external []job.Authenticator, log logrus.FieldLogger) (all []job.Authenticator, err error) {
	taken := map[string]bool{}
	for _, entry := range c.OIDC {
		provider, err := oidc.New(entry.Config)
		if err != nil {
			return nil, locateError(entry.Place, err)
		}
		name, _ := provider.Describe()
		if name != "" && taken[name] {
			return nil, entry.Place.Errorf("name", "an earlier provider is also named %q; give each a name of its own", name)
		}
		all = append(all, provider)
		taken[name] = true
	}
	all = append(all, external...)
	if c.Proxy == nil {
		return all, nil
	}
	cfg := c.Proxy.Config
	cfg.From, cfg.Logger = prefixes(c.Proxy.From), log
	proxy, err := proxyauth.New(cfg)
	return append(all, proxy), locateError(c.Proxy.Place, err)
}

type oidcConfig struct {
	oidc.Config
	Place yamlfile.Place
}

type proxyConfig struct {
	proxyauth.Config
	Place yamlfile.Place
	// From also takes single addresses.
	From []network `json:"from"`
}
