// Package email sends alerts through an SMTP server.
package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/job"
)

// replyMargin is kept free before a call's deadline, to report who has the mail.
const replyMargin = 2 * time.Second

// TLSMode says how the connection is encrypted.
type TLSMode string

// The modes.
const (
	StartTLS    TLSMode = "starttls" // port 587; it fails if the server does not offer it
	ImplicitTLS TLSMode = "tls"      // port 465
	NoTLS       TLSMode = "none"     // port 25; the password, too, travels in the clear
)

// Config needs Host, From and To.
type Config struct {
	// Host is the server's name, without a port.
	Host string `json:"host"`
	// Port defaults to the usual one for TLS.
	Port int `json:"port"`
	// TLS defaults to StartTLS.
	TLS TLSMode `json:"tls"`
	// CAFile has the certificates to trust instead of the system's, in PEM format.
	CAFile string `json:"ca_file"`
	// Username and Password are for a server that asks for them. PasswordEnv names the environment variable that holds the latter.
	Username    string `json:"username"`
	Password    string `json:"password"`
	PasswordEnv string `json:"password_env"`

	// From is an address, or "Name <address>".
	From string `json:"from"`
	// To get every alert. An alert's own Emails get only that alert.
	To []string `json:"to"`
	// SubjectPrefix defaults to "[Belfry]".
	SubjectPrefix string `json:"subject_prefix"`

	// Logger is told of recipients who were passed over. It defaults to a logger of its own, on standard error.
	Logger logrus.FieldLogger `json:"-"`
}

// Channel is a [job.Channel]. It keeps nothing between calls.
type Channel struct {
	server server
	from   *mail.Address
	to     []string
	prefix string
	log    logrus.FieldLogger
}

var _ job.Channel = (*Channel)(nil)

// New checks the configuration. It makes no call.
func New(cfg Config) (*Channel, error) {
	c := &Channel{to: slices.Clone(cfg.To), prefix: cmp.Or(cfg.SubjectPrefix, "[Belfry]"), log: cfg.Logger}
	if c.log == nil {
		c.log = logrus.New()
	}
	var err error
	if c.server, err = newServer(cfg); err != nil {
		return nil, err
	}
	if c.from, err = mail.ParseAddress(cfg.From); err != nil {
		return nil, job.Invalid("from", "%q is no e-mail address", cfg.From)
	}
	if len(c.to) == 0 {
		return nil, job.Invalid("to", "give at least one address")
	}
	for i, to := range c.to {
		if _, err := mail.ParseAddress(to); err != nil {
			return nil, job.Invalid(fmt.Sprintf("to[%d]", i), "%q is not one e-mail address", to)
		}
	}
	return c, nil
}

// Send mails each recipient a message of their own, and returns [job.PartlySent] with those who are to be tried again.
// One whom the server rejects is passed over, unless no configured recipient has the mail. A test fails at any refusal.
func (c *Channel) Send(ctx context.Context, alerts []job.Alert) error {
	envelopes := groupByRecipient(c.to, alerts)
	if len(envelopes) == 0 {
		return nil
	}
	err := c.post(ctx, envelopes)
	if err != nil {
		return fmt.Errorf("%w: %w", job.ErrUnavailable, err)
	}
	reached := slices.ContainsFunc(envelopes, func(l *envelope) bool { return l.configured && l.failure == nil })
	var left []job.Unsent
	var failures []error
	for _, l := range envelopes {
		switch {
		case l.failure == nil:
		case errors.Is(l.failure, errRejected) && (reached || !l.configured) && alerts[0].Kind != job.AlertTest:
			c.log.WithField("error", l.failure.Error()).Warn("an alert's mail did not reach all of its recipients")
		default:
			failures = append(failures, l.failure)
			for _, i := range l.indexes {
				left = append(left, job.Unsent{Index: i, Recipient: l.mailbox})
			}
		}
	}
	if len(failures) == 0 {
		return nil
	}
	cause := errors.Join(failures...)
	if len(failures) == len(envelopes) && !errors.Is(cause, job.ErrUnavailable) { // the alerts may be at fault, and nobody has them
		return cause
	}
	return &job.PartlySent{Left: left, Cause: cause}
}

// post notes each envelope's failure. Its own error says that the server could not be reached at all.
func (c *Channel) post(ctx context.Context, envelopes []*envelope) error {
	deadline, limited := ctx.Deadline()
	if limited && time.Until(deadline) > 2*replyMargin {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-replyMargin))
		defer cancel()
	}
	open, err := c.server.dial(ctx)
	if err != nil {
		return err
	}
	for _, l := range envelopes {
		if err == nil && open.broken {
			open.closeConn()
			open, err = c.server.dial(ctx)
		}
		failure := err
		if err == nil {
			failure = c.deliver(open, l)
		}
		if failure != nil {
			l.failure = fmt.Errorf("mail to %q: %w", l.mailbox, failure)
		}
	}
	if err == nil {
		open.close()
	}
	return nil
}

func (c *Channel) deliver(open *session, l *envelope) error {
	message, err := c.compose(l.to, l.alerts)
	if err != nil {
		return fmt.Errorf("%w: %w", errRejected, err)
	}
	return open.send(message)
}

// Close does nothing, as no connection is kept.
func (c *Channel) Close() error { return nil }
