package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/mail"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// checkAlerts is for a job's rules, or with more kinds for an executor's.
func checkAlerts(rules job.Alerts, more ...job.AlertKind) error {
	err := cmp.Or(
		check.Duration("slow_after", rules.SlowAfter),
		check.Duration("no_success_for", rules.NoSuccessFor),
		check.Count("min_items", rules.MinItems, 100*maxCount),
		check.Count("failed_items", rules.FailedItems, 100*maxCount),
		check.InvalidIf(max(len(rules.On), len(rules.Channels), len(rules.Emails)) > job.MaxRecipients, "", "a list may have %d entries", job.MaxRecipients),
	)
	if err != nil {
		return job.Within("alerts", err)
	}
	kinds := append([]job.AlertKind{job.AlertFailed, job.AlertTimedOut, job.AlertLost, job.AlertMissed, job.AlertQueueFull, job.AlertRecovered, job.AlertNone}, more...)
	for i, kind := range rules.On {
		err = cmp.Or(err, check.Choice(fmt.Sprintf("on[%d]", i), cmp.Or(kind, "(none)"), kinds...))
	}
	for i, name := range rules.Channels {
		err = cmp.Or(err, check.Word(fmt.Sprintf("channels[%d]", i), name, job.MaxNameBytes))
	}
	for i, address := range rules.Emails {
		field := fmt.Sprintf("emails[%d]", i)
		parsed, bad := mail.ParseAddress(address)
		err = cmp.Or(err, check.Word(field, address, 254), check.InvalidIf(bad != nil || parsed.Address != address, field, "write one bare address, such as ops@example.com"))
	}
	return job.Within("alerts", err)
}

// checkChannels catches a misspelt name. Code may run at sites that lack its channels, and so may a node that has none at all.
func checkChannels(c *access.Call, rules job.Alerts) error {
	for i, name := range rules.Channels {
		if known := c.Alerts.Names(); len(known) > 0 {
			if err := check.Choice(fmt.Sprintf("alerts.channels[%d]", i), name, known...); err != nil {
				return err
			}
		}
	}
	return nil
}

// defaultAlerts returns an executor's rules in the form in which each of its jobs has a copy. It keeps those that this node does not know.
func defaultAlerts(x store.Executor) (string, error) {
	var settings struct{ Alerts json.RawMessage }
	err := json.Unmarshal([]byte(cmp.Or(x.Spec, "{}")), &settings)
	return strings.TrimPrefix(string(settings.Alerts), "{}"), err
}

// propagateAlertDefaults gives an executor's jobs its new rules.
func (e *Edit) propagateAlertDefaults(was, now store.Executor) error {
	before, badBefore := defaultAlerts(was)
	after, badAfter := defaultAlerts(now)
	if err := cmp.Or(badBefore, badAfter); err != nil || before == after || was.ID == 0 {
		return err
	}
	saved := byID(e.changedJobs())
	rows, err := e.ListJobs(store.JobFilter{Within: store.Within{{Executor: now.NameKey}}, Limit: maxCount})
	for _, row := range rows {
		if saved[row.ID] == nil {
			saved[row.ID] = new(*row)
			e.changed = append(e.changed, store.Edit[store.Job]{Was: row, Now: saved[row.ID]})
		}
		saved[row.ID].DefaultAlerts = after
	}
	return err
}

func (a API) SendTestAlert(ctx context.Context, channel string) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.Require(ctx, job.Scope{}, job.MayEdit); err != nil {
			return err
		}
		if names := c.Alerts.Names(); !slices.Contains(names, channel) {
			return job.Errorf(job.ErrNotFound, "this node has no channel %.128q; it has %q", channel, names)
		}
		err := c.Engine.Edit(ctx, func(b *engine.Batch) error {
			b.Audit(c.AuditEntry("channel.test", channel, job.Scope{}, "", ""))
			return nil
		})
		if err != nil {
			return err
		}
		if err := c.Alerts.Test(ctx, channel, c.DisplayName()); err != nil {
			return job.Errorf(job.ErrRefused, "channel %q failed: %.1000v", channel, err)
		}
		return nil
	})
}
