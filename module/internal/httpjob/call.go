// Package httpjob makes the call of an HTTP job, at most once, and takes the
// results that targets report later.
package httpjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// Caller makes calls. It is safe for concurrent use.
type Caller struct{ transport *transport }

// New returns a caller with the TLS and proxy settings of the host's client,
// which may be nil. allow lists exceptions to the outbound guard.
func New(host *http.Client, allow []netip.Prefix) *Caller {
	return &Caller{newTransport(host, guard{slices.Clone(allow)})}
}

// Close releases the connections. Calls in progress end with their contexts.
func (c *Caller) Close() { c.transport.close() }

// Call is one attempt of an HTTP job.
type Call struct {
	// Request has its variables filled in and its secrets opened.
	Request job.HTTPRequest
	// Task's Params are the body, where Request says so, and its Timeout is enforced.
	Task work.Task
	// ReportURL is where the target of an Async request reports.
	ReportURL string
}

// Do makes the call. If an Async target accepts it and will report later, the
// result's state is job.Running.
func (c *Caller) Do(ctx context.Context, call Call) (result work.Result, accepted bool) {
	state, text := c.do(ctx, call)
	result = work.Result{AttemptID: call.Task.AttemptID, State: state, Text: text}
	return result.Storable(), state == job.Running
}

func (c *Caller) do(outer context.Context, call Call) (job.State, string) {
	timeout := cmp.Or(call.Task.Timeout, rules.LongestHTTPWait)
	ctx, cancel := context.WithTimeout(outer, timeout)
	defer cancel()
	status, reply, err := c.exchange(ctx, call)
	switch {
	case err == nil:
	case outer.Err() != nil:
		return job.Cancelled, "the call was cancelled"
	case ctx.Err() != nil:
		return job.TimedOut, "timed out after " + job.Duration(timeout).String()
	case errors.Is(err, errNoReply):
		return job.Lost, HideSecrets(call.Request, err.Error())
	case status == 0:
		return job.Failed, HideSecrets(call.Request, "the request was not sent: "+err.Error())
	default:
		// The status has said how it went. work.WhyCut knows this line, and keeps the reply from being used.
		why := strings.ReplaceAll(HideSecrets(call.Request, err.Error()), "\n", " ")
		reply += fmt.Sprintf("\n[the reply broke off: %s]", why)
	}

	switch {
	case call.Request.Async && status == http.StatusAccepted:
		return job.Running, reply
	case call.succeedsWith(status):
		return job.Succeeded, reply
	case status/100 == 3:
		return job.Failed, fmt.Sprintf("HTTP %d: redirects are not followed; give the job the final URL", status)
	case reply == "":
		return job.Failed, fmt.Sprintf("HTTP %d", status)
	}
	return job.Failed, fmt.Sprintf("HTTP %d: %s", status, reply)
}

func (c Call) succeedsWith(status int) bool {
	return slices.Contains(c.Request.Success, status) || len(c.Request.Success) == 0 && status/100 == 2
}

// exchange returns a status of zero if no reply came. The reply has its secrets hidden.
func (c *Caller) exchange(ctx context.Context, call Call) (status int, reply string, err error) {
	req, err := call.newRequest(ctx)
	if err != nil {
		return 0, "", err
	}
	resp, err := c.transport.sendOnce(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusSwitchingProtocols {
		// Its body is the bare connection, which ctx would not end.
		return resp.StatusCode, "", nil
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, job.MaxResultBytes+1))
	if len(body) > job.MaxResultBytes {
		return resp.StatusCode, hide(call.Request, string(body[:job.MaxResultBytes-len(work.CutMark)]), true) + work.CutMark, nil
	}
	if err == nil && call.succeedsWith(resp.StatusCode) {
		return resp.StatusCode, HideInResult(call.Request, string(body)), nil
	}
	return resp.StatusCode, hide(call.Request, string(body), err != nil), err
}
