package notify

import (
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// An alert that one recipient still lacks, as when a mail server has deferred them, gets a row of its own.
const (
	retryDeferredAfter = 10 * time.Second
	retryDeferredEvery = time.Minute
)

// deferredID turns the id of an alert for all into that of its copy for one recipient, and back.
func deferredID(id int64, recipient string) int64 { return id ^ hashID(recipient) }

// deferAlerts stores copies of alerts that were just sent, for the recipients who lack them.
func deferAlerts(db *store.Conn, sent []*store.Alert, recipientsLeft map[int64][]string, now int64) error {
	if len(sent) == 0 {
		return nil
	}
	waiting, err := db.DeferredAlerts(sent[0].Channel)
	if err != nil {
		return err
	}
	behind := map[int64][]string{}
	for _, row := range waiting {
		recovery := recoveryOf(deferredID(row.ID, row.Recipient))
		behind[recovery] = append(behind[recovery], row.Recipient)
	}
	var copies []*store.Alert
	for _, row := range sent {
		recipients := slices.Concat(recipientsLeft[row.ID], behind[recoveryOf(row.ID)])
		slices.Sort(recipients)
		for _, recipient := range slices.Compact(recipients) {
			event := *row
			event.ID = deferredID(row.ID, recipient)
			event.Recipient = recipient
			event.SendAt = now + retryDeferredAfter.Milliseconds()
			// Whoever has yet to get older alerts of the job must end on the truth: a recovery is repeated after them, and a failure cancels one.
			if row.Kind != job.AlertRecovered && !slices.Contains(recipientsLeft[row.ID], recipient) {
				event.Times = 0
			}
			copies = append(copies, &event)
		}
	}
	return change(db, copies, (*ledger).add)
}
