// Package syslogsink sends events to a syslog server, in the format of RFC 5424.
package syslogsink

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// Network is how messages travel.
type Network string

// The networks.
const (
	TCP  Network = "tcp"
	TLS  Network = "tls"
	UDP  Network = "udp"  // may lose messages without notice
	Unix Network = "unix" // a socket for datagrams, or for a stream of lines
)

// Config needs Address.
type Config struct {
	// Network defaults to TCP.
	Network Network `json:"network"`
	// Address is host:port, or a socket's path.
	Address string `json:"address"`
	// CAFile has the certificates to trust instead of the system's, in PEM format.
	CAFile string `json:"ca_file"`
	// CertFile and KeyFile have a client certificate and its key, in PEM format. They are read again for each connection.
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
	// Facility is a name such as "daemon" or "local3". It defaults to "user".
	Facility string `json:"facility"`
	// AppName defaults to "belfry", and Hostname to the machine's.
	AppName  string `json:"app_name"`
	Hostname string `json:"hostname"`
	// MaxMessageBytes must be within the server's limit, since some servers take what is
	// beyond it for another message. It defaults to 2,048 on UDP and to 8,000 otherwise.
	MaxMessageBytes int `json:"max_message_bytes"`
}

// Sink is a [job.Sink].
type Sink struct {
	network Network
	address string
	tls     *tls.Config
	format  format

	mu   sync.Mutex
	conn *connection
}

var _ job.Sink = (*Sink)(nil)

// New checks the configuration. The first Write connects.
func New(cfg Config) (*Sink, error) {
	cfg.Network = cmp.Or(cfg.Network, TCP)
	switch cfg.Network {
	case TCP, TLS, UDP:
		if host, port, err := net.SplitHostPort(cfg.Address); err != nil || host == "" || port == "" {
			return nil, job.Invalid("address", "write it like logs.example:514")
		}
	case Unix:
		if cfg.Address == "" {
			return nil, job.Invalid("address", "give the socket's path")
		}
	default:
		return nil, job.Invalid("network", "%q is none of tcp, tls, udp and unix", cfg.Network)
	}
	if cfg.CAFile != "" && cfg.Network != TLS {
		return nil, job.Invalid("ca_file", "it needs the network tls")
	}
	s := &Sink{network: cfg.Network, address: cfg.Address}
	var err error
	if s.tls, err = outbound.TLS(cfg.CAFile); err != nil {
		return nil, err
	}
	err = offerCertificate(s.tls, cfg)
	if err != nil {
		return nil, err
	}
	if s.format, err = newFormat(cfg); err != nil {
		return nil, err
	}
	return s, nil
}

func offerCertificate(to *tls.Config, cfg Config) error {
	switch {
	case cfg.CertFile == "" && cfg.KeyFile == "":
		return nil
	case cfg.Network != TLS:
		return job.Invalid("cert_file", "it needs the network tls")
	case cfg.CertFile == "":
		return job.Invalid("cert_file", "it is needed beside key_file")
	case cfg.KeyFile == "":
		return job.Invalid("key_file", "it is needed beside cert_file")
	}
	to.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(cfg.CertFile, cfg.KeyFile)
		return &certificate, err
	}
	_, err := to.GetClientCertificate(nil)
	if err != nil {
		return job.Invalid("cert_file", "%v", err)
	}
	return nil
}

// Write sends a message for each event, and fails if the server hangs up on them. After an error the next Write connects anew.
func (s *Sink) Write(ctx context.Context, events []job.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil && s.conn.failure() != nil {
		s.disconnect()
	}
	var advice string
	if s.conn == nil {
		began := time.Now()
		conn, err := s.dial(ctx)
		if err != nil {
			return err
		}
		s.conn, advice = watch(conn, time.Since(began)), s.adviceOnRefusal()
	}
	conn := s.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := s.send(ctx, events)
	interrupted := !stop()
	if interrupted || err != nil {
		s.disconnect()
	}
	switch {
	case err == nil:
		return nil
	case interrupted:
		return fmt.Errorf("send to %s: %w", s.address, ctx.Err())
	default:
		return fmt.Errorf("send to %s: %w%s", s.address, err, advice)
	}
}

// adviceOnRefusal names the usual causes, since a server seldom gives one.
func (s *Sink) adviceOnRefusal() string {
	switch {
	case s.network == TCP:
		return "; it may expect the network tls, or not allow this sender"
	case s.network != TLS:
		return ""
	case s.tls.GetClientCertificate == nil:
		return "; if it demands a client certificate, set cert_file and key_file"
	default:
		return "; it may not accept the client certificate"
	}
}

func (s *Sink) send(ctx context.Context, events []job.Event) error {
	var message, out []byte
	for i, e := range events {
		message = s.format.append(message[:0], e)
		switch {
		case s.conn.datagrams:
			out = append(out, message...)
		case s.network == Unix:
			out = append(append(out, message...), '\n')
		default: // counted octets, as in RFC 5425 and RFC 6587
			out = fmt.Appendf(out, "%d %s", len(message), message)
		}
		if i == len(events)-1 {
			return s.conn.finish(ctx, out)
		}
		if s.conn.datagrams || len(out) >= 64<<10 {
			if _, err := s.conn.Write(out); err != nil {
				return err
			}
			out = out[:0]
		}
	}
	return nil
}

func (s *Sink) dial(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	if s.network == TLS {
		return (&tls.Dialer{Config: s.tls}).DialContext(ctx, "tcp", s.address)
	}
	if s.network == Unix {
		conn, err := dialer.DialContext(ctx, "unixgram", s.address)
		if err == nil {
			return conn, nil
		}
	}
	return dialer.DialContext(ctx, string(s.network), s.address)
}

func (s *Sink) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close()
		<-s.conn.ended
		s.conn = nil
	}
}

// Close ends the connection.
func (s *Sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disconnect()
	return nil
}
