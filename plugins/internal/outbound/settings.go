// Package outbound has what the built-in plugins share for calling another
// system: secrets, certificates, and HTTP whose errors give no secret away.
package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

// Secret returns the value of a key, or of the environment variable that its twin, key_env, names.
func Secret(key, value, variable string) (string, error) {
	if variable == "" {
		return value, nil
	}
	if value != "" {
		return "", job.Invalid(key+"_env", "give %s or %s_env, not both", key, key)
	}
	value = strings.TrimSpace(os.Getenv(variable))
	if value == "" {
		return "", job.Invalid(key+"_env", "the environment variable %q is unset or empty", variable)
	}
	return value, nil
}

// URL parses the key "url", or its twin "url_env". Its errors do not repeat the URL, which may be a secret.
func URL(value, variable string) (*url.URL, error) {
	value, err := Secret("url", value, variable)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(strings.TrimSpace(value))
	if err == nil && IsWebURL(u) {
		return u, nil
	}
	if variable != "" {
		return nil, job.Invalid("url_env", "the environment variable %q must hold a URL that begins with https:// or http://", variable)
	}
	return nil, job.Invalid("url", "give a URL that begins with https:// or http://")
}

// IsWebURL reports whether u has a host, and the scheme http or https.
func IsWebURL(u *url.URL) bool {
	return u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// TLS trusts only the certificates in the PEM file of the key "ca_file", or without one the system's.
func TLS(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, job.Invalid("ca_file", "%v", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, job.Invalid("ca_file", "%s holds no certificate in PEM format", caFile)
	}
	return config, nil
}
