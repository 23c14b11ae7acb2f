package cron_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/belfryhq/belfry/module/cron"
)

// fataler is what *testing.T, *testing.B and *rapid.T share.
type fataler interface {
	Helper()
	Fatal(args ...any)
}

func parse(t fataler, text string) *cron.Expr {
	t.Helper()
	e, err := cron.Parse(text)
	if err != nil {
		t.Fatal(text, err)
	}
	return e
}

func zone(t fataler, name string) *time.Location {
	t.Helper()
	loc, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return loc
}

func instant(t fataler, text, zoneName string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at.In(zone(t, zoneName))
}

func nextTimes(e *cron.Expr, after time.Time, n int) []string {
	var times []string
	for at, ok := e.Next(after); ok && len(times) < n; at, ok = e.Next(at) {
		times = append(times, at.Format(time.RFC3339))
	}
	return times
}

func TestReferenceData(t *testing.T) {
	for _, name := range []string{"quartz.jsonl", "dst.jsonl"} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil || len(data) == 0 {
			t.Fatal(name, err)
		}
		for line := range bytes.Lines(data) {
			var c struct {
				Expr, Zone, After string
				Next              []string
				Invalid           bool
			}
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatal(err)
			}
			e, err := cron.Parse(c.Expr)
			if (err != nil) != c.Invalid {
				t.Errorf("error %v for %s", err, line)
			}
			if err != nil || c.Invalid {
				continue
			}
			after := instant(t, c.After, c.Zone)
			if got := nextTimes(e, after, 5); !slices.Equal(got, c.Next) {
				t.Errorf("got %v for %s", got, line)
			}
			for i, text := range c.Next {
				at := instant(t, text, "UTC")
				if before, upTo := e.Count(after, at.Add(-1)), e.Count(after, at); before != int64(i) || upTo != int64(i+1) {
					t.Errorf("counted %d before and %d up to %s for %s", before, upTo, text, line)
				}
			}
		}
	}
}

