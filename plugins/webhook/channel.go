package webhook

import (
	"context"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// Channel is a [job.Channel] that posts each batch as one message of type "alerts".
type Channel struct{ *endpoint }

var _ job.Channel = (*Channel)(nil)

type alertsData struct {
	Alerts []job.Alert `json:"alerts"`
}

// NewChannel checks the configuration. It makes no call.
func NewChannel(cfg Config) (*Channel, error) {
	to, err := newEndpoint(cfg)
	if err != nil {
		return nil, err
	}
	return &Channel{to}, nil
}

// Send dates the message by its latest alert, so that a retry has the same id.
func (c *Channel) Send(ctx context.Context, alerts []job.Alert) error {
	if len(alerts) == 0 {
		return nil
	}
	m := message[alertsData]{Type: "alerts", Data: alertsData{alerts}}
	for _, a := range alerts {
		if a.LastAt.After(m.Timestamp) {
			m.Timestamp = a.LastAt
		}
	}
	return outbound.MarkUnavailable(post(ctx, c.endpoint, m))
}
