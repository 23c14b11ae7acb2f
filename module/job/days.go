package job

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// EveryDays returns a schedule that fires every n days at the same local time,
// so that a day may have 23 or 25 hours. [Every] has a fixed length.
func EveryDays(n int) Schedule { return Schedule{EveryDays: n} }

var wholeDays = regexp.MustCompile(`^[\d wd]+[wd] *$`)

// ParseEvery reads an interval as people type it. Whole days and weeks, such as
// "1d" or "2w", give [EveryDays]. Any other duration, such as "24h", gives [Every].
func ParseEvery(text string) (Schedule, error) {
	var length Duration
	err := length.UnmarshalText([]byte(text))
	if wholeDays.MatchString(text) {
		return EveryDays(int(time.Duration(length) / day)), err
	}
	return Schedule{Every: length}, err
}

// EveryText returns the schedule's interval as [ParseEvery] reads it, or nothing if it has none.
func (s Schedule) EveryText() string {
	switch {
	case s.EveryDays != 0:
		return fmt.Sprintf("%dd", s.EveryDays)
	case s.Every == 0:
		return ""
	case strings.HasSuffix(s.Every.String(), "d"):
		return fmt.Sprintf("%dh", time.Duration(s.Every)/time.Hour)
	}
	return s.Every.String()
}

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
