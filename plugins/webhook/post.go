// Package webhook posts signed JSON to a URL, following the Standard Webhooks
// convention, so that a receiver can check it with any of that project's libraries.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// Config says where to post. It needs URL or URLEnv.
type Config struct {
	// URL is the receiver's. URLEnv names the environment variable that holds it.
	URL    string `json:"url"`
	URLEnv string `json:"url_env"`
	// Secret is "whsec_" and the key in base64, or any other text, which is
	// then the key itself. Without it, requests carry no signature.
	// SecretEnv names the environment variable that holds it.
	Secret    string `json:"secret"`
	SecretEnv string `json:"secret_env"`
	// CAFile has the certificates to trust instead of the system's, in PEM format.
	CAFile string `json:"ca_file"`
}

// message is the body of every request.
type message[T any] struct {
	// Type says what Data is.
	Type string `json:"type"`
	// Timestamp is when it happened. The request's id is a hash of the body, so
	// a receiver takes a message with the same Timestamp and Data for a retry.
	Timestamp time.Time `json:"timestamp"`
	Data      T         `json:"data"`
}

// endpoint signs and posts messages.
type endpoint struct {
	client *outbound.Client
	key    []byte
}

func newEndpoint(cfg Config) (*endpoint, error) {
	u, err := outbound.URL(cfg.URL, cfg.URLEnv)
	if err != nil {
		return nil, err
	}
	secret, err := outbound.Secret("secret", cfg.Secret, cfg.SecretEnv)
	if err != nil {
		return nil, err
	}
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if err != nil || len(key) == 0 {
			return nil, job.Invalid("secret", "what follows whsec_ must be base64")
		}
	}
	client, err := outbound.NewClient(u, cfg.CAFile, secret)
	if err != nil {
		return nil, err
	}
	return &endpoint{client: client, key: key}, nil
}

// post succeeds on any 2xx reply.
func post[T any](ctx context.Context, to *endpoint, m message[T]) error {
	m.Timestamp = m.Timestamp.UTC()
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(body)
	id, now := fmt.Sprintf("msg_%x", sum[:16]), strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {now}}
	if len(to.key) > 0 {
		header.Set("Webhook-Signature", sign(to.key, id, now, body))
	}
	_, err = to.client.Do(ctx, outbound.Request{Header: header, Body: body})
	return err
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Close ends the idle connections.
func (e *endpoint) Close() error { return e.client.Close() }
