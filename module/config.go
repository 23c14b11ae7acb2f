package module

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sirupsen/logrus"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/job"
)

const (
	defaultTablePrefix    = "belfry_"
	defaultMaxConnections = 8
	defaultLogBudget      = 2 << 30
	defaultLoginLifetime  = 12 * time.Hour
	defaultAuditAge       = 365 * 24 * time.Hour
)

// Config describes a node. Only DB is required.
type Config struct {
	// DB is the host's MySQL, MariaDB, PostgreSQL or SQLite database. Belfry
	// borrows connections from its pool, and runs none of its callbacks.
	DB *gorm.DB
	// Logger defaults to a logger of Belfry's own, on standard error.
	Logger logrus.FieldLogger
	// HTTPClient makes the calls to XXL-JOB instances, and lends HTTP jobs its
	// TLS and proxy settings. Redirects are never followed.
	HTTPClient *http.Client

	// Executor names the host as an executor. It is needed for Handle.
	Executor string
	// Labels are those of the host's instance, for jobs that ask for some.
	Labels map[string]string
	// Capacity is the most handlers that run at once in this process. It defaults to 2,000.
	Capacity int

	// Prefix is the path at which the host mounts the scheduler, such as
	// "/jobs". Requests are understood whether or not it has been stripped.
	Prefix string
	// MachinePrefix is the path at which the host mounts [Scheduler.Machines]. It defaults to Prefix.
	MachinePrefix string
	// PublicURL is the scheduler's URL as others reach it. One without a path gets the prefix.
	// Sign-in through a provider needs it, and so do HTTP jobs that report later.
	PublicURL string
	// TrustedProxies are those whose X-Forwarded-For is believed, for the audit trail and for counting wrong passwords.
	TrustedProxies []netip.Prefix

	// Console has the pages that people see, those of signing in too; see package adminui. It is served once Auth or LocalAccounts lets someone in.
	Console job.Console
	// Auth tells who sends a request. Its members are asked in order; wrap a function of the host's in [job.AuthFunc].
	Auth []job.Authenticator
	// LoginURL is the host's own sign-in page. Strangers are sent there, with the way back as the query parameter "next".
	LoginURL string
	// LocalAccounts lets people sign in with passwords that Belfry keeps. Until
	// there is an account, Start logs a one-time link that makes the first admin.
	LocalAccounts bool
	// LoginLifetime is how long a login through a provider or a local account lasts. It defaults to 12 hours.
	LoginLifetime time.Duration
	// Access decides by roles what users and API tokens may do; see package rbac.
	Access job.Access
	// Authorizer decides instead of Access, by the host's own rules.
	Authorizer job.Authorizer
	// AdminToken may do everything through the API. Without it, Access and Authorizer, the API is closed.
	AdminToken string
	// AuditAge is how long the audit trail is kept. It defaults to 365 days. Triggers are kept for 30 at most.
	AuditAge time.Duration
	// SecretKey encrypts executors' tokens and HTTP jobs' headers. It has 32
	// characters or more, and is the same on every node. Without it none can be stored.
	SecretKey string

	// XXLJob switches on the endpoints of xxl-job-admin that manage jobs. Its executors are served without them.
	XXLJob XXLJobConfig

	// Sinks get a copy of log lines, changes of state and audit entries. Sinks, Channels and Gateways
	// are keyed by a name of your choice. Close those that have a Close after Stop.
	Sinks map[string]job.Sink
	// Channels get alerts. Give every node that has any the same.
	Channels map[string]job.Channel
	// Gateways are told of this node while it serves.
	Gateways map[string]job.Gateway
	// NodeURL is where gateways reach this node, such as "http://10.0.0.5:8080".
	NodeURL string

	// Zone is the IANA zone of schedules that name none. It defaults to UTC.
	Zone string
	// APIOnly makes a node that serves HTTP and declares its jobs, but fires and runs nothing.
	APIOnly bool
	// Scripts lets script jobs be saved. The host's own instance never runs them.
	Scripts bool
	// HTTPJobsAllow lists loopback and link-local addresses that HTTP jobs may call.
	HTTPJobsAllow []netip.Prefix
	// Allocators are more ways to spread shards, by the name that jobs use. Give every node the same.
	Allocators map[job.Allocation]job.Allocator

	// TablePrefix defaults to "belfry_". Schedulers with different prefixes know nothing of each other.
	TablePrefix string
	// SkipMigrations is for sites where the application may not change tables. See [SchemaSQL].
	SkipMigrations bool
	// MaxConnections bounds the connections borrowed at once. It defaults to 8,
	// and is never more than half of a limited pool.
	MaxConnections int
	// LogBudget is the space for all runs' logs, in bytes. It defaults to 2 GiB.
	LogBudget int64
	// BodyBudget bounds the bytes of all requests and replies in flight. It defaults to 128 MiB, and is at least 64 MiB.
	BodyBudget int64
}

