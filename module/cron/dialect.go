package cron

import (
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

// Dialect names the scheduler that an expression was written for.
type Dialect string

const (
	// Quartz has six or seven fields, and counts weekdays from 1 for Sunday.
	Quartz Dialect = "quartz"
	// Spring has six fields, and counts weekdays from 1 for Monday. A day must match both day fields.
	Spring Dialect = "spring"
	// Unix has five fields. A day may match either day field, unless one of them starts with *.
	Unix Dialect = "unix"
	// Kubernetes has five fields. A day may match either day field, unless one of them is * or ?.
	Kubernetes Dialect = "kubernetes"
)

// Validate returns an error for an unknown dialect. The empty one is valid.
func (d Dialect) Validate() error {
	if !slices.Contains([]Dialect{"", Quartz, Spring, Unix, Kubernetes}, d) {
		return job.Phrasef("%.40q is not a dialect; choose quartz, spring, unix or kubernetes", string(d))
	}
	return nil
}

// parseAs reads an expression's fields in a dialect, or in the one that their number suggests.
func (e *Expr) parseAs(d Dialect, words []string) error {
	count := len(words)
	switch {
	case d == "" && count == 5:
		e.dialect = Unix
		return e.parseCrontab(words)
	case d == "" && (count == 6 || count == 7):
		e.dialect = Quartz
		return e.parseQuartzOrSpring(words)
	case d == "":
		return job.Phrasef("%q has %d fields; write 5 (minute hour day month weekday), 6 (seconds first) or 7 (year last), with spaces between", e.text, count)
	}
	e.dialect, e.named = d, true
	switch {
	case d == Quartz && (count == 6 || count == 7):
		return e.parseQuartz(words)
	case d == Spring && count == 6:
		return e.parseFields(withYear(words))
	case (d == Unix || d == Kubernetes) && count == 5:
		return e.parseCrontab(words)
	}
	wanted := map[Dialect]string{Quartz: "6 or 7, seconds first", Spring: "6, seconds first", Unix: "5", Kubernetes: "5"}
	return job.Phrasef("%q has %d fields, and dialect %s takes %s", e.text, count, d, wanted[d])
}

// withYear returns all seven fields of an expression that has seconds, with * for a day field's ?.
func withYear(words []string) []string {
	words = slices.Concat(words, []string{"*"})[:7]
	for _, i := range []int{3, 5} {
		if words[i] == "?" {
			words[i] = "*"
		}
	}
	return words
}

func (e *Expr) parseCrontab(words []string) error {
	words = slices.Concat([]string{"0"}, words, []string{"*"})
	if e.dialect == Kubernetes {
		for i, word := range words {
			words[i] = strings.ReplaceAll(word, "?", "*")
		}
	}
	e.eitherDay = e.dialect.restricts(words[3]) && e.dialect.restricts(words[5])
	return e.parseFields(words)
}

// restricts reports whether a day field of a crontab counts as restricted.
func (d Dialect) restricts(text string) bool {
	if d == Unix {
		return text[0] != '*'
	}
	items := strings.Split(text, ",")
	return !slices.Contains(items, "*") && !slices.Contains(items, "*/1")
}

func (e *Expr) parseQuartz(words []string) error {
	err := e.parseFields(withYear(words))
	if err != nil {
		return err
	}
	monthDay, weekday := words[3], words[5]
	open := []string{"*", "?"}
	switch {
	case monthDay == "?" && weekday == "?":
		return job.Phrasef(`day of month and day of week are both "?"; write * in one of them`)
	case !slices.Contains(open, monthDay) && !slices.Contains(open, weekday):
		return job.Phrasef("day of month %q and day of week %q are both restricted; write ? in one of them, or use two schedules", monthDay, weekday)
	}
	return nil
}

// parseQuartzOrSpring accepts an expression without a ? only if both would read it alike.
func (e *Expr) parseQuartzOrSpring(words []string) error {
	err := e.parseQuartz(words)
	if err == nil && words[3] == "*" && countsWeekdays(words[5]) {
		return job.Phrasef("day of week %q is ambiguous, since 1 is Sunday in Quartz and Monday in Spring; "+
			"use names such as MON-FRI, or set the dialect to quartz or spring", words[5])
	}
	return err
}

// countsWeekdays reports whether a valid day-of-week field depends on how the days are numbered.
func countsWeekdays(text string) bool {
	days, _, _ := strings.Cut(text, "#")
	return strings.ContainsAny(days, "0123456789") || strings.EqualFold(days, "L")
}

// weekdayField numbers the days as the dialect does.
func (d Dialect) weekdayField() field {
	f := field{dialect: d, name: "day of week", max: 7, names: weekdayNames}
	switch d {
	case Quartz:
		f.min = 1
	case Kubernetes:
		f.max = 6
	default:
	}
	return f
}
