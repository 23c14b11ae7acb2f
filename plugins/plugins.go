// Package plugins runs an authenticator, a sink, a gateway or an alert channel
// as a process of its own, and restarts it when it crashes or hangs. Package sdk
// makes such a binary. The other packages below this one are implementations to link in.
package plugins

import (
	"context"
	"errors"
	"time"

	"github.com/belfryhq/belfry/module/job"
	pb "github.com/belfryhq/belfry/plugins/internal/api/belfry/plugin/v1"
	"github.com/belfryhq/belfry/plugins/internal/wire"
)

// The longest that a call may take, whatever its context allows.
const (
	authenticateLimit = 5 * time.Second
	signInLimit       = 30 * time.Second
	sinkLimit         = 10 * time.Second
	gatewayLimit      = 10 * time.Second
	channelLimit      = 30 * time.Second
)

// Sink is a [job.Sink] in a process of its own. It is also a [job.Supervised].
type Sink struct{ *supervisor }

// NewSink starts a plugin. Close it after the scheduler has stopped.
func NewSink(cfg Config) (*Sink, error) {
	s, err := supervise(job.PluginSink, cfg)
	if err != nil {
		return nil, err
	}
	return &Sink{s}, nil
}

// Write implements [job.Sink].
func (s *Sink) Write(ctx context.Context, events []job.Event) error {
	_, err := call(ctx, s.supervisor, sinkLimit, pb.PluginServiceClient.Write, &pb.WriteRequest{Events: wire.Each(events, wire.EncodeEvent)})
	return err
}

// Gateway is a [job.Gateway] in a process of its own. It is also a [job.Supervised].
type Gateway struct{ *supervisor }

// NewGateway starts a plugin. Close it after the scheduler has stopped.
func NewGateway(cfg Config) (*Gateway, error) {
	s, err := supervise(job.PluginGateway, cfg)
	if err != nil {
		return nil, err
	}
	return &Gateway{s}, nil
}

// Register implements [job.Gateway].
func (g *Gateway) Register(ctx context.Context, r job.Registration) error {
	_, err := call(ctx, g.supervisor, gatewayLimit, pb.PluginServiceClient.Register, &pb.RegisterRequest{Registration: wire.EncodeRegistration(r)})
	return err
}

// Withdraw implements [job.Gateway].
func (g *Gateway) Withdraw(ctx context.Context, r job.Registration) error {
	_, err := call(ctx, g.supervisor, gatewayLimit, pb.PluginServiceClient.Withdraw, &pb.WithdrawRequest{Registration: wire.EncodeRegistration(r)})
	return err
}

// Channel is a [job.Channel] in a process of its own. It is also a [job.Supervised].
type Channel struct{ *supervisor }

// NewChannel starts a plugin. Close it after the scheduler has stopped.
func NewChannel(cfg Config) (*Channel, error) {
	s, err := supervise(job.PluginChannel, cfg)
	if err != nil {
		return nil, err
	}
	return &Channel{s}, nil
}

// Send implements [job.Channel].
func (c *Channel) Send(ctx context.Context, alerts []job.Alert) error {
	reply, err := call(ctx, c.supervisor, channelLimit, pb.PluginServiceClient.Send, &pb.SendRequest{Alerts: wire.Each(alerts, wire.EncodeAlert)})
	switch {
	case errors.Is(err, errNoAnswer): // an alert may be what crashed it, which job.ErrUnavailable would deny
		return errors.New(err.Error())
	case err == nil && len(reply.Left) > 0:
		return wire.DecodePartlySent(reply)
	}
	return err
}
