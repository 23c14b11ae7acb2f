// Package gateway has what the built-in gateways share: calls to an admin API,
// and the pattern that keeps internal routes closed.
package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// API is a gateway's admin API. It keeps no connection open, so it needs no
// closing, and does not trip over one that a reload has ended.
type API struct{ client *outbound.Client }

// NewAPI checks the keys "address" and "ca_file". The token, if any, is sent as a bearer token.
func NewAPI(address, caFile, token string) (*API, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !isPlainURL(base) || strings.ContainsAny(address, "?#") {
		return nil, job.Invalid("address", "give a URL that begins with http:// or https://, without a query or a password")
	}
	client, err := outbound.NewClient(base, caFile, token)
	if err != nil {
		return nil, err
	}
	if token != "" {
		client.Authorization = "Bearer " + token
	}
	return &API{client}, nil
}

// Call sends body, unless it is nil, as JSON.
func (a *API) Call(ctx context.Context, method, path string, header http.Header, body any) (reply outbound.Reply, err error) {
	r := outbound.Request{Method: method, Path: path, Header: header, Close: true}
	if body != nil {
		if r.Body, err = json.Marshal(body); err != nil {
			return reply, err
		}
	}
	reply, err = a.client.Do(ctx, r)
	if reply.Cut {
		return outbound.Reply{}, fmt.Errorf("the reply to %s is too large", path)
	}
	return reply, err
}

// Drain gives a gateway time to notice that the node is leaving.
func Drain(ctx context.Context, d time.Duration) error {
	if err := wait.Sleep(ctx, d); err != nil {
		return fmt.Errorf("the node is leaving, but could not wait %s for the gateway to notice; give Stop more than twice that: %w", d, err)
	}
	return nil
}