func TestEdges(t *testing.T) {
	for _, c := range []struct{ why, expr, zone, after, want string }{
		{"never", "0 0 0 30 2 ?", "Europe/Berlin", "2027-01-01T00:00:00Z", ""},
		{"a fraction before", "* * * * * ?", "UTC", "2027-01-01T00:00:00.999Z", "2027-01-01T00:00:01Z 2027-01-01T00:00:02Z"},
		{"the zero time", "@yearly", "Asia/Tokyo", "0001-01-01T00:00:00Z", "1970-01-01T00:00:00+09:00 1971-01-01T00:00:00+09:00"},
		{"the last second", "* * * * * ?", "America/New_York", "2099-12-31T23:59:58-05:00", "2099-12-31T23:59:59-05:00"},
		{"long after the end", "* * * * * ?", "UTC", "9999-01-01T00:00:00Z", ""},
		{"a leap year's last day", "0 12 * * *", "Europe/Berlin", "2040-12-31T06:00:00Z", "2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		{"a skipped day", "0 12 * * *", "Pacific/Apia", "2011-12-29T13:00:00-10:00", "2011-12-31T12:00:00+14:00 2012-01-01T12:00:00+14:00"},
		{"ending in an overlap", "0 30 * 30 10 ? 2027", "America/Nuuk", "2027-10-30T23:45:00-01:00", "2027-10-30T23:30:00-02:00"},
		{"0-23 follows real time", "30 0-23 * * *", "Europe/Berlin", "2027-10-31T02:00:00+02:00", "2027-10-31T02:30:00+02:00 2027-10-31T02:30:00+01:00"},
		{"a starred day must match too", "0 0 */2 * MON", "UTC", "2027-01-01T00:00:00Z", "2027-01-11T00:00:00Z 2027-01-25T00:00:00Z"},
		{"Unix */60", "*/60 * * * *", "UTC", "2027-01-01T00:00:00Z", "2027-01-01T01:00:00Z 2027-01-01T02:00:00Z"},
		{"Unix step after names", "0 0 1 jan-dec/6 *", "UTC", "2027-01-01T00:00:00Z", "2027-07-01T00:00:00Z 2028-01-01T00:00:00Z"},
		{"Unix last Sunday", "0 0 * * 7L", "UTC", "2027-01-01T00:00:00Z", "2027-01-31T00:00:00Z 2027-02-28T00:00:00Z"},
		{"Spring second Friday", "0 0 0 * * FRI#2", "UTC", "2027-01-01T00:00:00Z", "2027-01-08T00:00:00Z 2027-02-12T00:00:00Z"},
		{"monthly", "@Monthly", "UTC", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z 2027-03-01T00:00:00Z"},
	} {
		if got := strings.Join(nextTimes(parse(t, c.expr), instant(t, c.after, c.zone), 2), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.why, got, c.want)
		}
	}
}

func TestCountsEverySecondOfTheWholeRange(t *testing.T) {
	from, to := instant(t, "1970-01-01T00:00:00-05:00", "America/New_York"), instant(t, "2100-01-01T00:00:00-05:00", "UTC")
	e := parse(t, "* * * * * ?")
	if got, want := e.Count(from, to.AddDate(5000, 0, 0)), to.Unix()-from.Unix()-1; got != want {
		t.Errorf("got %d, want %d", got, want)
	}
	if got := e.Count(to, from); got != 0 {
		t.Errorf("backwards: got %d", got)
	}
}

func TestErrorsNameFieldTextAndFix(t *testing.T) {
	for text, want := range map[string]string{
		"0 0 12 *":                `"0 0 12 *" has 4 fields; write 5`,
		"0 0 9-24 * * ?":          `hour "9-24": expected a number from 0 to 23, not "24"`,
		"0 +5 * * * ?":            `minute "+5": expected a number from 0 to 59`,
		"1, * * * * ?":            `second "1,": expected a number from 0 to 59, not ""`,
		"0 0 0 1 Foo ?":           `month "Foo": expected a number from 1 to 12 or a name from JAN to DEC`,
		"0 0/90 * * * ?":          `minute "0/90": the step after / must be from 1 to 59`,
		"0 0 0 1 JAN/3 ?":         `month "JAN/3": a step after a name`,
		"0 0 0 1-5W * ?":          `day of month "1-5W": write one day from 1 to 31 before W`,
		"0 0 0 L-31 * ?":          `day of month "L-31": the days after L- must be from 0 to 30`,
		"0 0 0 ? * 2#6":           `day of week "2#6": # takes a number from 1 to 5`,
		"0 0 0 ? * 2,6L":          `day of week "2,6L": a list cannot hold L or #`,
		"0 0 0 * * 1-5":           `day of week "1-5" is ambiguous, since 1 is Sunday in Quartz and Monday in Spring; use names`,
		"0 0 0 * * */2":           `day of week "*/2" is ambiguous`,
		"0 0 0 15 * MON":          `day of month "15" and day of week "MON" are both restricted; write ?`,
		"0 0 0 ? * ?":             `both "?"; write * in one`,
		"0 0 12 * ?":              `day of week "?": ? stands alone in a day field of an expression with 6 or 7 fields`,
		"0 0 0 1 1 ? 2100":        `year "2100": expected a number from 1970 to 2099`,
		"0 0 0 1 1 ? 2035-2030":   `year "2035-2030": the range runs backwards`,
		"@every 5m":               `unknown shorthand "@every 5m"; use @yearly`,
		strings.Repeat("1,", 600): `has 1200 bytes and the limit is 1024`,
	} {
		if _, err := cron.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	e, after := parse(t, "0 30 2 LW * ?"), instant(t, "2047-03-30T00:00:00Z", "Europe/Berlin")
	if n := testing.AllocsPerRun(100, func() { e.Next(after) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"* * * * *", "@daily", "0 0/5 22-2 ? JAN,mar FRI#3 2027-2040/2", "0 30 2 L-3W,15 * ?", "0 0 13 * 5L", "0 0 0 30 2 ?", "/ - , # L W ?"} {
		f.Add(seed, int64(1_806_195_599))
	}
	berlin := zone(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		e, err := cron.Parse(text)
		if err != nil {
			return
		}
		if e.String() != text {
			t.Errorf("String() = %q", e)
		}
		after := time.Unix(seconds%(1<<33), 0).In(berlin)
		next, ok := e.Next(after)
		if ok && (!next.After(after) || e.Count(after, next) != 1) || !ok && e.Count(after, time.Unix(1<<34, 0)) != 0 {
			t.Errorf("after %v: Next gives %v, %v, and Count disagrees", after, next, ok)
		}
	})
}

func BenchmarkNext(b *testing.B) {
	for _, name := range []string{"UTC", "Europe/Berlin"} {
		for _, text := range []string{"* * * * * ?", "0 0 9 ? * MON-FRI", "0 0 0 LW * ?", "0 0 0 30 2 ?"} {
			b.Run(name+"/"+text, func(b *testing.B) {
				e, after := parse(b, text), instant(b, "2027-06-15T12:00:00Z", name)
				for b.Loop() {
					e.Next(after)
				}
			})
		}
	}
}

func BenchmarkCountFourWeeksOfSeconds(b *testing.B) {
	e, after := parse(b, "* * * * * ?"), instant(b, "2027-03-15T12:00:00Z", "Europe/Berlin")
	until := after.AddDate(0, 0, 28)
	for b.Loop() {
		e.Count(after, until)
	}
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		parse(b, "0 0 9 ? * MON-FRI")
	}
}

func Example() {
	expr, err := cron.Parse("0 30 2 * * ?")
	if err != nil {
		panic(err)
	}
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		panic(err)
	}

	// On 28 March 2027, Berlin's clocks jump from 02:00 to 03:00.
	start := time.Date(2027, time.March, 27, 0, 0, 0, 0, berlin)
	at := start
	for range 3 {
		at, _ = expr.Next(at)
		fmt.Println(at.Format(time.RFC3339))
	}
	fmt.Println(expr.Count(start, start.AddDate(0, 0, 7)), "in a week")
	// Output:
	// 2027-03-27T02:30:00+01:00
	// 2027-03-28T03:00:00+02:00
	// 2027-03-29T02:30:00+02:00
	// 7 in a week
}
