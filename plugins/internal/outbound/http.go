package outbound

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// maxReply has room for a gateway's whole configuration.
	maxReply   = 32 << 20
	maxRefusal = 64 << 10
)

// ErrNoReply is wrapped by the error of a call whose connection failed.
var ErrNoReply = errors.New("no reply")

// Client calls one URL, of which errors name only the host.
type Client struct {
	// Authorization, if set, is sent as that header.
	Authorization string

	url     *url.URL
	http    *http.Client
	secrets []string
}

// NewClient returns a client that follows no redirect. Its errors leave out
// the secrets and the parts of the URL, even if the other side repeats them.
func NewClient(u *url.URL, caFile string, secrets ...string) (*Client, error) {
	config, err := TLS(caFile)
	if err != nil {
		return nil, err
	}
	secrets = slices.Concat(secrets, tokensIn(u))
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return &Client{url: u, secrets: secrets, http: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: 30 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// tokensIn returns the parts of a URL that are long enough to be a credential.
func tokensIn(u *url.URL) []string {
	parts := strings.Split(u.Path, "/")
	parts = append(parts, strings.FieldsFunc(u.EscapedPath()+"/"+u.RawQuery, func(r rune) bool { return strings.ContainsRune("/&=", r) })...)
	for _, values := range u.Query() {
		parts = append(parts, values...)
	}
	password, _ := u.User.Password()
	return append(slices.DeleteFunc(parts, func(s string) bool { return len(s) < 8 }), password)
}

// statusError is a reply other than 2xx.
type statusError struct {
	error
	status int
}

// Status returns that of the reply that an error of Do is about, or 0 if there was none.
func Status(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.status
	}
	return 0
}

// Request is one call. The zero Request posts nothing to the client's URL.
type Request struct {
	// Method defaults to POST.
	Method string
	// Path and Query are added to the URL's own.
	Path  string
	Query url.Values
	// Header may replace the content type, which is JSON.
	Header http.Header
	Body   []byte
	// Close keeps the connection from being used again.
	Close bool
}

// Reply is a 2xx reply.
type Reply struct {
	Body []byte
	// Cut is set if Body is only the beginning.
	Cut  bool
	ETag string
}

// Do returns an error for any reply but a 2xx.
func (c *Client) Do(ctx context.Context, r Request) (Reply, error) {
	u := *c.url
	if r.Path != "" {
		u = *u.JoinPath(r.Path)
	}
	if len(r.Query) > 0 {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+r.Query.Encode(), "&")
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, http.MethodPost), u.String(), bytes.NewReader(r.Body))
	if err != nil {
		return Reply{}, c.failed(err)
	}
	request.Close = r.Close
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	request.Header.Set("User-Agent", "Belfry")
	if c.Authorization != "" {
		request.Header.Set("Authorization", c.Authorization)
	}
	maps.Copy(request.Header, r.Header)
	response, err := c.http.Do(request)
	if err != nil {
		return Reply{}, c.failed(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		said, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status says enough
		return Reply{}, &statusError{c.Refusal(fmt.Sprintf("%d %s", response.StatusCode, said)), response.StatusCode}
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return Reply{}, c.failed(err)
	}
	// Older versions of Caddy send the ETag as a trailer.
	return Reply{Body: body, Cut: len(body) == maxReply, ETag: cmp.Or(response.Header.Get("Etag"), response.Trailer.Get("Etag"))}, nil
}

// Refusal returns an error of one short line that quotes what the other side said.
func (c *Client) Refusal(said string) error {
	for _, secret := range c.secrets {
		said = strings.ReplaceAll(said, secret, "***")
	}
	return fmt.Errorf("%s answered %s", c.url.Host, strings.Join(strings.Fields(fmt.Sprintf("%.300s", said)), " "))
}

func (c *Client) failed(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("%w from %s: %w", ErrNoReply, c.url.Host, err)
}

// Close ends the idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}
