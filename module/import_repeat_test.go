package module_test

import (
	"fmt"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestAnImportThatForgetsAnEarlierSkipIsRefused(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.movingIn()
		in := xxlFleet(xxlJob(1, "close"), xxlJob(2, "", func(x *job.XXLInfo) { x.GlueType, x.GlueSource = "GLUE_SHELL", "true" }))
		in.Users = []job.XXLUser{xxlUser("li", "1")}
		refused := func(flags ...string) {
			s.Helper()
			_, err := n.ImportXXLJob(s.Context(), resuming(in))
			s.fails(err, job.ErrRefused)
			s.wantText("the refusal", fmt.Sprint(err), flags...)
			wantEqual(s, "the bindings", n.allBindings(), nil)
		}
		in.SkipUsers, in.SkipScripts = true, true
		n.imports(in, "close created to_resume", "- left_out")
		n.imports(in, "close unchanged to_resume", "- left_out")
		in.SkipUsers, in.SkipScripts = false, false
		refused("--skip users", "--skip scripts")
		in.SkipUsers = true
		refused("--skip scripts")

		in.IncludeScripts = true
		n.imports(in, "close unchanged to_resume", "about created to_resume")
		in.IncludeScripts = false
		n.imports(resuming(in), "close unchanged resumed", "about unchanged resumed")
		in.SkipUsers = false
		refused("--skip users")
	})
}
