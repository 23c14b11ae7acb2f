package gateway

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// Node is the parsed address of a [job.Registration].
type Node struct {
	Scheme, Host string
	Port         int
}

// ParseNode refuses a path, which neither gateway could put in front of a request's.
func ParseNode(address string) (Node, error) {
	u, err := url.Parse(address)
	if err == nil && isPlainURL(u) && strings.Trim(u.Path, "/") == "" {
		port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 16)
		if err == nil {
			return Node{Scheme: u.Scheme, Host: u.Hostname(), Port: int(port)}, nil
		}
	}
	return Node{}, job.Errorf(job.ErrInvalid, "write the node's URL like http://10.0.0.5:8080, without a path")
}

// HostPort is what a gateway dials.
func (n Node) HostPort() string { return net.JoinHostPort(n.Host, strconv.Itoa(n.Port)) }

func isPlainURL(u *url.URL) bool { return outbound.IsWebURL(u) && u.User == nil }

const lettersAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789"

// CheckName checks a key whose value becomes part of paths and labels.
func CheckName(key, name string) error {
	if strings.Trim(name, lettersAndDigits+"-") != "" {
		return job.Invalid(key, "%q may hold only lower-case letters, digits and hyphens", name)
	}
	return nil
}

// CheckHost checks the key "host", which may be empty.
func CheckHost(host string) error {
	if strings.Trim(strings.ToLower(host), lettersAndDigits+"-._") != "" {
		return job.Invalid("host", "give one name, like jobs.example.com, without a scheme or a port")
	}
	return nil
}

// InternalPaths returns a regular expression for the paths that may lead to an
// internal route. A node decodes and cleans a path before routing it, and a
// gateway may not have. So slashes count also when doubled or encoded, and any
// path with a dot segment matches.
func InternalPaths(r job.Registration) string {
	var patterns []string
	for _, route := range r.Routes {
		if !route.Internal {
			continue
		}
		patterns = append(patterns, pattern(route.Path))
		// A node also understands paths without its prefix, and under one like /api they can arrive.
		if bare := strings.TrimPrefix(route.Path, r.Prefix); strings.HasPrefix(bare+"/", r.Prefix+"/") {
			patterns = append(patterns, pattern(bare))
		}
	}
	slices.Sort(patterns)
	dotSegment := `.*` + slashes + `(\.|%2e)(\.|%2e)?(` + slashes + `.*)?`
	return `(?is)^(` + strings.Join(append(slices.Compact(patterns), dotSegment), "|") + `)(/|%2f)*$`
}

const slashes = `(/|%2f)+`

func pattern(path string) string {
	segments := strings.Split(strings.TrimSuffix(path, "/"), "/")
	for i, segment := range segments {
		segments[i] = regexp.QuoteMeta(segment)
		if strings.HasPrefix(segment, "{") {
			segments[i] = `[^/]+`
		}
	}
	return strings.Join(segments, slashes)
}
