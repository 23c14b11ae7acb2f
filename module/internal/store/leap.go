package store

import (
	"fmt"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// shift adds to some columns of the rows that meet a condition.
func (c *Conn) shift(by int64, table, columns, where string) error {
	var sets []string
	for column := range strings.FieldsSeq(columns) {
		sets = append(sets, fmt.Sprintf("%s = %[1]s + (%d)", column, by))
	}
	return c.do("UPDATE ~" + table + " SET " + strings.Join(sets, ", ") + " WHERE " + where)
}

// ShiftTimers moves leases and the times of alerts along with the clock, which now shows now.
// If that has gone back, it also ends early what would otherwise last too long.
func (c *Conn) ShiftTimers(by, now int64) error {
	type timers struct{ table, columns, where string }
	finite := fmt.Sprintf("expires_at < %d", rules.Never)
	all := []timers{
		{"counters", "value", "name = 'alerts' OR name LIKE 'channel:%' OR name LIKE 'deferred:%' OR name LIKE 'tested:%'"},
		{"nodes", "started_at steady_since lease_until", "TRUE"},
		{"instances", "expires_at", finite},
		{"raised", "raised_at expires_at", "TRUE"},
		{"alerts", "first_at last_at send_at busy_until", "TRUE"},
	}
	if by < 0 {
		madeAhead := fmt.Sprintf("created_at > %d AND %s", now, finite)
		all = append(all,
			timers{"counters", "value", fmt.Sprintf("name IN ('%s', '%s') AND value > %d", RolledBackAt, FiredUntil, now)},
			timers{"tries", "expires_at", "TRUE"},
			timers{"logins", "created_at expires_at", madeAhead},
			timers{"tokens", "created_at expires_at", madeAhead},
			timers{"jobs", "undeclared_at", fmt.Sprintf("undeclared_at > %d", now)},
		)
	}
	for _, t := range all {
		err := c.shift(by, t.table, t.columns, t.where)
		if err != nil {
			return err
		}
	}
	return nil
}

// FreeDueTimes takes the rows of the jobs' due times after now out of the unique key, so that those can be recorded again.
// The caller holds the states.
func (c *Conn) FreeDueTimes(jobIDs []int64, now int64) error {
	return c.doIn("UPDATE ~runs SET slot = id WHERE parent_id = 0 AND scheduled_at > ? AND slot < 0 AND {job_id}", jobIDs, now)
}

// LastFreedDueTimes returns, by job, the latest due time in a range whose run FreeDueTimes has freed.
func (c *Conn) LastFreedDueTimes(jobIDs []int64, from, to int64) (map[int64]int64, error) {
	return numbersByID(allIn[numberOfID](c, "SELECT job_id AS id, MAX(scheduled_at) AS number FROM ~runs"+c.using("runs_due")+
		" WHERE parent_id = 0 AND scheduled_at BETWEEN ? AND ? AND cause = ? AND slot = id AND due_times = 0 AND {job_id} GROUP BY job_id",
		jobIDs, from, to, string(job.CauseSchedule)))
}
