// Package client calls a Belfry installation over the network. A [Client]
// implements [job.API], with the results and errors of a scheduler in process.
package client

import (
	"cmp"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/belfryhq/belfry/module/internal/dialling"
	"github.com/belfryhq/belfry/module/job"
)

// Config says where the scheduler is and who is calling. Only URLs is required.
type Config struct {
	// URLs are nodes of one installation, each with its prefix, such as
	// "https://shop.example/jobs". Calls go to the first until it fails.
	URLs []string
	// Token is sent as a bearer token. Empty sends none.
	Token string
	// HTTPClient makes the calls. Redirects are never followed. It defaults to one
	// that gives a node five seconds to accept a connection and a minute to answer.
	HTTPClient *http.Client
}

// Client is safe for concurrent use.
type Client struct {
	nodes   []*node
	current atomic.Int64
	// own is nil if the HTTP client is the caller's.
	own *http.Client
}

var _ job.API = (*Client)(nil)

// New checks the configuration. It connects to nothing until the first call.
func New(cfg Config) (*Client, error) {
	urls, badURL := dialling.URLs(cfg.URLs)
	token, badToken := dialling.Token(cfg.Token)
	if err := cmp.Or(badURL, badToken); err != nil {
		return nil, err
	}
	c := &Client{}
	if cfg.HTTPClient == nil {
		c.own = newHTTPClient()
	}
	httpClient := dialling.WithToken(*cmp.Or(cfg.HTTPClient, c.own), token)
	for _, url := range urls {
		transport := connecthttp.NewTransport(httpClient, url,
			connecthttp.WithSendMaxBytes(job.MaxRequestBytes),
			// A page of jobs with their scripts has no useful bound.
			connecthttp.WithReadMaxBytes(0),
		)
		c.nodes = append(c.nodes, newNode(connect.NewClient(transport)))
	}
	return c, nil
}

// Close closes the idle connections of the default HTTP client.
func (c *Client) Close() {
	if c.own != nil {
		c.own.CloseIdleConnections()
	}
}

func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     30 * time.Second,
		},
		Timeout: time.Minute,
	}
}
