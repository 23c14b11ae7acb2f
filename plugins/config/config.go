// Package config reads the configuration file of "belfry serve" into a host's
// [module.Config], so that a site picks its plugins without a rebuild.
package config

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/internal/yamlfile"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// Load reads a file, and applies it as [File.Apply] does.
func Load(path string, cfg *module.Config) (io.Closer, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := yamlfile.ReadAll(in)
	if err != nil {
		return nil, err
	}
	file, err := Parse(path, data)
	if err != nil {
		return nil, err
	}
	return file.Apply(cfg)
}

// Apply opens the file's plugins and fills in cfg. A single value in the file
// replaces the host's, and its lists add to the host's. It then checks cfg as
// [module.New] will, so call it last. After an error, cfg is unchanged and nothing is open.
//
// Close the result once the scheduler has stopped and its requests have ended.
func (f *File) Apply(cfg *module.Config) (io.Closer, error) {
	o := &opener{log: cfg.Logger}
	if o.log == nil {
		o.log = logrus.New()
	}
	filled, err := f.doc.open(o, *cfg)
	if err == nil {
		_, err = f.doc.check(filled)
	}
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}
	*cfg = filled
	return o, nil
}

// Routes returns the route table that cfg would have with the file, without
// opening a plugin or reading a secret. So it lacks the sign-in routes of a
// provider that is an external binary.
func (f *File) Routes(cfg module.Config) ([]job.Route, error) {
	doc := f.doc
	doc.XXLJob.TokenEnv = ""
	doc.Auth.OIDC = slices.Clone(doc.Auth.OIDC)
	for i := range doc.Auth.OIDC {
		doc.Auth.OIDC[i].ClientSecretEnv = ""
	}
	nobody := job.AuthFunc(func(*http.Request) (job.User, error) { return job.User{}, nil })
	cfg, err := doc.fill(cfg, slices.Repeat([]job.Authenticator{nobody}, len(doc.Auth.Plugins)))
	if err != nil {
		return nil, err
	}
	sched, err := doc.check(cfg)
	if err != nil {
		return nil, err
	}
	return sched.Routes(), nil
}

// HasAuthenticators reports whether the file has a way other than local accounts to tell who is calling.
func (f *File) HasAuthenticators() bool {
	auth := f.doc.Auth
	return len(auth.OIDC) > 0 || len(auth.Plugins) > 0 || auth.Proxy != nil
}

// open returns cfg with all that the file says.
func (d document) open(o *opener, cfg module.Config) (_ module.Config, err error) {
	external, err := openAll(o, d.Auth.Plugins, nil)
	if err != nil {
		return cfg, err
	}
	if cfg, err = d.fill(cfg, inOrder(d.Auth.Plugins, external)); err != nil {
		return cfg, err
	}
	if cfg.Sinks, err = openAll(o, d.Sinks, cfg.Sinks); err != nil {
		return cfg, err
	}
	if cfg.Gateways, err = openAll(o, d.Gateways, cfg.Gateways); err != nil {
		return cfg, err
	}
	cfg.Channels, err = openAll(o, d.Channels, cfg.Channels)
	return cfg, err
}

// fill returns cfg with the settings that need nothing opened.
func (d document) fill(cfg module.Config, external []job.Authenticator) (module.Config, error) {
	cfg.Zone = cmp.Or(d.Zone, cfg.Zone)
	cfg.PublicURL = cmp.Or(d.PublicURL, cfg.PublicURL)
	cfg.NodeURL = cmp.Or(d.NodeURL, cfg.NodeURL)
	cfg.TablePrefix = cmp.Or(d.TablePrefix, cfg.TablePrefix)
	cfg.SkipMigrations = *cmp.Or(d.SkipMigrations, &cfg.SkipMigrations)
	cfg.MaxConnections = cmp.Or(d.MaxConnections, cfg.MaxConnections)
	cfg.Scripts = *cmp.Or(d.Scripts, &cfg.Scripts)
	cfg.BodyBudget = cmp.Or(d.BodyBudgetMB<<20, cfg.BodyBudget)
	cfg.LogBudget = cmp.Or(d.LogBudgetMB<<20, cfg.LogBudget)
	cfg.HTTPJobsAllow = slices.Concat(cfg.HTTPJobsAllow, prefixes(d.HTTPJobs.Allow))
	cfg.TrustedProxies = slices.Concat(cfg.TrustedProxies, prefixes(d.TrustedProxies))
	cfg.AuditAge = cmp.Or(time.Duration(d.AuditAge), cfg.AuditAge)
	cfg.LocalAccounts = *cmp.Or(d.Auth.LocalAccounts, &cfg.LocalAccounts)
	cfg.LoginLifetime = cmp.Or(time.Duration(d.Auth.LoginLifetime), cfg.LoginLifetime)

	if err := d.XXLJob.fill(&cfg.XXLJob); err != nil {
		return cfg, err
	}
	auth, err := d.Auth.authenticators(external, cfg.Logger)
	if err != nil {
		return cfg, err
	}
	cfg.Auth = slices.Concat(cfg.Auth, auth)
	cfg.Access, err = d.Access.addTo(cfg)
	return cfg, err
}
