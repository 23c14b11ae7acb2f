package console_test

import (
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
	"github.com/belfryhq/belfry/rbac"
	"github.com/belfryhq/belfry/test/internal/browser"
)

func TestACopyOfAPausedJobIsPaused(t *testing.T) {
	s := newPlainSite(t)
	s.create("shop", working("paused", "", job.Cron("0 0 3 29 2 ?")), working("active", "", job.Cron("0 0 3 29 2 ?")),
		working("counted", "", job.Schedule{Cron: "0 0 3 29 2 ?", Times: 1}))
	s.ok(s.PauseJob(t.Context(), ref("paused")))
	p := s.signedIn("sam", rbac.Admin)
	isPaused := func(name string) bool { return must(s.GetJob(t.Context(), ref(name))).Paused }

	for name, want := range map[string]bool{"paused": true, "active": false} {
		p.goTo("/job?name=shop/%s", name)
		p.Click("Duplicate")
		p.Fill("name", name+"-copy")
		p.Click("Create job")
		p.Sees("Saved")
		wantEqual(t, "whether the duplicate of "+name+" is paused", isPaused(name+"-copy"), want)
	}
	// Like an export, the file must not let a schedule count from zero again.
	for name, want := range map[string]bool{"paused": true, "active": false, "counted": true} {
		p.goTo("/job/yaml?name=shop/%s", name)
		yaml := browser.Eval[string](p.Browser, "document.querySelector('.listing code').textContent")
		s.ok(s.DeleteJob(t.Context(), ref(name)))
		must(s.Apply(t.Context(), must(jobfile.Parse("jobs.yaml", []byte(yaml))).Manifest))
		wantEqual(t, "whether the YAML of "+name+" is paused", isPaused(name), want)
	}
}

func TestADuplicateDoesNotTakeTheEarlierNameOfItsOriginal(t *testing.T) {
	s := newPlainSite(t)
	must(s.Apply(t.Context(), job.Manifest{Executors: []job.Executor{{Name: "shop", Jobs: []job.Definition{working("renamed", "", job.RenamedFrom("plain"))}}}}))
	p := s.signedIn("sam", rbac.Admin)
	p.goTo("/job?name=shop/renamed")
	p.Click("Duplicate")
	p.Fill("name", "copy")
	p.Click("Create job")
	p.Sees("Saved")
	wantEqual(t, "the earlier name of the copy", s.definition("copy").RenamedFrom, "")
	wantEqual(t, "the original", s.definition("plain").Name, "renamed")
}
