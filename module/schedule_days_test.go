package module_test

import (
	"archive/zip"
	"cmp"
	"fmt"
	"go/build"
	"path/filepath"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

const dayAndClock = "01-02 15:04"

func TestWholeDaysAndWeeksKeepTheirLocalTime(t *testing.T) {
	s := onSQLite(t)
	s.setClock("2025-10-24T12:00:00Z")
	n := s.workNode(succeed)
	respelled := map[string]string{"2w": "14d", "1w1d": "8d", "1d12h": "36h"}
	for every, want := range map[string][]string{
		"1d":    {"10-25 00:00", "10-26 00:00", "10-27 00:00"},
		"5d":    {"10-26 00:00", "10-31 00:00"},
		"2w":    {"10-29 00:00", "11-12 00:00"},
		"1w1d":  {"10-25 00:00", "11-02 00:00"},
		"24h":   {"10-25 00:00", "10-26 00:00", "10-26 23:00"},
		"1d12h": {"10-25 00:00", "10-26 11:00"},
	} {
		n.apply(shopWith(s.written(every, `schedules: [{every: `+every+`, start: "2025-10-01 00:00", zone: Europe/Berlin}]`)))
		n.hasDueTimes(every, dayAndClock, want...)

		text, again := n.exported(every)
		s.wantText("the export", text, "every: "+cmp.Or(respelled[every], every)+"\n")
		wantSame(s, "changes by the export of "+every, len(n.apply(again)), 0)
	}
	n.define("go", job.Schedule{Every: job.Duration(24 * time.Hour), Start: "2025-10-01 00:00", Zone: "Europe/Berlin"})
	n.hasDueTimes("go", dayAndClock, "10-25 00:00", "10-26 00:00", "10-26 23:00")
}

func TestADailyRunGetsEachDateOnce(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.workNode(succeed)
		d := s.written("close", `params: "${belfry.date}", schedules: [{every: 1d, start: "2025-10-01 00:00", zone: Europe/Berlin}]`)
		_, err := s.adminClient(n.server.URL).CreateJob(s.Context(), "shop", d)
		s.ok(err)
		_, err = n.StartBackfill(s.Context(), job.Backfill{Job: ref("close"), From: "2025-10-25", To: "2025-10-29"})
		s.ok(err)
		s.becomes("the dates", func() (dates []string) {
			for _, run := range n.runs("close") {
				dates = append(dates, run.Params)
			}
			return dates
		}, "2025-10-25", "2025-10-26", "2025-10-27", "2025-10-28")
	})
}

func TestDaysWithoutAStartKeepTheTimeOfTheirSaving(t *testing.T) {
	s := onSQLite(t)
	s.setClock("2030-03-29T01:30:00Z")
	n := s.workNode(succeed)
	const daily = "schedules: [{every: 1d, zone: Europe/Berlin}]"
	n.apply(shopWith(s.written("close", daily)))
	n.hasDueTimes("close", dayAndClock, "03-30 02:30", "03-31 03:00", "04-01 02:30")

	s.advance(30 * time.Hour)
	s.eventually("it has fired", func() bool { return len(n.runs("close")) == 1 })
	wantSame(s, "changes by the same file", len(n.apply(shopWith(s.written("close", daily)))), 0)
	n.apply(shopWith(s.written("close", "timeout: 1m, "+daily)))
	n.hasDueTimes("close", dayAndClock, "03-31 03:00", "04-01 02:30")

	past, err := n.PreviewBackfill(s.Context(), job.Backfill{Job: ref("close"), From: "2029-10-27", To: "2029-10-30"})
	s.ok(err)
	wantSame(s, "the due times before its saving", formatTimes(past, dayAndClock), "10-27 02:30, 10-28 02:30, 10-29 02:30")
}

