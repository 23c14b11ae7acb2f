package cron

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/belfryhq/belfry/module/job"
)

const weekdayNames = "SUN MON TUE WED THU FRI SAT"

// A field describes one position of an expression.
type field struct {
	dialect  Dialect
	name     string
	min, max int
	names    string // three letters and a space for each value from min
}

// An itemParser takes one upper-case item of a field's comma-separated list.
type itemParser func(f field, item string) error

func (f field) parse(text string, parseItem itemParser) error {
	for item := range strings.SplitSeq(strings.ToUpper(text), ",") {
		if err := parseItem(f, item); err != nil {
			return job.Phrasef("%s %q: %v", f.name, text, err)
		}
	}
	return nil
}

// values parses the items that every field accepts, passing their values to add.
func values(add func(int)) itemParser {
	return func(f field, item string) error {
		r, err := f.parseRange(item)
		if err != nil {
			return err
		}
		for n := r.low; n <= r.high; n += r.step {
			add(f.min + (n-f.min)%f.period())
		}
		return nil
	}
}

// period is the number of distinct values. Unix has eight numbers for seven weekdays.
func (f field) period() int {
	if f.names != "" {
		return (len(f.names) + 1) / 4
	}
	return f.max - f.min + 1
}

// startsOnMonday is for Spring's weekdays, where * is 1-7 and SUN is 7, except at the start of a range.
func (f field) startsOnMonday() bool { return f.dialect == Spring && f.names == weekdayNames }

// In a stepRange that wraps around, such as 22-2, high lies past the field's maximum.
type stepRange struct{ low, high, step int }

// parseRange reads *, a or a-b, each with an optional /step, or a bare /step.
func (f field) parseRange(item string) (r stepRange, err error) {
	bounds, step, stepped := strings.Cut(item, "/")
	r = stepRange{f.min, f.max, 1}
	if f.startsOnMonday() {
		r.low = 1
	}
	if bounds != "*" && (bounds != "" || !stepped) {
		low, high, ranged := strings.Cut(bounds, "-")
		if r.low, err = f.parseValue(low); err != nil {
			return r, err
		}
		if ranged {
			if r.high, err = f.parseValue(high); err != nil {
				return r, err
			}
			if f.startsOnMonday() {
				r.low %= 7
			}
		} else if !stepped {
			r.high = r.low
		}
	}
	if r.high < r.low {
		if f.max == lastYear {
			return r, job.Phrasef("the range runs backwards; put the earlier year first")
		}
		r.high += f.period()
	}
	if stepped {
		if f.dialect == Quartz && strings.ContainsFunc(bounds, unicode.IsLetter) {
			return r, job.Phrasef("a step after a name is ignored by Quartz but not by Spring; list the names, or use numbers")
		}
		r.step, err = f.parseStep(step)
	}
	return r, err
}

func (f field) parseStep(text string) (int, error) {
	limit := f.period()
	if f.dialect == Quartz && f.min == 0 {
		limit-- // crontabs may say */60, but Quartz refuses it
	}
	step, ok := number(text, 1, limit)
	if !ok {
		return 0, job.Phrasef("the step after / must be from 1 to %d; for a longer period, use a larger field or an interval schedule", limit)
	}
	return step, nil
}

func (f field) parseValue(text string) (int, error) {
	if n, ok := number(text, f.min, f.max); ok {
		return n, nil
	}
	if text == "SUN" && f.startsOnMonday() {
		return 7, nil
	}
	if i := strings.Index(f.names, text); len(text) == 3 && i%4 == 0 {
		return f.min + i/4, nil
	}
	if text == "?" {
		return 0, job.Phrasef("? stands alone in a day field of an expression with 6 or 7 fields; write * for every value")
	}
	names := ""
	if f.names != "" {
		names = fmt.Sprintf(" or a name from %s to %s", f.names[:3], f.names[len(f.names)-3:])
	}
	return 0, job.Phrasef("expected a number from %d to %d%s, not %q", f.min, f.max, names, text)
}

// number reads unsigned decimal digits whose value is from low to high.
func number(text string, low, high int) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 16)
	return int(n), err == nil && low <= int(n) && int(n) <= high
}
