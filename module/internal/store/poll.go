package store

import (
	"fmt"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// Poll is what a node asks the database several times a second.
type Poll struct {
	NowMicros int64
	// WakeAt is when a job next needs a node, and ExpiresAt when an instance next expires.
	WakeAt    int64
	ExpiresAt int64
	// Stalled is non-zero if any job is.
	Stalled       int64
	Fleet         int64
	AlertingUntil int64
	// Mail is non-zero if the inbox has any.
	Mail   int64
	Access int64
	Nudges int64
	// Rewritten is non-zero until AdoptTables has been called on these tables.
	Rewritten int64

	// The rest are the counters of these names.
	Runs, Jobs, Others                           int64
	Progress, RolledBackAt, FiredUntil           int64
	ClockSeen, ClockLeap, ClockSkew, RewoundFrom int64
	ClockGapAt                                   int64
}

// pollCounters is a table of one row, with a column for each counter that the poll has.
var pollCounters = func() string {
	var columns, names []string
	for _, name := range []Counter{
		Fleet, Access, Alerts, RunIDs, JobIDs, otherIDs, Progress, RolledBackAt, FiredUntil, ClockSeen, ClockLeap, ClockSkew, RewoundFrom,
		ClockGapAt,
	} {
		columns = append(columns, fmt.Sprintf("MAX(CASE WHEN name = '%s' THEN value END) AS %[1]s", name))
		names = append(names, fmt.Sprintf("'%s'", name))
	}
	return fmt.Sprintf("(SELECT %s FROM ~counters WHERE name IN (%s))", strings.Join(columns, ", "), strings.Join(names, ", "))
}()

// Poll answers in one statement, from the ends of indexes.
func (c *Conn) Poll(nodeID int64) (Poll, error) {
	never := string(appendInts(nil, []int64{rules.Never}))
	poll, err := one[Poll](c, "SELECT "+c.traits.nowMicros+" AS now_micros, "+
		"COALESCE((SELECT MIN(wake_at) FROM ~states), "+never+") AS wake_at, "+
		"COALESCE((SELECT MIN(expires_at) FROM ~instances), "+never+") AS expires_at, "+
		"COALESCE((SELECT MAX(stalled_on) FROM ~states WHERE stalled_on > 0), 0) AS stalled, "+
		"c.*, c.alerts AS alerting_until, "+c.rewritten()+" AS rewritten, "+
		"COALESCE((SELECT MIN(id) FROM ~inbox), 0) AS mail, "+
		"COALESCE((SELECT nudges FROM ~nodes WHERE id = "+string(appendInts(nil, []int64{nodeID}))+"), 0) AS nudges "+
		"FROM "+pollCounters+" AS c")
	if c.traits.embedded {
		poll.NowMicros = time.Now().UnixMicro() // the same clock, read more finely
	}
	return poll, err
}

// Outlook is what is left to do, in one reading.
type Outlook struct {
	WakeAt int64
	// Mail counts the inbox's messages.
	Mail int64
	// Working counts the attempts whose end a node expects to hear of, and the jobs that wait only for those to make room.
	Working int64
}

// Outlook is for tests, since it counts rows.
func (c *Conn) Outlook() (Outlook, error) {
	return one[Outlook](c, fmt.Sprintf("SELECT COALESCE((SELECT MIN(wake_at) FROM ~states), %d) AS wake_at, (SELECT COUNT(*) FROM ~inbox) AS mail, "+
		"(SELECT COUNT(*) FROM %s AND (via = %d OR phase = %d AND node_id <> 0)) + "+
		"(SELECT COUNT(*) FROM ~states WHERE stalled_on > 0 AND stall > %d) AS working",
		rules.Never, c.liveRuns(rules.OpenPhases), rules.ViaStream, rules.Running, rules.NoInstance))
}
