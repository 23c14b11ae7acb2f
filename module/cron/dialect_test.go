package cron_test

import (
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/cron"
)

func TestEachDialectReadsTheDaysItsOwnWay(t *testing.T) {
	for _, c := range []struct {
		dialect    cron.Dialect
		text, want string
	}{
		{cron.Quartz, "0 0 9 * * 1-2", "Sun 3, Mon 4, Sun 10"},
		{cron.Quartz, "0 0 9 ? * */3", "Sat 2, Sun 3, Wed 6"},
		{cron.Spring, "0 0 9 * * 1-2", "Mon 4, Tue 5, Mon 11"},
		{cron.Spring, "0 0 9 ? * 0", "Sun 3, Sun 10"},
		{cron.Spring, "0 0 9 ? * 6-7", "Sat 2, Sun 3, Sat 9"},
		{cron.Spring, "0 0 9 ? * */3", "Sun 3, Mon 4, Thu 7, Sun 10"},
		{cron.Spring, "0 0 9 ? * SUN/2", "Sun 3, Sun 10"},
		{cron.Spring, "0 0 9 ? * SUN-THU/2", "Sun 3, Tue 5, Thu 7"},
		{cron.Spring, "0 0 9 ? * 5#2", "Fri 8, Fri 12"},
		{cron.Spring, "0 0 9 ? * 5L", "Fri 29, Fri 26"},
		{cron.Spring, "0 0 9 1-7 * MON", "Mon 4, Mon 1"},
		{cron.Spring, "0 0/60 9 ? FEB/3 ?", "Mon 1, Tue 2"},
		{cron.Spring, "@weekly", "Sun 3, Sun 10"},
		{cron.Unix, "0 9 */10 * FRI", "Fri 1, Fri 21, Fri 11"},
		{cron.Unix, "0 9 5,* * MON", "Fri 1, Sat 2"},
		{cron.Kubernetes, "0 9 */10 * FRI", "Fri 1, Fri 8, Mon 11"},
		{cron.Kubernetes, "0 9 5,* * MON", "Mon 4, Mon 11"},
		{cron.Kubernetes, "0 9 ? * 1/2", "Fri 1, Mon 4, Wed 6"},
	} {
		e, err := cron.ParseDialect(c.text, c.dialect)
		if err != nil {
			t.Fatal(err)
		}
		var days []string
		at := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		if c.dialect == cron.Quartz || c.dialect == cron.Spring {
			at = at.AddDate(0, 0, 1)
		}
		for range strings.SplitSeq(c.want, ",") {
			at, _ = e.Next(at)
			days = append(days, at.Format("Mon 2"))
		}
		got := strings.Join(days, ", ")
		if got != c.want || e.Ambiguity() != nil {
			t.Errorf("%s in %s: got %s, %v; want %s", c.text, c.dialect, got, e.Ambiguity(), c.want)
		}
	}
}

func TestADialectRefusesWhatItsSchedulerDoes(t *testing.T) {
	for dialect, texts := range map[cron.Dialect][]string{
		cron.Quartz:     {"0 9 * * *", "0 0 9 ? * 0", "0 0 9 1 * MON"},
		cron.Spring:     {"0 9 * * *", "0 0 9 * * ? 2030", "0 0 9 ? * L"},
		cron.Unix:       {"0 0 9 * * *", "0 9 ? * *"},
		cron.Kubernetes: {"0 0 9 * * *", "0 9 * * 7"},
		"vixie":         {"0 9 * * *", "@daily"},
	} {
		for _, text := range texts {
			_, err := cron.ParseDialect(text, dialect)
			if err == nil {
				t.Errorf("%s was accepted in %s", text, dialect)
			}
		}
	}
}

func TestASkippedTimeKeepsItsDate(t *testing.T) {
	nuuk := zone(t, "America/Nuuk")
	after := time.Date(2027, 3, 27, 12, 0, 0, 0, nuuk)
	for text, want := range map[string]string{
		"0 30 23 * * ?":     "27 22:59:59, 28 23:30:00",
		"59 59 22,23 * * ?": "27 22:59:59, 28 22:59:59, 28 23:59:59",
		"0 0 0,23 * * ?":    "27 22:59:59, 28 00:00:00, 28 23:00:00",
	} {
		e, until := parse(t, text), after.Add(35*time.Hour-time.Second)
		var got []string
		for _, at := range firings(e, after, until) {
			got = append(got, at.Format("2 15:04:05"))
			if e.Count(after, at) != int64(len(got)) || e.Count(at.Add(-time.Second), at) != 1 {
				t.Errorf("%s: Count disagrees with Next at %v", text, at)
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}
