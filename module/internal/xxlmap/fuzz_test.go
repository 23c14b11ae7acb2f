package xxlmap

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/job"
)

func FuzzScheduleRow(f *testing.F) {
	for _, seed := range []string{"0 0/0 2 ? * MONDAY,,FRI/2 2020-2999 x", "0 15 10 L-2 * ?", "0 5-10/90 * * * ? 0/1", " 30 ", "2147483647", "* * * * *"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, conf string) {
		for _, kind := range []string{cronTime, fixedRate} {
			schedules, remarks := Schedules(kind, conf, "UTC")
			if len(schedules) == 0 && len(remarks) == 0 {
				t.Fatalf("a %s schedule was dropped without a remark", kind)
			}
			if _, err := new(timetable.Compiler).Compile(schedules, nil); err != nil {
				t.Fatalf("%+v cannot be saved: %v", schedules, err)
			}
			there := Info(job.Definition{Schedules: schedules})
			if again, _ := Schedules(there.ScheduleType, there.ScheduleConf, "UTC"); !reflect.DeepEqual(again, schedules) {
				t.Fatalf("%+v comes back as %+v", schedules, again)
			}
		}
	})
}

func FuzzJobRow(f *testing.F) {
	f.Add("Close the day / 对账\x00", " closeDay ", "a@shop.example, B <b@shop.example>;x", 600, 3)
	f.Add("\u200b..", "", "", -1, 1<<31-1)
	f.Fuzz(func(t *testing.T, description, handler, emails string, timeout, retries int) {
		d, _ := Definition(job.XXLInfo{
			GlueType: bean, Description: description, Handler: handler, AlarmEmails: emails, TimeoutSeconds: int(int32(timeout)), Retries: retries,
		}, "UTC")
		name := Numbered(Name(d), 1<<31-1, func(string) bool { return false })
		if canonical.Key(Name(d)) == "" || len(name) > job.MaxNameBytes || !utf8.ValidString(name) || strings.ContainsAny(name, "/ \x00") {
			t.Fatalf("%q cannot be a job's name", name)
		}
		if d.Timeout < 0 || d.Timeout > job.MaxDuration || d.Retry.Times < 0 || d.Retry.Times > job.MaxRetries || len(d.Alerts.Emails) > job.MaxRecipients {
			t.Fatalf("%+v is past a limit", d)
		}
	})
}
