package notify

import (
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// flapEvery is how often, in the long run, a job that fails and succeeds by turns is told of.
// It may be ahead of that pace by quietFor, so its first eight alerts are not held back.
const flapEvery = 2 * time.Minute

// ledger is some jobs' stored alerts of all kinds, by id. It keeps the last word true:
// no failure is sent after its recovery, and no recovery after a later failure.
type ledger struct {
	rows  map[int64]*store.Alert
	added []*store.Alert
}

// change applies fn to each of the alerts, with a ledger of their jobs, and stores the result.
func change(db *store.Conn, alerts []*store.Alert, fn func(*ledger, *store.Alert)) error {
	var ids []int64
	for _, alert := range alerts {
		for kind := range kinds() {
			ids = append(ids, recoveryOf(alert.ID)+int64(kind))
		}
	}
	stored, err := db.Alerts(ids)
	if err != nil {
		return err
	}
	l := &ledger{rows: map[int64]*store.Alert{}}
	var changed []store.Edit[store.Alert]
	for _, was := range stored {
		l.rows[was.ID] = new(*was)
		changed = append(changed, store.Edit[store.Alert]{Was: was, Now: l.rows[was.ID]})
	}
	for _, alert := range alerts {
		fn(l, alert)
	}
	return db.WriteAlerts(l.added, changed)
}

// kin returns the rows of an alert's job, of every kind.
func (l *ledger) kin(id int64) (rows []*store.Alert) {
	for kind := range kinds() {
		row := l.rows[recoveryOf(id)+int64(kind)]
		if row != nil {
			rows = append(rows, row)
		}
	}
	return rows
}

// add counts an event, which may be sent from its SendAt on. One that has happened no times only has its effect on the others.
func (l *ledger) add(event *store.Alert) {
	for _, row := range l.kin(event.ID) {
		if row.Kind == job.AlertRecovered {
			row.Times = 0
		}
		if event.Kind == job.AlertRecovered {
			row.Streak = 0
		}
	}
	if event.Times == 0 {
		return
	}
	row := l.rows[event.ID]
	if row == nil {
		row = &store.Alert{ID: event.ID, Channel: event.Channel, Recipient: event.Recipient, Title: event.Title, Kind: event.Kind, SendAt: event.SendAt}
		l.rows[row.ID] = row
		l.added = append(l.added, row)
	}
	if row.Streak == 0 {
		row.SendAt = min(row.SendAt, soonest(row, event.SendAt))
	}
	if row.Times == 0 {
		row.FirstAt = event.FirstAt
	}
	row.Executor = event.Executor
	row.Job = event.Job
	row.RunID = event.RunID
	row.Text = event.Text
	row.Emails = event.Emails
	row.LastAt = event.LastAt
	row.Times += event.Times
	row.Streak += event.Times
	l.hurry(row.ID)
}

// soonest is when the first alert of a new streak may be sent.
func soonest(row *store.Alert, now int64) int64 {
	return max(now, row.BusyUntil-quietFor.Milliseconds())
}

// pendingRecovery returns nil unless the recovery of an alert's job is waiting to be sent.
func (l *ledger) pendingRecovery(id int64) *store.Alert {
	recovery := l.rows[recoveryOf(id)]
	if recovery == nil || recovery.Times == 0 {
		return nil
	}
	return recovery
}

// hurry puts a job's other alerts ahead of its recovery.
func (l *ledger) hurry(id int64) {
	recovery := l.pendingRecovery(id)
	for _, row := range l.kin(id) {
		if recovery != nil && row != recovery && row.Times > 0 {
			row.SendAt = min(row.SendAt, recovery.SendAt-1)
		}
	}
}

// sent notes that an alert has gone out. Its row may have counted more in the meantime.
func (l *ledger) sent(told *store.Alert, now int64) {
	row := l.rows[told.ID]
	if row == nil {
		return
	}
	if row.Kind != job.AlertRecovered || row.LastAt == told.LastAt {
		row.Times = max(0, row.Times-told.Times)
	}
	row.FirstAt = row.LastAt
	row.Tries = 0
	row.BusyUntil = max(row.BusyUntil, now) + flapEvery.Milliseconds()
	switch {
	case row.Recipient != "": // its alerts were held back before they were deferred
		row.SendAt = now
	case row.Times > 0 && row.Streak <= row.Times: // nothing of the present streak has been told
		row.SendAt = soonest(row, now)
	default:
		row.SendAt = now + quietFor.Milliseconds()
	}
	l.hurry(row.ID)
}

// postpone sends an alert that was not accepted to the back of the queue, with its recovery behind it.
func (l *ledger) postpone(unsent *store.Alert, until int64, suspect bool) {
	row := l.rows[unsent.ID]
	if row == nil {
		return
	}
	if suspect {
		row.Tries = min(row.Tries+1, maxTries)
	}
	row.SendAt = max(row.SendAt, until)
	recovery := l.pendingRecovery(row.ID)
	if recovery != nil && recovery != row {
		recovery.SendAt = max(recovery.SendAt, row.SendAt+1)
	}
}
