package gateways_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/caddy"
)

func caddyGateway(t *testing.T, cfg caddy.Config) *caddy.Gateway {
	gateway, err := caddy.New(cfg)
	check(t, err)
	return gateway
}

func startShop(t *testing.T) (site, admin string) {
	listen := freeAddress(t)
	server, admin := newCaddy(t, shop(listen))
	server.start()
	return "http://" + listen, admin
}

func remove(t *testing.T, url string) {
	t.Helper()
	if r := sendPastReload(t, http.MethodDelete, url); r.status != http.StatusOK {
		t.Fatal(r)
	}
}

func TestCaddyNodesJoinTogether(t *testing.T) {
	t.Parallel()
	site, admin := startShop(t)
	before := get(t, admin+"/config/").body

	var joined []string
	var nodes sync.WaitGroup
	for i := range 8 {
		n, gateway := newStandIn(t, fmt.Sprint(i)), caddyGateway(t, caddy.Config{Address: admin})
		joined = append(joined, n.Listener.Addr().String())
		nodes.Go(func() {
			if err := gateway.Register(t.Context(), n.Registration); err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()

	var upstreams []struct{ Dial string }
	check(t, json.Unmarshal([]byte(get(t, admin+"/id/belfry/handle/1/upstreams").body), &upstreams))
	var listed []string
	for _, upstream := range upstreams {
		listed = append(listed, upstream.Dial)
	}
	slices.Sort(listed)
	if slices.Sort(joined); !slices.Equal(listed, joined) {
		t.Errorf("the upstreams are %v, not %v", listed, joined)
	}
	if r := get(t, site+"/basket"); r.body != "the shop" {
		t.Errorf("the site answers %+v", r)
	}
	remove(t, admin+"/id/belfry-"+joined[0])
	remove(t, admin+"/id/belfry")
	if after := get(t, admin+"/config/").body; after != before {
		t.Errorf("apart from the route, the configuration was\n%s\nand is\n%s", before, after)
	}
}

func TestCaddyIsChangedOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	site, admin := startShop(t)
	target, err := url.Parse(admin)
	check(t, err)
	var writes atomic.Int64
	counter := httptest.NewServer(&httputil.ReverseProxy{Transport: newConnections.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(target); r.In.Method != http.MethodGet {
			writes.Add(1)
		}
	}})
	defer counter.Close()
	expect := func(want int64, when string, err error) {
		t.Helper()
		check(t, err)
		if got := writes.Swap(0); got != want {
			t.Errorf("%d changes %s, want %d", got, when, want)
		}
	}

	ctx, cfg := t.Context(), caddy.Config{Address: counter.URL}
	old, next := newStandIn(t, "old"), newStandIn(t, "new")
	next.Routes = append(next.Routes, job.Route{Method: http.MethodGet, Path: prefix + "/debug", Internal: true})
	first, second := caddyGateway(t, cfg), caddyGateway(t, cfg)
	expect(1, "for the first node", first.Register(ctx, old.Registration))
	expect(0, "after a restart with the same settings", caddyGateway(t, cfg).Register(ctx, old.Registration))
	expect(1, "for a node of another version", second.Register(ctx, next.Registration))
	expect(0, "for the older node's repetition", first.Register(ctx, old.Registration))
	expect(0, "for the newer node's repetition", second.Register(ctx, next.Registration))
	if r := get(t, site+prefix+"/debug"); r.status != http.StatusNotFound || r.node != "" {
		t.Errorf("the newer node's internal route is answered with %+v", r)
	}
	cfg.ExposeInternal = true
	expect(1, "after a restart with other settings", caddyGateway(t, cfg).Register(ctx, next.Registration))
	old.stopping.Store(true)
	expect(0, "for a withdrawal", first.Withdraw(ctx, old.Registration))
	awaitNodes(t, site, []string{"new"})
	old.stopping.Store(false)
	expect(0, "for a node that is back", caddyGateway(t, cfg).Register(ctx, old.Registration))
	awaitNodes(t, site, []string{"new", "old"})
}

func TestCaddyLosesADeadNodeWhenTheNextJoins(t *testing.T) {
	t.Parallel()
	site, admin := startShop(t)
	dead, alive, next := newStandIn(t, "dead"), newStandIn(t, "alive"), newStandIn(t, "next")
	join := func(n standIn) {
		check(t, caddyGateway(t, caddy.Config{Address: admin}).Register(t.Context(), n.Registration))
	}
	// A request on a connection that dies may have been read, and is rightly not sent again.
	dead.Config.SetKeepAlivesEnabled(false)
	join(dead)
	join(alive)
	awaitNodes(t, site, []string{"alive", "dead"})
	dead.Close()
	for range 20 {
		_, err := callAPI(newConnections, site)
		check(t, err)
	}
	eventually(t, answers(admin+"/metrics", fmt.Sprintf("healthy{upstream=%q} 0", dead.Listener.Addr())))
	join(next)
	if route := get(t, admin+"/id/belfry").body; strings.Contains(route, dead.Listener.Addr().String()+`"`) {
		t.Errorf("the dead node is still in %s", route)
	}
	awaitNodes(t, site, []string{"alive", "next"})
}

func TestCaddyWithoutAServerOrRoutes(t *testing.T) {
	t.Parallel()
	for name, rest := range map[string]string{
		"no apps":    "",
		"no http":    `,"apps":{}`,
		"no servers": `,"apps":{"http":{}}`,
		"no routes":  `,"apps":{"http":{"servers":{"belfry":{"listen":["LISTEN"]}}}}`,
		"a site":     shop(freeAddress(t)),
	} {
		t.Run(name, func(t *testing.T) {
			listen := freeAddress(t)
			server, admin := newCaddy(t, strings.ReplaceAll(rest, "LISTEN", listen))
			server.start()
			check(t, caddyGateway(t, caddy.Config{Address: admin, Listen: listen}).Register(t.Context(), newStandIn(t, "a").Registration))
			awaitNodes(t, "http://"+listen, []string{"a"})
		})
	}
}

func TestCaddyKeepsItsSiteFromANodeWithoutAPrefix(t *testing.T) {
	t.Parallel()
	site, admin := startShop(t)
	n := newStandIn(t, "a")
	n.Prefix = ""
	check(t, caddyGateway(t, caddy.Config{Address: admin}).Register(t.Context(), n.Registration))
	if r := get(t, site+"/basket"); r.body != "the shop" {
		t.Errorf("the site answers %+v", r)
	}
	remove(t, admin+"/config/apps/http/servers/srv0/routes/0")
	awaitNodes(t, site, []string{"a"})
}
