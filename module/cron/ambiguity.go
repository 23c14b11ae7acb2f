package cron

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

const (
	wholeWeek  set = 1<<7 - 1
	wholeMonth set = 1<<32 - 2
)

// Dialect returns the dialect in which the expression was read.
func (e *Expr) Dialect() Dialect { return e.dialect }

// Equal reports whether two expressions have the same values in their fields, however they were written.
func (e *Expr) Equal(other *Expr) bool { return e.pattern == other.pattern }

// Ambiguity returns an error if the expression was read without a dialect, and may
// well have been written for another. It gives both readings, and how to write each.
func (e *Expr) Ambiguity() error {
	switch {
	case e.named:
		return nil
	case e.dialect == Quartz:
		return e.weekdayAmbiguity()
	}
	return e.crontabAmbiguity()
}

// weekdayAmbiguity finds a 1 among the weekdays, which in Spring is the start of most ranges and in Quartz is rare.
func (e *Expr) weekdayAmbiguity() error {
	text := strings.Fields(e.text)[5]
	var numbered weekdays
	for item := range strings.SplitSeq(text, ",") {
		if item[0] != '/' && strings.Trim(item, "0123456789-/") == "" {
			_ = numbered.parse(Quartz.weekdayField(), item) // it has been parsed before
		}
	}
	if !numbered.days.has(int(time.Sunday)) || numbered.days == wholeWeek {
		return nil
	}
	spring := *e
	spring.weekdays = weekdays{}
	_ = spring.weekdays.parse(Spring.weekdayField(), text) // Spring has all of Quartz's numbers
	return job.Phrasef("%q is ambiguous: its days are %s in Quartz, and %s in Spring and robfig/cron; write %q or %q, or set the dialect to quartz or spring",
		e.text, e.weekdays.inWords(), spring.weekdays.inWords(), e.WithWeekdayNames(), spring.WithWeekdayNames())
}

func (e *Expr) crontabAmbiguity() error {
	other, err := ParseDialect(e.text, Kubernetes)
	everyDate := e.monthDays.exact.fromStart == wholeMonth
	switch {
	case err != nil:
		return nil //nolint:nilerr // what Kubernetes refuses, such as a 7 for Sunday, is not from there
	case other.weekdays != e.weekdays:
		return job.Phrasef("%q is ambiguous: its days are %s in Unix, and %s in Kubernetes; write %q or %q, or set the dialect to unix or kubernetes",
			e.text, e.weekdays.inWords(), other.weekdays.inWords(), e.WithWeekdayNames(), other.WithWeekdayNames())
	case other.eitherDay == e.eitherDay || everyDate && e.weekdays == weekdays{days: wholeWeek}:
		return nil
	}
	both, either := e, other
	if e.eitherDay {
		both, either = other, e
	}
	words := strings.Fields(either.WithWeekdayNames())
	if strings.Contains(words[2], "*") && e.monthDays == (monthDays{exact: dates{fromStart: e.monthDays.exact.fromStart}}) {
		words[2] = spell(e.monthDays.exact.fromStart, strconv.Itoa, "-", ",")
	}
	return job.Phrasef("%q is ambiguous: in dialect %s a day must match both the day of month and the day of week, and in dialect %s either of them; "+
		"set the dialect, or write %q for either", e.text, both.dialect, either.dialect, strings.Join(words, " "))
}

// WithWeekdayNames returns the expression's text with names for its weekday numbers, which every dialect reads alike.
func (e *Expr) WithWeekdayNames() string {
	words := strings.Fields(e.text)
	at := min(len(words)-1, 5)
	if !countsWeekdays(words[at]) && !strings.Contains(words[at], "/") {
		return e.text
	}
	words[at] = spell(e.weekdays.days, func(d int) string { return weekdayNames[4*d:][:3] }, "-", ",")
	switch {
	case e.weekdays.nth == lastWeek:
		words[at] += "L"
	case e.weekdays.nth > 0:
		words[at] += "#" + strconv.Itoa(e.weekdays.nth)
	}
	return strings.Join(words, " ")
}

func (w weekdays) inWords() string {
	return spell(w.days, func(d int) string { return time.Weekday(d).String() }, " to ", ", ")
}

// spell lists a set's members, as one range if they are three or more in a row.
func spell(s set, name func(int) string, to, and string) string {
	members := s.members()
	first, last := members[0], slices.Max(members)
	if len(members) > 2 && last-first < len(members) {
		return name(first) + to + name(last)
	}
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = name(member)
	}
	return strings.Join(names, and)
}