// XXLJobConfig is for the programs that were written to call xxl-job-admin.
type XXLJobConfig struct {
	// AdminAPI serves login, jobgroup, jobinfo, jobcode and joblog, to local accounts and API tokens.
	AdminAPI bool
	// Token is given to the executors that are made through those, so that their instances can register.
	Token string
	// JobAPI serves version 3.5's /api/addJob and its like, at which an executor's token manages that executor's jobs.
	JobAPI bool
}

func (c Config) withDefaults() Config {
	if c.Logger == nil {
		c.Logger = logrus.New()
	}
	c.Executor, c.AdminToken, c.SecretKey = strings.TrimSpace(c.Executor), strings.TrimSpace(c.AdminToken), strings.TrimSpace(c.SecretKey)
	c.Prefix, c.MachinePrefix = cleanPrefix(c.Prefix), cleanPrefix(cmp.Or(c.MachinePrefix, c.Prefix))
	c.Auth, c.TrustedProxies = slices.Clone(c.Auth), slices.Clone(c.TrustedProxies)
	c.LoginLifetime, c.AuditAge = cmp.Or(c.LoginLifetime, defaultLoginLifetime), cmp.Or(c.AuditAge, defaultAuditAge)
	c.PublicURL = strings.TrimRight(strings.TrimSpace(c.PublicURL), "/")
	if public, err := url.Parse(c.PublicURL); err == nil && public.Host != "" && public.Path == "" {
		c.PublicURL += c.Prefix
	}
	c.NodeURL = strings.TrimRight(strings.TrimSpace(c.NodeURL), "/")
	if node, err := url.Parse(c.NodeURL); err == nil && node.Path == c.Prefix {
		c.NodeURL = strings.TrimSuffix(c.NodeURL, c.Prefix)
	}
	c.Zone = cmp.Or(strings.TrimSpace(c.Zone), "UTC")
	c.TablePrefix = cmp.Or(c.TablePrefix, defaultTablePrefix)
	c.MaxConnections = cmp.Or(c.MaxConnections, defaultMaxConnections)
	c.BodyBudget = cmp.Or(c.BodyBudget, budget.Default)
	c.LogBudget = cmp.Or(c.LogBudget, defaultLogBudget)
	return c
}

func cleanPrefix(prefix string) string { return strings.TrimSuffix(path.Join("/", prefix), "/") }

// publicPath is where browsers see the scheduler. A proxy in front may add to the prefix.
func (c Config) publicPath() string {
	if public, err := url.Parse(c.PublicURL); err == nil && c.PublicURL != "" {
		return public.EscapedPath()
	}
	return (&url.URL{Path: c.Prefix}).EscapedPath()
}

// pagesPrefix is where requests for pages arrive, unless it has been stripped.
func (c Config) pagesPrefix() string {
	if public, err := url.Parse(c.PublicURL); err == nil && c.Prefix == "" {
		return cleanPrefix(public.Path)
	}
	return c.Prefix
}

// machineURL is where others reach Scheduler.Machines, or empty.
func (c Config) machineURL() string {
	if root, found := strings.CutSuffix(c.PublicURL, c.Prefix); found && root != "" {
		return root + c.MachinePrefix
	}
	return c.PublicURL
}

