package store

import (
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// Alert is a row of the alerts table: what one channel has yet to be told of one kind of alert for one job.
type Alert struct {
	// ID follows from the channel, the recipient, the job and the kind.
	ID      int64
	Channel string
	// Recipient is set if the channel's other recipients have the alert.
	Recipient string
	// Title is set only for an alert that was first sent from memory.
	Title         string
	Executor, Job string
	Kind          job.AlertKind
	RunID         int64
	Text          string
	// Emails has a line for each.
	Emails string
	// Times is zero when all has been told. The row then stays until SendAt, to keep the next one back.
	Times           int64
	FirstAt, LastAt int64
	SendAt          int64
	// Streak counts the times since the job last recovered.
	Streak int64
	// BusyUntil moves on each time that the alert is sent, and limits how often a new streak is told at once.
	BusyUntil int64
	// Tries counts the failed sends that the alert may have caused.
	Tries int64
}

// AddAlerts stores raised alerts. It takes no lock that anything else needs.
func (c *Conn) AddAlerts(alerts []*rules.Alert) error { return insertRows(c, c.raised, alerts) }

// AlertsDue reports whether there is anything for TakeRaised, AlertsFor or DropAlerts to do.
func (c *Conn) AlertsDue(now int64) (bool, error) {
	due, err := one[int64](c, "SELECT COALESCE((SELECT MIN(id) FROM ~raised), (SELECT MIN(send_at) FROM ~alerts WHERE send_at <= ?), 0)", now)
	return due != 0, err
}

// TakeRaised removes and returns the oldest raised alerts. The caller has bumped Alerts, as for all that follows.
func (c *Conn) TakeRaised(limit int) ([]*rules.Alert, error) {
	rows, err := all[*rules.Alert](c, "SELECT * FROM ~raised ORDER BY expires_at, id LIMIT ?", limit)
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	return rows, c.doIn("DELETE FROM ~raised WHERE {id}", ids)
}

// Alerts reads alerts by id.
func (c *Conn) Alerts(ids []int64) ([]*Alert, error) {
	return allIn[*Alert](c, "SELECT * FROM ~alerts WHERE {id}", ids)
}

// AlertsFor returns those that are due on a channel for one recipient, or for all if that is empty, oldest first.
func (c *Conn) AlertsFor(channel, recipient string, now int64, limit int) ([]*Alert, error) {
	return all[*Alert](c, "SELECT * FROM ~alerts WHERE send_at <= ? AND channel = ? AND recipient = ? AND times > 0 ORDER BY send_at, last_at, id LIMIT ?",
		now, channel, recipient, limit)
}

// NextRecipient returns the one whose deferred alerts have been due the longest, or an empty text.
func (c *Conn) NextRecipient(channel string, now int64) (string, error) {
	return one[string](c, "SELECT recipient FROM ~alerts WHERE send_at <= ? AND channel = ? AND recipient <> '' AND times > 0 ORDER BY send_at LIMIT 1", now, channel)
}

// DeferredAlerts returns the ids and recipients of a channel's alerts that wait for one recipient.
func (c *Conn) DeferredAlerts(channel string) ([]*Alert, error) {
	return all[*Alert](c, "SELECT id, recipient FROM ~alerts WHERE channel = ? AND recipient <> '' AND times > 0", channel)
}

// WriteAlerts stores new and changed alerts.
func (c *Conn) WriteAlerts(added []*Alert, changed []Edit[Alert]) error {
	if err := updateRows(c, c.alerts, changed, nil); err != nil {
		return err
	}
	return insertRows(c, c.alerts, added)
}

// DropAlerts removes those that keep nothing back any more, and those that last happened before a time. It returns the latter.
func (c *Conn) DropAlerts(now, before int64) ([]*Alert, error) {
	unsent, err := all[*Alert](c, "SELECT id, channel, recipient, title, executor, job, kind, run_id, times FROM ~alerts "+
		"WHERE send_at <= ? AND times > 0 AND last_at < ?", now, before)
	if err != nil {
		return nil, err
	}
	return unsent, c.do("DELETE FROM ~alerts WHERE send_at <= ? AND (times = 0 OR last_at < ?)", now, before)
}
