package notify

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// kinds are those that are stored. An alert's id ends in its kind's index, so this order must never change.
func kinds() []job.AlertKind {
	return []job.AlertKind{
		job.AlertRecovered, job.AlertFailed, job.AlertTimedOut, job.AlertLost, job.AlertMissed, job.AlertQueueFull,
		job.AlertNoInstance, job.AlertSlow, job.AlertNoSuccess, job.AlertItems, job.AlertStuck,
	}
}

const kindBits = 5

// recoveryID is the id of a job's recovery on a channel. Those of its other kinds follow it.
func recoveryID(channel string, r *rules.Alert) int64 {
	return hashID(fmt.Sprintf("%d %d %s", r.ExecutorID, r.JobID, channel))
}

// hashID returns an id whose bits for the kind are zero.
func hashID(text string) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:])>>(kindBits+1)) << kindBits
}

// recoveryOf returns the id of the recovery that would end an alert.
func recoveryOf(id int64) int64 { return id >> kindBits << kindBits }

// fold adds raised alerts to the rows of the channels that they are for.
func (a *Alerts) fold(db *store.Conn, raised []*rules.Alert) error {
	var events []*store.Alert
	for _, r := range raised {
		var rules job.Alerts
		_ = json.Unmarshal([]byte(r.Rules), &rules) // without them it goes to every channel
		for _, name := range a.chosen(rules.Channels) {
			events = append(events, &store.Alert{
				ID: recoveryID(name, r) + int64(slices.Index(kinds(), r.Kind)), Channel: name, Kind: r.Kind,
				Executor: r.Executor, Job: r.Job, RunID: r.RunID, Text: r.Text, Emails: strings.Join(rules.Emails, "\n"),
				Times: r.Times, FirstAt: r.RaisedAt, LastAt: r.RaisedAt, SendAt: r.RaisedAt,
			})
		}
	}
	return change(db, events, (*ledger).add)
}
