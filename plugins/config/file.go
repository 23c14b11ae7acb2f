package config

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"

	"github.com/belfryhq/belfry/internal/yamlfile"
	"github.com/belfryhq/belfry/module/job"
)

// File is a parsed configuration file. The zero File sets nothing.
type File struct{ doc document }

type document struct {
	Place yamlfile.Place

	Zone           string `json:"zone"`
	PublicURL      string `json:"public_url"`
	NodeURL        string `json:"node_url"`
	TablePrefix    string `json:"table_prefix"`
	SkipMigrations *bool  `json:"skip_migrations"`
	MaxConnections int    `json:"max_connections"`
	Scripts        *bool  `json:"scripts"`
	LogBudgetMB    int64  `json:"log_budget_mb"`
	BodyBudgetMB   int64  `json:"body_budget_mb"`
	HTTPJobs       struct {
		Allow []network `json:"allow"`
	} `json:"http_jobs"`

	XXLJob xxlJobConfig `json:"xxl_job"`

	Auth           authConfig   `json:"auth"`
	Access         accessConfig `json:"access"`
	TrustedProxies []network    `json:"trusted_proxies"`
	AuditAge       job.Duration `json:"audit_age"`

	Sinks    []sinkEntry    `json:"log_sinks"`
	Gateways []gatewayEntry `json:"gateways"`
	Channels []channelEntry `json:"alert_channels"`
}

// Parse checks a file's form, and opens nothing. Its errors begin with name, and are of kind [job.ErrInvalid].
func Parse(name string, data []byte) (*File, error) {
	// A file that failed to be written must not swap single sign-on for local accounts.
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, job.Errorf(job.ErrInvalid, "%s: the file is empty; for the defaults, write {} in it", name)
	}
	documents, err := yamlfile.Decode[document](name, data, "settings")
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return &File{}, nil
	case len(documents) > 1:
		return nil, documents[1].Place.Errorf("", "a second document begins; remove the --- above")
	}
	d := documents[0]
	if err := cmp.Or(checkList(d.Auth.Plugins), checkList(d.Sinks), checkList(d.Gateways), checkList(d.Channels)); err != nil {
		return nil, err
	}
	return &File{d}, nil
}

func prefixes(networks []network) (all []netip.Prefix) {
	for _, n := range networks {
		all = append(all, netip.Prefix(n))
	}
	return all
}

// network is a CIDR range or a single address.
type network netip.Prefix

func (n *network) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if address, notOne := netip.ParseAddr(string(text)); notOne == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return fmt.Errorf("%q is not an address or a range; write 127.0.0.1 or 127.0.0.0/8", text)
	}
	*n = network(prefix)
	return nil
}
