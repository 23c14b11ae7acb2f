package xxljob

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/belfryhq/belfry/module/internal/work"
)

// ErrNotSent marks a call that was certainly never written, so that it is safe
// to make it again, here or elsewhere.
var ErrNotSent = errors.New("not sent")

const (
	// maxReplyBytes bounds every reply, and so the size of a log page.
	maxReplyBytes = 4 << 20
	// maxExcerptBytes is how much of an error page goes into an error.
	maxExcerptBytes = 200
	// statusClientClosed is how nginx says that it gave up on a forwarded call.
	statusClientClosed = 499
)

// NewTransport returns a transport that suits executors.
func NewTransport() *http.Transport {
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		TLSHandshakeTimeout:    3 * time.Second,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    64,
		MaxResponseHeaderBytes: 1 << 20,
		// A trigger written just as the executor closes an idle connection has
		// an unknown outcome, so we close first. Node waits least: 5 seconds.
		IdleConnTimeout: 4 * time.Second,
	}
}

// post makes one call and returns the body of its HTTP 200 reply. With
// errTooLarge it returns the start of that body.
func (c *Client) post(ctx context.Context, to Target, name string, body []byte) ([]byte, error) {
	var progress progress
	req, err := newRequest(progress.watch(ctx), to, name, body)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		if progress.neverWrote(err) {
			return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
		}
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := readAtMost(resp.Body, maxReplyBytes)
	if resp.StatusCode != http.StatusOK {
		return nil, statusError(resp.StatusCode, reply)
	}
	if err != nil {
		return reply, unreadable(err)
	}
	return reply, nil
}

func newRequest(ctx context.Context, to Target, name string, body []byte) (*http.Request, error) {
	// Java matches the path literally, so there must be exactly one slash.
	url := strings.TrimRight(strings.TrimSpace(to.Address), "/") + "/" + name
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// The transport rejects these too, but in a way that proves nothing to us.
	if !isHTTP(req.URL) {
		return nil, errors.New("the executor's address is not an http or https URL")
	}
	if strings.ContainsFunc(to.Token, unicode.IsControl) || strings.ContainsFunc(to.AppName, unicode.IsControl) {
		return nil, errors.New("the executor's token or name holds a control character")
	}
	// Executors run a repeated trigger twice. No transport can replay a request
	// whose body it cannot get again.
	req.GetBody = nil
	req.Header["Content-Type"] = []string{"application/json;charset=UTF-8"}
	req.Header[tokenHeader] = []string{to.Token}
	req.Header[appNameHeader] = []string{to.AppName}
	return req, nil
}

// progress is how far the transport got with one request.
type progress struct {
	trace             httptrace.ClientTrace
	sought, connected atomic.Bool
}

func (p *progress) watch(ctx context.Context) context.Context {
	p.trace.GetConn = func(string) { p.sought.Store(true) }
	p.trace.GotConn = func(httptrace.GotConnInfo) { p.connected.Store(true) }
	return httptrace.WithClientTrace(ctx, &p.trace)
}

func (p *progress) neverWrote(err error) bool {
	if p.connected.Load() {
		return false
	}
	if p.sought.Load() {
		return true
	}
	// This transport reports no progress, so only the error can prove anything.
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// statusError is a refusal only for statuses that rule out a run. A proxy may
// answer with a timeout or a server error after it has forwarded the call.
func statusError(status int, body []byte) error {
	message := fmt.Sprintf("HTTP %d", status)
	if excerpt := bytes.TrimSpace(body[:min(len(body), maxExcerptBytes)]); len(excerpt) > 0 {
		message += ": " + work.AsText(string(excerpt))
	}
	if status < 300 || status >= 500 || status == http.StatusRequestTimeout || status == statusClientClosed {
		return errors.New(message)
	}
	return &Refusal{Message: message, status: status}
}

// envelope is an executor's reply. Version 3.3 renamed content to data.
type envelope struct {
	Code    int             `json:"code"`
	Message text            `json:"msg"`
	Content json.RawMessage `json:"content"`
	Data    json.RawMessage `json:"data"`
}

// openReply decodes a reply, and returns a *Refusal unless it reports success.
func openReply(body []byte) (envelope, error) {
	reply, err := decodeReply(body)
	switch {
	case err != nil:
		return reply, unreadable(err)
	case reply.Code == 0:
		return reply, unreadable(errors.New("it has no code"))
	case reply.Code != CodeSuccess:
		message := cmp.Or(string(reply.Message), fmt.Sprintf("refused with code %d", reply.Code))
		return reply, &Refusal{Message: message, code: reply.Code}
	}
	return reply, nil
}

func decodeReply(body []byte) (envelope, error) {
	if !isArray(body) {
		var reply envelope
		err := json.Unmarshal(body, &reply)
		return reply, err
	}
	// The Go executor refuses a trigger with the body of a callback.
	var first [1]callback
	err := json.Unmarshal(body, &first)
	result := first[0].result()
	return envelope{Code: result.Code, Message: text(work.AsText(result.Message))}, err
}

func unreadable(cause error) error {
	return fmt.Errorf("unreadable reply from the executor: %w", cause)
}
