package xxljob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/belfryhq/belfry/module/internal/items"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// A Java executor sends all the results that it has gathered in one callback.
const maxCallbackBytes, maxRegistryBytes = 32 << 20, 1 << 20

// A Registration is an instance's heartbeat, or its goodbye.
type Registration struct {
	AppName   string
	Address   string // passes CheckAddress
	Modern    bool   // see Target
	UserAgent string
}

// A Centre is the scheduler, as executors see it. The message of a *Refusal
// goes to the executor; other errors do not, so the Centre should log them.
type Centre interface {
	Register(ctx context.Context, token string, r Registration) error
	Unregister(ctx context.Context, token string, r Registration) error
	// Report returns once the results are committed. Duplicates and unknown
	// ids must not be errors: Java would re-send the batch for ever.
	Report(ctx context.Context, token string, results []Result) error
	// KnowsToken is asked before a body is read, so that strangers cannot make
	// us parse one. The token may be empty.
	KnowsToken(ctx context.Context, token string) (bool, error)
}

// Handler answers executors at /api/registry, /api/registryRemove and
// /api/callback.
func Handler(c Centre) http.Handler { return handler{c} }

// Calls returns the paths that Handler answers.
func Calls() []string { return []string{"/api/registry", "/api/registryRemove", "/api/callback"} }

// Credentials returns what an executor of version 3.5 says of itself in a request.
func Credentials(r *http.Request) (appName, token string) {
	return r.Header.Get(appNameHeader), r.Header.Get(tokenHeader)
}

type handler struct{ centre Centre }

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	switch r.URL.Path {
	case "/api/registry":
		err = h.registry(r, h.centre.Register)
	case "/api/registryRemove":
		err = h.registry(r, h.centre.Unregister)
	case "/api/callback":
		err = h.callback(r)
		if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
			hangUp(w, r)
			return
		}
	default:
		err = &Refusal{Message: "unknown call: executors use /api/registry, /api/registryRemove and /api/callback"}
	}
	answer(w, err)
}

// admit checks a call's method and token, and only then reads its body.
func (h handler) admit(r *http.Request, limit int) (token string, body []byte, err error) {
	if r.Method != http.MethodPost {
		return "", nil, &Refusal{Message: "the method must be POST"}
	}
	token = r.Header.Get(tokenHeader)
	known, err := h.centre.KnowsToken(r.Context(), token)
	if err != nil {
		return "", nil, err
	}
	if !known {
		return "", nil, &Refusal{Message: "the access token is wrong: set the executor's accessToken to the token that the scheduler has for it"}
	}
	if r.ContentLength <= int64(limit) {
		if body, err = readAtMost(r.Body, limit); !errors.Is(err, errTooLarge) {
			return token, body, err
		}
	}
	return "", nil, &Refusal{Message: fmt.Sprintf("the request is larger than the limit of %d MiB", limit>>20)}
}

func (h handler) registry(r *http.Request, apply func(context.Context, string, Registration) error) error {
	token, body, err := h.admit(r, maxRegistryBytes)
	if err != nil {
		return err
	}
	var entry struct {
		Group string `json:"registryGroup"`
		Key   string `json:"registryKey"`
		Value string `json:"registryValue"`
	}
	if err := json.Unmarshal(body, &entry); err != nil {
		return &Refusal{Message: "unreadable registration: " + err.Error()}
	}
	registration := Registration{
		AppName:   strings.TrimSpace(entry.Key),
		Address:   strings.TrimSpace(entry.Value),
		Modern:    r.Header.Get(appNameHeader) != "", // no earlier version sends it
		UserAgent: work.AsText(r.UserAgent()),
	}
	if entry.Group != "EXECUTOR" {
		return &Refusal{Message: "registryGroup must be EXECUTOR"}
	}
	if registration.AppName == "" {
		return &Refusal{Message: "registryKey is empty: set the executor's app name"}
	}
	if err := CheckAddress(registration.Address); err != nil {
		return err
	}
	return apply(r.Context(), token, registration)
}

func (h handler) callback(r *http.Request) error {
	token, body, err := h.admit(r, maxCallbackBytes)
	if err != nil {
		return err
	}
	callbacks, err := decodeCallbacks(r.Context(), body)
	if errors.Is(err, job.ErrUnavailable) { // the executor must send it again
		return err
	}
	if err != nil {
		return &Refusal{Message: "unreadable callback: " + err.Error()}
	}
	if len(callbacks) == 0 {
		return nil
	}
	results := make([]Result, len(callbacks))
	for i, c := range callbacks {
		results[i] = c.result()
	}
	return h.centre.Report(r.Context(), token, results)
}

// decodeCallbacks reads a bare array, or the object that 3.5 wraps it in.
func decodeCallbacks(ctx context.Context, body []byte) ([]callback, error) {
	if err := items.CheckJSON(ctx, body); err != nil {
		return nil, err
	}
	var batch struct {
		List []callback `json:"callbackList"`
	}
	if isArray(body) {
		err := json.Unmarshal(body, &batch.List)
		return batch.List, err
	}
	if err := json.Unmarshal(body, &batch); err != nil {
		return nil, err
	}
	if batch.List == nil {
		return nil, errors.New("expected an array, or an object with callbackList")
	}
	return batch.List, nil
}

// answer writes the one form of reply that every executor accepts.
func answer(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err == nil {
		_, _ = io.WriteString(w, `{"code":200,"msg":null,"content":null,"data":null}`)
		return
	}
	message := "the scheduler could not handle the call; its log says why"
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		message = refusal.Message
	}
	quoted, _ := json.Marshal(message) // a string always encodes
	_, _ = fmt.Fprintf(w, `{"code":500,"msg":%s,"content":null,"data":null}`, quoted)
}

// hangUp closes the connection without a reply, which is the only failure that
// both Java and pyxxl retry unchanged. After an error reply, pyxxl reports a
// successful run as failed.
func hangUp(w http.ResponseWriter, r *http.Request) {
	// Hijacking comes first, because a host's recovery middleware may turn the
	// panic into a reply.
	if r.ProtoMajor == 1 {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = conn.Close()
			return
		}
	}
	panic(http.ErrAbortHandler)
}
