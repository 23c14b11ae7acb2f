package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// server is how to reach the SMTP server.
type server struct {
	host, address      string
	mode               TLSMode
	tls                *tls.Config
	username, password string
}

func newServer(cfg Config) (s server, err error) {
	s = server{host: cfg.Host, mode: cmp.Or(cfg.TLS, StartTLS), username: cfg.Username}
	if s.password, err = outbound.Secret("password", cfg.Password, cfg.PasswordEnv); err != nil {
		return s, err
	}
	usualPort, known := map[TLSMode]int{StartTLS: 587, ImplicitTLS: 465, NoTLS: 25}[s.mode]
	switch {
	case s.host == "" || strings.ContainsAny(s.host, "/@ ") || strings.Count(s.host, ":") == 1:
		return s, job.Invalid("host", "write it like smtp.example, without a port")
	case cfg.Port < 0 || cfg.Port > 65535:
		return s, job.Invalid("port", "it must be from 1 to 65535")
	case !known:
		return s, job.Invalid("tls", "%q is none of starttls, tls and none", cfg.TLS)
	case s.mode == NoTLS && cfg.CAFile != "":
		return s, job.Invalid("ca_file", "it has no use without TLS")
	case s.username == "" && s.password != "":
		return s, job.Invalid("username", "it is needed beside the password")
	case s.username != "" && s.password == "":
		return s, job.Invalid("password", "it is needed beside the username")
	}
	s.address = net.JoinHostPort(s.host, strconv.Itoa(cmp.Or(cfg.Port, usualPort)))
	s.tls, err = outbound.TLS(cfg.CAFile)
	if err == nil {
		s.tls.ServerName = s.host
	}
	return s, err
}

// session is one connection to the server.
type session struct {
	server
	ctx       context.Context
	client    *gomail.Client
	smtp      *smtp.Client
	closeConn func()
	// broken is set after a failure that concerns more than one message.
	broken bool
}

// dial makes the connection itself, since the library heeds a context only
// while it dials, and leaves the connection open when the greeting fails.
func (s server) dial(ctx context.Context) (*session, error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	open := &session{server: s, ctx: ctx, closeConn: func() { stop(); _ = raw.Close() }}
	conn := raw
	if s.mode == ImplicitTLS {
		conn = tls.Client(raw, s.tls)
	}
	open.client, err = gomail.NewClient(s.host, s.options(conn)...)
	if err == nil {
		open.smtp, err = open.client.DialToSMTPClientWithContext(ctx)
	}
	if err != nil {
		open.closeConn()
		return nil, open.failed(err)
	}
	return open, nil
}

func (s server) options(conn net.Conn) []gomail.Option {
	policy := gomail.NoTLS
	if s.mode == StartTLS {
		policy = gomail.TLSMandatory
	}
	options := []gomail.Option{
		gomail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return conn, nil }),
		gomail.WithTLSPolicy(policy), gomail.WithTLSConfig(s.tls), gomail.WithTimeout(30 * time.Second),
	}
	if s.username == "" {
		return options
	}
	methods := []gomail.SMTPAuthType{gomail.SMTPAuthPlain, gomail.SMTPAuthLogin}
	if s.mode == NoTLS {
		methods = []gomail.SMTPAuthType{gomail.SMTPAuthCramMD5, gomail.SMTPAuthPlainNoEnc, gomail.SMTPAuthLoginNoEnc}
	}
	return append(options, gomail.WithUsername(s.username), gomail.WithPassword(s.password), gomail.WithOpportunisticSMTPAuth(methods...))
}

// errRejected is about a recipient who cannot get mail. Like a deferral, it is not the alerts' fault.
var errRejected = job.Errorf(job.ErrUnavailable, "rejected")

func (s *session) send(message *gomail.Msg) error {
	err := s.client.SendWithSMTPClient(s.smtp, message)
	if err == nil || message.IsDelivered() {
		return nil
	}
	e, ok := errors.AsType[*gomail.SendError](err)
	refused := ok && e.ErrorCode() >= 400
	s.broken = !refused || e.Reason != gomail.ErrSMTPRcptTo && e.Reason != gomail.ErrSMTPDataClose
	switch {
	case !refused || e.Reason == gomail.ErrSMTPDataClose: // the server may have seen the text
		return s.failed(err)
	case e.Reason == gomail.ErrSMTPRcptTo && !e.IsTemp():
		return fmt.Errorf("%w: %w", errRejected, s.failed(err))
	}
	return fmt.Errorf("%w: %w", job.ErrUnavailable, s.failed(err))
}

// failed leaves out the password, should the server have repeated it.
func (s *session) failed(err error) error {
	if s.ctx.Err() != nil {
		return fmt.Errorf("%s: %w", s.address, s.ctx.Err())
	}
	said := err.Error()
	if s.password != "" {
		encode := base64.StdEncoding.EncodeToString
		said = strings.NewReplacer(encode([]byte("\x00"+s.username+"\x00"+s.password)), "***", encode([]byte(s.password)), "***", s.password, "***").Replace(said)
	}
	return fmt.Errorf("%s: %.300s", s.address, said)
}

func (s *session) close() {
	_ = s.client.CloseWithSMTPClient(s.smtp) // what was accepted stays so
	s.closeConn()
}