func TestADayStoredByTheFirstReleaseStaysAFixedLength(t *testing.T) {
	s := onSQLite(t)
	s.setClock("2025-10-25T12:00:00Z")
	n := s.workNode(succeed)
	file := func(name, every, rest string) job.Definition {
		return s.written(name, rest+`schedules: [{every: `+every+`, start: "2025-10-01 00:00", zone: Europe/Berlin}]`)
	}
	n.apply(shopWith(file("old", "24h", "")))
	s.storeAsFirstRelease(`"every":"24h"`, `"every":"1d"`)

	_, exported := n.exported("old")
	wantSame(s, "changes by its export", len(n.apply(exported)), 0)
	wantSame(s, "changes by its file", len(n.apply(shopWith(file("old", "1d", "")))), 0)
	n.apply(shopWith(file("old", "1d", "timeout: 1m, ")))
	wantSame(s, "changes after another setting's", len(n.apply(shopWith(file("old", "1d", "timeout: 1m, ")))), 0)
	n.hasDueTimes("old", dayAndClock, "10-26 00:00", "10-26 23:00")

	_, err := n.UpdateJob(s.Context(), "shop", file("old", "1d", ""), job.AnyVersion)
	s.ok(err)
	n.hasDueTimes("old", dayAndClock, "10-26 00:00", "10-27 00:00")

	n.apply(shopWith(file("new", "24h", "")))
	n.apply(shopWith(file("new", "1d", "")))
	n.hasDueTimes("new", dayAndClock, "10-26 00:00", "10-27 00:00")
}

// clockChanges returns, in its zone, each distinct change of offset in 2031 that any zone has.
func (s site) clockChanges() (changes []time.Time) {
	database, err := zip.OpenReader(filepath.Join(build.Default.GOROOT, "lib", "time", "zoneinfo.zip"))
	if err != nil {
		s.Skip("this installation of Go has no list of zones:", err)
	}
	defer database.Close()
	seen := map[string]bool{}
	for _, file := range database.File {
		zone, err := time.LoadLocation(file.Name)
		s.ok(err)
		_, change := time.Date(2031, 1, 2, 0, 0, 0, 0, zone).ZoneBounds()
		for ; change.Year() == 2031; _, change = change.ZoneBounds() {
			key := change.Add(-time.Second).Format(time.RFC3339) + change.Format(time.RFC3339)
			if !seen[key] {
				seen[key] = true
				changes = append(changes, change)
			}
		}
	}
	return changes
}

func TestADailyJobIsDueOnEachDateOnceInEveryZone(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	changes := s.clockChanges()
	if len(changes) < 40 {
		s.Fatalf("only %d changes of the clocks were found", len(changes))
	}
	for _, change := range changes {
		_, offset := change.Add(-time.Second).Zone()
		wall := change.UTC().Add(time.Duration(offset) * time.Second)
		for _, minutes := range []time.Duration{-60, -1, 0, 29, 59, 60} {
			// The first of the ten dates that a preview has is the change's own, or an earlier one.
			for _, daysBefore := range []int{0, 3} {
				first := wall.Add(minutes*time.Minute).AddDate(0, 0, -daysBefore)
				date := first.Format(time.DateOnly)
				n.isDueDaily(change.Location(), first, fmt.Sprintf(`every: 1d, start: "%s"`, first.Format(time.DateTime)))
				n.isDueDaily(change.Location(), first, fmt.Sprintf(`cron: "%d %d * * *", start: %s`, first.Minute(), first.Hour(), date))
			}
		}
		n.isDueDaily(change.Location(), wall.AddDate(0, 0, -3), `cron: "0 */24 * * *", start: `+wall.AddDate(0, 0, -3).Format(time.DateOnly))
	}
}

func (n node) isDueDaily(zone *time.Location, first time.Time, keys string) {
	n.Helper()
	times, err := n.PreviewSchedule(n.Context(), n.writtenSchedule(keys).In(zone.String()))
	n.ok(err)
	var want []time.Time
	for i := range 10 {
		want = append(want, first.AddDate(0, 0, i))
	}
	if formatTimes(times, time.DateOnly) != formatTimes(want, time.DateOnly) {
		n.Errorf("{%s} in %s is due at %s", keys, zone, formatTimes(times, dayAndClock))
	}
}
