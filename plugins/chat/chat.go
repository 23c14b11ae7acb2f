// Package chat posts alerts to a group's robot in Slack, DingTalk, Feishu (Lark) or WeCom.
package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// Format is the message format of a chat service.
type Format string

// The formats.
const (
	Slack    Format = "slack"
	DingTalk Format = "dingtalk"
	Feishu   Format = "feishu"
	WeCom    Format = "wecom"
)

// Config needs Format, and URL or URLEnv.
type Config struct {
	// Format is the service's.
	Format Format `json:"format"`
	// URL is the robot's webhook, with its token. URLEnv names the environment variable that holds it.
	URL    string `json:"url"`
	URLEnv string `json:"url_env"`
	// Secret signs the messages, for a DingTalk or Feishu robot that asks for it.
	// SecretEnv names the environment variable that holds it.
	Secret    string `json:"secret"`
	SecretEnv string `json:"secret_env"`
	// CAFile has the certificates to trust instead of the system's, in PEM format.
	CAFile string `json:"ca_file"`
}

// Channel is a [job.Channel].
type Channel struct {
	client  *outbound.Client
	service service
	secret  string
}

var _ job.Channel = (*Channel)(nil)

// New checks the configuration. It makes no call.
func New(cfg Config) (*Channel, error) {
	secret, err := outbound.Secret("secret", cfg.Secret, cfg.SecretEnv)
	if err != nil {
		return nil, err
	}
	service, known := services[cfg.Format]
	if !known {
		return nil, job.Invalid("format", "%q is none of slack, dingtalk, feishu and wecom", cfg.Format)
	}
	if secret != "" && (cfg.Format == Slack || cfg.Format == WeCom) {
		return nil, job.Invalid("secret", "%s has no signatures; its URL is the secret", cfg.Format)
	}
	u, err := outbound.URL(cfg.URL, cfg.URLEnv)
	if err != nil {
		return nil, err
	}
	client, err := outbound.NewClient(u, cfg.CAFile, secret)
	if err != nil {
		return nil, err
	}
	return &Channel{client: client, service: service, secret: secret}, nil
}

// Send posts one message, the fullest that the service accepts, since robots may post only
// a few a minute. If not even the titles fit, it returns [job.PartlySent] with the rest.
func (c *Channel) Send(ctx context.Context, alerts []job.Alert) error {
	if len(alerts) == 0 {
		return nil
	}
	for d := range digests(defused(alerts)) {
		r, fits := c.service.encode(d, c.secret, time.Now())
		if !fits {
			continue
		}
		err := c.post(ctx, r)
		if err != nil || len(d.entries) == len(alerts) {
			return err
		}
		rest := new(job.PartlySent)
		for i := len(d.entries); i < len(alerts); i++ {
			rest.Left = append(rest.Left, job.Unsent{Index: i})
		}
		return rest
	}
	return fmt.Errorf("no message about %d alerts is short enough", len(alerts))
}

func (c *Channel) post(ctx context.Context, r outbound.Request) error {
	reply, err := c.client.Do(ctx, r)
	if err != nil {
		return outbound.MarkUnavailable(err)
	}
	code := c.service.code(reply.Body)
	switch {
	case code == c.service.accepted:
		return nil
	case code == c.service.busy && code != "":
		return fmt.Errorf("%w: %w", job.ErrUnavailable, c.client.Refusal(string(reply.Body)))
	}
	return c.client.Refusal(string(reply.Body))
}

// Close ends the idle connections.
func (c *Channel) Close() error { return c.client.Close() }

// marshal is for structs of strings, which cannot fail.
func marshal[T any](message T) []byte {
	body, _ := json.Marshal(message)
	return body
}
