package oidc

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

const (
	callTimeout  = 5 * time.Second
	maxReplySize = 1 << 20
)

// metadata is what a provider tells everyone: its discovery document and its keys.
type metadata struct {
	gooidc.ProviderConfig
	EndSessionURL string   `json:"end_session_endpoint"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
	// NamesItself promises the iss parameter of RFC 9207.
	NamesItself bool `json:"authorization_response_iss_parameter_supported"`

	provider *gooidc.Provider
	keys     []jose.JSONWebKey
}

func discover(ctx context.Context, client *http.Client, issuer string) (*metadata, error) {
	provider, err := gooidc.NewProvider(gooidc.ClientContext(ctx, client), issuer)
	pub := &metadata{provider: provider}
	if err == nil {
		err = provider.Claims(pub)
	}
	if err != nil {
		return nil, fmt.Errorf("discover %s: %w", issuer, err)
	}
	for _, endpoint := range []string{pub.AuthURL, pub.TokenURL, pub.UserInfoURL, pub.JWKSURL, pub.EndSessionURL} {
		u, err := url.Parse(endpoint)
		if endpoint != "" && (err != nil || !outbound.IsWebURL(u) || u.Scheme == "http" && !strings.HasPrefix(issuer, "http:")) {
			return nil, fmt.Errorf("%s publishes the endpoint %q, which is no https URL", issuer, endpoint)
		}
	}
	if pub.keys, err = fetchKeys(ctx, client, pub.JWKSURL); err != nil {
		return nil, fmt.Errorf("fetch the keys of %s: %w", issuer, err)
	}
	return pub, nil
}

// boundedClient copies the host's client, and limits each call in time and size.
func boundedClient(host *http.Client, trust *tls.Config) *http.Client {
	// Calls are rare, and an idle connection would leave goroutines behind.
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true}}
	if host != nil {
		client = *host
	}
	if client.Timeout <= 0 || client.Timeout > callTimeout {
		client.Timeout = callTimeout
	}
	client.Transport = boundedReplies{cmp.Or(client.Transport, http.DefaultTransport)}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

type boundedReplies struct{ next http.RoundTripper }

func (b boundedReplies) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := b.next.RoundTrip(r)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, maxReplySize)
	}
	return reply, err
}
