package jobfile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

func TestOnlyDaysAndWeeksAreWholeDays(t *testing.T) {
	for every, want := range map[string]job.Schedule{
		"1d": job.EveryDays(1), "'2 w'": job.EveryDays(14), "1w3d": job.EveryDays(10),
		"24h": job.Every(24 * time.Hour), "1440m": job.Every(24 * time.Hour), "1w1h": job.Every(169 * time.Hour),
	} {
		file, err := jobfile.Parse("jobs.yaml", []byte(oneJob("schedules: [{every: "+every+"}]")))
		if err != nil {
			t.Fatal(err)
		}
		got := file.Manifest.Executors[0].Jobs[0].Schedules[0]
		if got != want {
			t.Errorf("%s: got %+v, want %+v", every, got, want)
		}
	}
	for keys, want := range map[string]string{
		"every: 1.5d": "not a duration", "every: 1d1w": "not a duration", "every: 99999w": "not a duration", "every: 1d, every_days: 2": "not both",
	} {
		_, err := jobfile.Parse("jobs.yaml", []byte(oneJob("schedules: [{"+keys+"}]")))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
