package cron

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

// MaxLength is the length in bytes of the longest expression that Parse accepts.
const MaxLength = 1024

// Parse reads an expression in one of these forms:
//
//	second minute hour day month weekday [year]   Quartz and Spring; 1 is Sunday
//	minute hour day month weekday                 Unix; 0 and 7 are Sunday
//	@yearly @monthly @weekly @daily @hourly
//
// An expression that never fires, such as one for 30 February, is valid. One that
// may have been written for another dialect is too: see [Expr.Ambiguity].
func Parse(text string) (*Expr, error) { return ParseDialect(text, "") }

// ParseDialect reads an expression as a dialect does. With an empty one it is [Parse].
func ParseDialect(text string, d Dialect) (*Expr, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("cron: %w", job.Phrasef("the expression has %d bytes and the limit is %d; use ranges and steps", len(text), MaxLength))
	}
	e := &Expr{text: text}
	err := cmp.Or(d.Validate(), e.parse(d, strings.Fields(text)))
	if err != nil {
		return nil, fmt.Errorf("cron: %w", err)
	}
	return e, nil
}

func (e *Expr) parse(d Dialect, words []string) error {
	if len(words) > 0 && words[0][0] == '@' {
		return e.parseShorthand(strings.Join(words, " "))
	}
	return e.parseAs(d, words)
}

func (e *Expr) parseShorthand(name string) error {
	var text string
	switch strings.ToLower(name) {
	case "@yearly", "@annually":
		text = "0 0 1 1 *"
	case "@monthly":
		text = "0 0 1 * *"
	case "@weekly":
		text = "0 0 * * 0"
	case "@daily", "@midnight":
		text = "0 0 * * *"
	case "@hourly":
		text = "0 * * * *"
	default:
		return job.Phrasef("unknown shorthand %q; use @yearly, @monthly, @weekly, @daily or @hourly", name)
	}
	return e.parseAs(Unix, strings.Fields(text))
}

// parseFields reads all seven fields, and reports the first that is wrong.
func (e *Expr) parseFields(words []string) error {
	d := e.dialect
	hour := field{dialect: d, name: "hour", max: 23}
	hours, err := hour.parseRange(strings.ToUpper(words[2]))
	// A step of 24 leaves one fixed hour.
	e.realTime = err == nil && hours.low == 0 && hours.high == 23 && hours.step < 24

	return cmp.Or(
		field{dialect: d, name: "second", max: 59}.parse(words[0], values(e.seconds.add)),
		field{dialect: d, name: "minute", max: 59}.parse(words[1], values(e.minutes.add)),
		hour.parse(words[2], values(e.hours.add)),
		field{dialect: d, name: "day of month", min: 1, max: 31}.parse(words[3], e.monthDays.parseItem),
		field{dialect: d, name: "month", min: 1, max: 12, names: "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"}.parse(words[4], values(e.months.add)),
		e.weekdays.parse(d.weekdayField(), words[5]),
		field{dialect: d, name: "year", min: firstYear, max: lastYear}.parse(words[6], values(e.years.add)),
	)
}

func (d *monthDays) parseItem(f field, item string) error {
	target := &d.exact
	item, nearest := strings.CutSuffix(item, "W")
	if nearest {
		target = &d.nearest
	}
	switch {
	case item == "L":
		target.fromEnd.add(0)
	case strings.HasPrefix(item, "L-"):
		offset, ok := number(item[2:], 0, 30)
		if !ok {
			return job.Phrasef("the days after L- must be from 0 to 30, as in L-3")
		}
		target.fromEnd.add(offset)
	case strings.Contains(item, "L"):
		return job.Phrasef("write L for the last day, L-3 for three days before it, or LW for the last weekday")
	case nearest:
		date, ok := number(item, f.min, f.max)
		if !ok {
			return job.Phrasef("write one day from 1 to 31 before W, as in 15W")
		}
		target.fromStart.add(date)
	default:
		return values(target.fromStart.add)(f, item)
	}
	return nil
}

func (w *weekdays) parse(f field, text string) error {
	add := func(n int) { w.days.add((n - f.min) % 7) }
	return f.parse(text, func(f field, item string) error {
		name, nth, numbered := strings.Cut(item, "#")
		switch {
		case !numbered && !strings.HasSuffix(item, "L"):
			return values(add)(f, item)
		case strings.Contains(text, ","):
			return job.Phrasef("a list cannot hold L or #; use one schedule for each")
		case item == "L" && f.dialect == Spring:
			return job.Phrasef("write a day before L, as in FRIL")
		case item == "L":
			name = "SAT"
		case numbered:
			var ok bool
			if w.nth, ok = number(nth, 1, 5); !ok {
				return job.Phrasef("# takes a number from 1 to 5, as in FRI#3")
			}
		default:
			name, w.nth = strings.TrimSuffix(item, "L"), lastWeek
		}
		n, err := f.parseValue(name)
		if err == nil {
			add(n)
		}
		return err
	})
}
