package console_test

import (
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func TestTheEditorHasDialectsWholeDaysAndVerbatimParams(t *testing.T) {
	s := newPlainSite(t)
	s.create("shop", working("mail", "", job.Cron("@daily"), job.Every(24*time.Hour), job.Every(time.Hour), job.VerbatimParams("${belfry.title}")))
	p := s.signedIn("robin", rbac.Editor)
	p.goTo("/job/edit?name=shop/mail")
	p.Fill("schedules[0].cron", "0 0 9 ? * 1-5")
	p.Sees("Sunday to Thursday in Quartz")
	p.Fill("schedules[0].dialect", "spring")
	p.Fill("schedules[2].every", "2w")
	p.Sees("On Mon–Fri, at 09:00", "Every 24 h", "Every 14 days")
	p.Photograph("editor-schedules")
	p.Click("Save")
	p.Sees("Saved: On Mon–Fri, at 09:00")

	saved := s.definition("mail")
	wantEqual(t, "the schedules", saved.Schedules, []job.Schedule{
		job.Cron("0 0 9 ? * 1-5").As(job.DialectSpring).In("UTC"),
		job.Every(24 * time.Hour).In("UTC"),
		{EveryDays: 14, Anchor: saved.Schedules[2].Anchor, Zone: "UTC"},
	})
	p.goTo("/job/edit?name=shop/mail")
	p.Fill("description", "edited")
	p.Click("Save")
	p.Sees("Saved", "edited")
	saved.Description = "edited"
	wantEqual(t, "the job after another edit", s.definition("mail"), saved)
	wantEqual(t, "whether its parameters are verbatim", saved.VerbatimParams, true)
}
