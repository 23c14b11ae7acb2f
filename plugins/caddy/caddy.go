// Package caddy keeps one route in Caddy, through its admin API, with an
// upstream for each node.
package caddy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/gateway"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

const (
	checkEvery = time.Second
	// drain leaves room for a health check that comes late, and for the requests before it.
	drain = 3 * checkEvery
	// maxBreaks is how many broken connections are blamed on reloads, each of which restarts the admin API.
	maxBreaks = 5
)

// Gateway is a [job.Gateway]. It needs no closing.
type Gateway struct {
	cfg   Config
	admin *gateway.API
	// joined is set once the route has had this node's settings.
	joined atomic.Bool
}

var _ job.Gateway = (*Gateway)(nil)

// New checks the configuration. It does not call Caddy.
func New(cfg Config) (*Gateway, error) {
	cfg = cfg.withDefaults()
	admin, err := gateway.NewAPI(cfg.Address, cfg.CAFile, "")
	if err != nil {
		return nil, err
	}
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	return &Gateway{cfg: cfg, admin: admin}, nil
}

// Register adds the node to the route, and the route to Caddy, where they are
// missing. The route has the settings of the node that joined last, so nodes
// that disagree during a rolling deploy do not take turns at reloading Caddy.
func (g *Gateway) Register(ctx context.Context, r job.Registration) error {
	node, err := gateway.ParseNode(r.Address)
	if err != nil {
		return err
	}
	// It starts over whenever someone else has changed the configuration between its reading and its writing.
	for breaks := 0; ; {
		err := g.join(ctx, r, node)
		switch {
		case err == nil:
			g.joined.Store(true)
			return nil
		case errors.Is(err, outbound.ErrNoReply) && breaks < maxBreaks:
			breaks++
		case outbound.Status(err) != http.StatusPreconditionFailed:
			return err
		}
		if wait.Sleep(ctx, rand.N(200*time.Millisecond)) != nil {
			return err
		}
	}
}

func (g *Gateway) join(ctx context.Context, r job.Registration, node gateway.Node) error {
	reply, err := g.admin.Call(ctx, http.MethodGet, "/config/", nil, nil)
	if err != nil {
		return fmt.Errorf("read Caddy's configuration: %w", err)
	}
	var s *site
	if json.Unmarshal(reply.Body, &s) != nil || reply.ETag == "" {
		return errors.New("the address must be that of the admin API of Caddy 2.6 or later, which answers with JSON and an ETag")
	}
	e, err := g.plan(ctx, s, r, node)
	if e == nil {
		return err
	}
	if _, err := g.admin.Call(ctx, e.method, e.path, http.Header{"If-Match": {reply.ETag}}, e.body); err != nil {
		return fmt.Errorf("change Caddy's configuration: %w", err)
	}
	return nil
}

// plan returns the edit that a site needs, or nil.
func (g *Gateway) plan(ctx context.Context, s *site, r job.Registration, node gateway.Node) (*edit, error) {
	current, path, err := s.find(g.cfg.ID)
	if err != nil {
		return nil, err
	}
	upstreams := current.proxy().Upstreams
	if !slices.ContainsFunc(upstreams, func(u upstream) bool { return u.Dial == node.HostPort() }) {
		if !g.joined.Load() {
			upstreams = g.withoutUnhealthy(ctx, upstreams)
		}
		upstreams = append(upstreams, upstream{ID: g.cfg.ID + "-" + node.HostPort(), Dial: node.HostPort()})
	} else if g.joined.Load() {
		return nil, nil
	}
	wanted := g.cfg.route(r, node, upstreams)
	switch {
	case path == "":
		return s.add(g.cfg, wanted, r.Prefix == "" && g.cfg.Host == "")
	case reflect.DeepEqual(wanted, current):
		return nil, nil
	}
	return &edit{http.MethodPatch, path, wanted}, nil
}

// withoutUnhealthy clears out stopped and killed nodes, at a moment when a
// reload is due anyway. One that recovers adds itself again. Only Caddy's
// metrics tell the outcome of its checks, and without them all are kept.
func (g *Gateway) withoutUnhealthy(ctx context.Context, upstreams []upstream) []upstream {
	if len(upstreams) == 0 {
		return nil
	}
	metrics, _ := g.admin.Call(ctx, http.MethodGet, "/metrics", nil, nil)
	return slices.DeleteFunc(slices.Clone(upstreams), func(u upstream) bool {
		return bytes.Contains(metrics.Body, fmt.Appendf(nil, "\ncaddy_reverse_proxy_upstreams_healthy{upstream=%q} 0\n", u.Dial))
	})
}

// Withdraw only waits for Caddy's health check to find that the node is stopping.
// That fails no request, whereas a change makes Caddy reload and cut its clients' connections.
func (g *Gateway) Withdraw(ctx context.Context, _ job.Registration) error {
	return gateway.Drain(ctx, drain)
}
