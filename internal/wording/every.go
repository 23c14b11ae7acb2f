package wording

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

var wholeDays = regexp.MustCompile(`^[\d wd]+[wd] *$`)

// ParseEvery reads an interval as people type it. Whole days and weeks, such as
// "1d" or "2w", give [job.EveryDays]. Any other duration, such as "24h", gives [job.Every].
func ParseEvery(text string) (job.Schedule, error) {
	var length job.Duration
	err := length.UnmarshalText([]byte(text))
	if wholeDays.MatchString(text) {
		return job.EveryDays(int(time.Duration(length) / day)), err
	}
	return job.Schedule{Every: length}, err
}

// EveryText returns a schedule's interval as [ParseEvery] reads it, or nothing if it has none.
func EveryText(s job.Schedule) string {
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
