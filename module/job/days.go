package job

import (
	"strings"
	"time"
)

// EveryDays returns a schedule that fires every n days at the same local time,
// so that a day may have 23 or 25 hours. [Every] has a fixed length.
func EveryDays(n int) Schedule { return Schedule{EveryDays: n} }

// Wall returns what m says that a zone's clocks read, as a time in UTC. Unlike [Moment.In], it keeps a time that they skip.
func (m Moment) Wall(zone *time.Location) (time.Time, error) {
	t, err := m.In(zone)
	if m.hasOffset() {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second), err
	}
	return m.In(time.UTC)
}

func (m Moment) hasOffset() bool {
	_, err := time.Parse(time.RFC3339, m.text())
	return err == nil
}

func (m Moment) text() string { return strings.Replace(strings.TrimSpace(string(m)), " ", "T", 1) }
