package xxljob

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// A Target is one instance of an executor.
type Target struct {
	Address string // as registered
	AppName string
	Token   string
	Modern  bool // it takes triggers at /trigger, as 3.5 does, and not at /run
}

// A Trigger asks an executor to start one attempt. Times are Unix milliseconds.
type Trigger struct {
	JobID          int64  `json:"jobId"` // must fit an int32
	Handler        string `json:"executorHandler"`
	Params         string `json:"executorParams"`
	TimeoutSeconds int    `json:"executorTimeout"`
	LogID          int64  `json:"logId"`
	LogTime        int64  `json:"logDateTime"` // when it is sent; Log needs the same value
	GlueType       string `json:"glueType"`    // empty means BEAN, a named handler
	GlueSource     string `json:"glueSource"`
	GlueUpdated    int64  `json:"glueUpdatetime"` // must change exactly when GlueSource does
	ShardIndex     int    `json:"broadcastIndex"`
	ShardTotal     int    `json:"broadcastTotal"` // zero means one
}

func (t Trigger) encode() ([]byte, error) {
	t.GlueType = cmp.Or(t.GlueType, "BEAN")
	t.ShardTotal = cmp.Or(t.ShardTotal, 1)
	if t.GlueType == "GLUE_SHELL" {
		t.GlueSource = strings.ReplaceAll(t.GlueSource, "\r", "")
	}
	// Overlap rules live in the scheduler, so the executor never has to choose.
	return json.Marshal(struct {
		Trigger
		Blocking string `json:"executorBlockStrategy"`
	}{t, "SERIAL_EXECUTION"})
}

// A Client calls executors. Each call lasts as long as its context allows.
//
// An error is one of three kinds: a *Refusal, one that wraps ErrNotSent, or
// any other, after which the executor may or may not have acted.
type Client struct {
	http http.Client
}

// NewClient returns a client with the transport and timeout of base, but which
// follows no redirect and keeps no cookie. See NewTransport.
func NewClient(base *http.Client) *Client {
	return &Client{http: http.Client{
		Transport:     base.Transport,
		Timeout:       base.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Run hands a trigger to the executor; the result comes later, as a callback.
// It returns the value of Target.Modern to use from now on.
func (c *Client) Run(ctx context.Context, to Target, t Trigger) (modern bool, err error) {
	body, err := t.encode()
	if err != nil {
		return to.Modern, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	err = c.call(ctx, to, triggerCall(to.Modern), body)
	if !isUnknownPath(err) {
		return to.Modern, err
	}
	// Nothing ran, so the other dialect's path is safe to try.
	err = c.call(ctx, to, triggerCall(!to.Modern), body)
	if _, refused := errors.AsType[*Refusal](err); err == nil || refused && !isUnknownPath(err) {
		return !to.Modern, err
	}
	return to.Modern, err
}

func triggerCall(modern bool) string {
	if modern {
		return "trigger"
	}
	return "run"
}

func isUnknownPath(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && (r.status == http.StatusNotFound ||
		strings.Contains(r.Message, "uri-mapping(") && strings.Contains(r.Message, ") not found"))
}

// Beat checks that the executor answers.
func (c *Client) Beat(ctx context.Context, to Target) error {
	_, err := c.KeepsStateByHandler(ctx, to)
	return err
}

// goBeat is how xxl-job-executor-go answers a beat. The others leave the message out, or make it null or a word.
const goBeat = `{"code":200,"msg":""}`

// KeepsStateByHandler is a Beat that also recognizes xxl-job-executor-go.
func (c *Client) KeepsStateByHandler(ctx context.Context, to Target) (bool, error) {
	reply, err := c.post(ctx, to, "beat", []byte("{}"))
	if err != nil {
		return false, err
	}
	_, err = openReply(reply)
	return string(bytes.TrimSpace(reply)) == goBeat, err
}

// Idle reports whether the executor has nothing running or queued for a job.
func (c *Client) Idle(ctx context.Context, to Target, jobID int64) (bool, error) {
	err := c.call(ctx, to, "idleBeat", jobBody(jobID))
	if r, ok := errors.AsType[*Refusal](err); ok && r.meansBusy() {
		return false, nil
	}
	return err == nil, err
}

// meansBusy tells a busy job from a rejected call. Most executors use one code
// for both, and each has its own words for busy, so we look for a rejection.
func (r *Refusal) meansBusy() bool {
	const litertBusy = 402
	if r.code != CodeFailure {
		return r.code == litertBusy
	}
	message := strings.ToLower(r.Message)
	return !strings.Contains(message, "token") &&
		!strings.HasPrefix(message, "invalid request") &&
		!strings.HasPrefix(message, "request error")
}

// Kill stops whatever the executor has running or queued for a job. Having
// nothing to stop is not an error.
func (c *Client) Kill(ctx context.Context, to Target, jobID int64) error {
	const goNothingToKill = "Task kill err"
	err := c.call(ctx, to, "kill", jobBody(jobID))
	if r, ok := errors.AsType[*Refusal](err); ok && r.Message == goNothingToKill {
		return nil
	}
	return err
}

func jobBody(jobID int64) []byte {
	return fmt.Appendf(nil, `{"jobId":%d}`, jobID)
}

// call is for the calls whose reply has no payload.
func (c *Client) call(ctx context.Context, to Target, name string, body []byte) error {
	reply, err := c.post(ctx, to, name, body)
	if err != nil {
		return err
	}
	_, err = openReply(reply)
	return err
}