func (c Config) validate() error {
	public, err := url.Parse(c.PublicURL)
	switch {
	case c.DB == nil:
		return job.Invalid("DB", "it is nil; pass the host's *gorm.DB, or one from database.Open")
	case c.MaxConnections < 0:
		return job.Invalid("MaxConnections", "it is negative; leave it out for %d", defaultMaxConnections)
	case c.BodyBudget < budget.Least:
		return job.Invalid("BodyBudget", "it is under 64 MiB, which the largest request needs; leave it out for 128 MiB")
	case c.LogBudget < 0:
		return job.Invalid("LogBudget", "it is negative; leave it out for 2 GiB")
	case c.PublicURL != "" && (err != nil || public.Host == "" || public.Scheme != "http" && public.Scheme != "https" || strings.ContainsAny(c.PublicURL, "?#")):
		return job.Invalid("PublicURL", "write it like https://shop.example/jobs, without a query")
	}
	for name, allocator := range c.Allocators {
		if allocator == nil || name == "" || name == job.AllocateEven || name == job.AllocateOdevity || name == job.AllocateRotate {
			return job.Invalid("Allocators", "%q needs a function, and a name other than those of the built-in allocations", name)
		}
	}
	return cmp.Or(c.validateAccess(), c.validatePlugins())
}

func (c Config) validatePlugins() error {
	node, err := url.Parse(c.NodeURL)
	if (len(c.Gateways) > 0 || c.NodeURL != "") && (err != nil || node.Hostname() == "" || c.NodeURL != node.Scheme+"://"+node.Host || node.Scheme != "http" && node.Scheme != "https") {
		return job.Invalid("NodeURL", "gateways need this node's own address, like http://10.0.0.5:8080, with no path other than the prefix")
	}
	return cmp.Or(checkPlugins("Sinks", c.Sinks), checkPlugins("Channels", c.Channels), checkPlugins("Gateways", c.Gateways))
}

func checkPlugins[P comparable](field string, plugins map[string]P) error {
	var none P
	for name, plugin := range plugins {
		if name == "" || len(name) > job.MaxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || plugin == none {
			return job.Invalid(field, "%q needs a value, and a name of one line and at most %d bytes", name, job.MaxNameBytes)
		}
	}
	return nil
}

func (c Config) validateAccess() error {
	_, badLoginURL := url.Parse(c.LoginURL)
	switch {
	case c.Access != nil && c.Authorizer != nil:
		return job.Invalid("Authorizer", "it decides instead of Access; set only one of them")
	case c.LocalAccounts && c.Access == nil:
		return job.Invalid("LocalAccounts", "accounts need roles; set Access to rbac.New(rbac.Config{})")
	case c.LocalAccounts && c.Console == nil:
		return job.Invalid("LocalAccounts", "accounts need a page to sign in on; set Console to adminui.New(adminui.Config{})")
	case len(c.Auth) > 0 && c.Access == nil && c.Authorizer == nil:
		return job.Invalid("Auth", "signing in grants nothing by itself; set Access to rbac.New(…), with a binding for the first admin")
	case badLoginURL != nil || c.LoginURL != "" && len(c.Auth) == 0:
		return job.Invalid("LoginURL", "it must be a URL or a path, and needs a member of Auth that knows the host's users")
	case c.LoginLifetime < time.Second:
		return job.Invalid("LoginLifetime", "it is under a second; leave it out for 12 hours")
	case c.AuditAge < time.Hour:
		return job.Invalid("AuditAge", "it is under an hour; leave it out for 365 days")
	case c.XXLJob.AdminAPI && c.Access == nil && c.Authorizer == nil && c.AdminToken == "":
		return job.Invalid("XXLJob", "nobody could use the admin endpoints; set Access to rbac.New(…)")
	case c.XXLJob.Token != "" && (!c.XXLJob.AdminAPI || c.SecretKey == ""):
		return job.Invalid("XXLJob", "its token is for the executors that the admin endpoints make, and needs those and a secret key")
	case slices.Contains(c.Auth, nil):
		return job.Invalid("Auth", "a member is nil")
	}
	named := map[string]bool{}
	for _, provider := range access.Providers(c.Auth) {
		name, _ := provider.Describe()
		switch {
		case named[name]:
			return job.Invalid("Auth", "two providers are called %q; give each a name of its own", name)
		case strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "":
			return job.Invalid("Auth", "provider %q needs a name of lower-case letters, digits and hyphens", name)
		case c.PublicURL == "":
			return job.Invalid("PublicURL", "provider %q must know where to send people back; set it, like https://shop.example/jobs", name)
		}
		named[name] = true
	}
	return nil
}
