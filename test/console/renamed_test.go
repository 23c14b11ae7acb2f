package console_test

import (
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func TestAnEarlierNameStaysWithItsJob(t *testing.T) {
	s := newPlainSite(t)
	s.create("shop", working("send", "", job.RenamedFrom("mail-out")))
	p := s.signedIn("sam", rbac.Admin)
	renamedFrom := func(name string) string { return must(s.GetJob(t.Context(), ref(name))).Definition.RenamedFrom }

	p.goTo("/job?name=shop/mail-out")
	p.Sees("Renamed from")
	p.Click("Edit")
	p.Fill("owner", "Sam")
	p.Click("Save")
	p.Sees("Saved")
	wantEqual(t, "the earlier name after an edit", renamedFrom("send"), "mail-out")

	p.goTo("/job?name=shop/send")
	p.Click("Duplicate")
	p.Fill("name", "copy")
	p.Click("Create job")
	p.Sees("Saved")
	wantEqual(t, "the earlier name of a duplicate", renamedFrom("copy"), "")
}
