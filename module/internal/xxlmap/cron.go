package xxlmap

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/cron"
	"github.com/belfryhq/belfry/module/job"
)

// readCron returns an expression with the times that XXL-JOB reads into text. Its
// parser passes over much that ours refuses to guess at, and jobs have run for years that way.
func readCron(text string) (string, error) {
	fields := strings.Fields(strings.ToUpper(text))
	if len(fields) < 6 { // which we would take for Unix's form
		return "", errors.New("it needs six fields, with the seconds first")
	}
	_, err := cron.Parse(text)
	if err == nil {
		return strings.TrimSpace(text), nil
	}
	fields = fields[:min(len(fields), 7)]
	for i, field := range fields {
		items := slices.DeleteFunc(strings.Split(field, ","), func(item string) bool { return item == "" })
		for n, item := range items {
			items[n] = meaningOf(item, i == 6)
		}
		if len(items) > 0 {
			fields[i] = strings.Join(items, ",")
		}
	}
	expr := strings.Join(fields, " ")
	if _, still := cron.Parse(expr); still != nil {
		return "", err
	}
	return expr, nil
}

var (
	// Only three letters of a name count, and no step after it.
	longName   = regexp.MustCompile(`^([A-Z]{3})[A-Z]{2,}$`)
	namedStep  = regexp.MustCompile(`^([A-Z]{3}(?:-[A-Z]{3})?)/\d+$`)
	singleStep = regexp.MustCompile(`^(\*|\d+)(?:-\d+)?/0+$|^(\d+)-\d+/(?:[6-9]\d|[1-9]\d\d+)$`)
	yearRange  = regexp.MustCompile(`^(\d{4})-(\d{4})$`)
)

func meaningOf(item string, isYear bool) string {
	if years := yearRange.FindStringSubmatch(item); isYear && years != nil {
		last, _ := strconv.Atoi(years[2])
		return years[1] + "-" + strconv.Itoa(min(last, 2099))
	}
	if isYear && item == "0/1" {
		return "*"
	}
	item = longName.ReplaceAllString(item, "$1")
	item = namedStep.ReplaceAllString(item, "$1")
	// A step of zero, or one that is longer than any field, leaves only the start.
	return singleStep.ReplaceAllString(item, "$1$2")
}

// CheckTimes compares a job's cron expression, read in a zone, with what XXL-JOB makes of it. nextThere may be zero.
func CheckTimes(text string, zone *time.Location, now, nextThere time.Time) (remarks Remarks) {
	expr, err := cron.Parse(text)
	if err != nil {
		return nil
	}
	if _, more := expr.Next(now.In(zone)); !more {
		remarks.add(Differs, "The cron expression has no time left, so it never fires.", "%q", text)
	}
	if !nextThere.IsZero() && !firesAt(expr, nextThere.In(zone)) {
		remarks.add(Lossy, "XXL-JOB's next fire time is not one of the cron expression's in this zone. Is the zone that of xxl-job-admin's JVM?",
			"%q, next at %s", text, nextThere.In(zone).Format(time.RFC3339))
	}
	if fields := strings.Fields(text); len(fields) > 3 && strings.ContainsAny(fields[3], "LlWw") {
		remarks.add(Differs, "With L or W as the day, XXL-JOB 3.1 to 3.3 leave out some months, and its other versions get W wrong in lists "+
			"and at the edges of some months. Here these fire in each month that has the day.", "%q", text)
	}
	if meetsClockChange(expr, now.In(zone)) {
		remarks.add(Differs, "These have times that the clocks skip or repeat within a year. XXL-JOB drops a skipped time and fires a repeated one the second time. "+
			"Here a fixed hour fires after the gap and the first time, and a job for every hour fires both times.", "")
	}
	return remarks
}

func firesAt(expr *cron.Expr, t time.Time) bool {
	next, _ := expr.Next(t.Add(-time.Second))
	return next.Equal(t)
}

// CheckZone refuses a zone if XXL-JOB's next fire times fit their cron expressions better at another
// offset from UTC. A single one that does not fit proves less, as its row may have been edited by hand.
func CheckZone(jobs []job.XXLInfo, zone *time.Location) error {
	var timed []job.XXLInfo
	exprs := map[int64]*cron.Expr{}
	for _, x := range jobs {
		if text, err := readCron(x.ScheduleConf); err == nil && x.ScheduleType == cronTime && !NextFiring(x).IsZero() {
			timed = append(timed, x)
			exprs[x.ID], _ = cron.Parse(text) // readCron has
		}
	}
	misfits := func(zone *time.Location, most int) (found []job.XXLInfo) {
		for i := 0; i < len(timed) && len(found) < most; i++ {
			// The offset is fixed, since the two schedulers differ about the hour that the clocks repeat.
			if x := timed[i]; !firesAt(exprs[x.ID], x.NextAt.In(time.FixedZone(x.NextAt.In(zone).Zone()))) {
				found = append(found, x)
			}
		}
		return found
	}
	wrong := misfits(zone, len(timed))
	if len(wrong) == 1 && len(timed) > 1 {
		return nil
	}
	fewest, better := len(wrong), ""
	for offset := -12 * 3600; offset <= 14*3600; offset += 15 * 60 {
		other := time.FixedZone("", offset)
		if n := len(misfits(other, fewest)); n < fewest {
			fewest, better = n, time.Time{}.In(other).Format("-07:00")
		}
	}
	if better == "" {
		return nil
	}
	return job.Invalid("zone", "xxl-job-admin does not run in %s: its next fire times fit UTC%s better. There, job %d with %.128q is next due at %s. "+
		"Give the zone of its JVM, or stop and start that job there if its row was edited by hand",
		zone, better, wrong[0].ID, wrong[0].ScheduleConf, wrong[0].NextAt.In(zone).Format(time.RFC3339))
}

func meetsClockChange(expr *cron.Expr, now time.Time) bool {
	for t := now; ; {
		_, before := t.Zone()
		_, t = t.ZoneBounds()
		if t.IsZero() || t.After(now.AddDate(1, 0, 0)) {
			return false
		}
		_, after := t.Zone()
		wall := func(offset int) time.Time { return t.UTC().Add(time.Duration(offset) * time.Second) }
		if next, ok := expr.Next(wall(min(before, after) - 1)); ok && next.Before(wall(max(before, after))) {
			return true
		}
	}
}

// NextFiring returns when XXL-JOB will fire a job, or zero.
func NextFiring(x job.XXLInfo) time.Time {
	if !x.Started {
		return time.Time{}
	}
	return x.NextAt
}
