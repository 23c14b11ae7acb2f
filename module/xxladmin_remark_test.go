package module_test

import (
	"fmt"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestTheRemarkOfASavedScriptIsInTheAuditTrail(t *testing.T) {
	s := onSQLite(t)
	c := s.xxlAdmin(xxlJob(1, "", func(x *job.XXLInfo) { x.GlueType, x.GlueSource = "GLUE_SHELL", "echo one" }))
	c.call("/jobcode/save", "id=1&glueSource=echo two&glueRemark=修复 rounding")
	entries, _, err := c.ListAudit(s.Context(), job.AuditQuery{Scope: job.Scope{Executor: "billing", Job: "about"}})
	s.ok(err)
	s.wantText("the job's audit entries", fmt.Sprintf("%s", entries), "修复 rounding")
}
