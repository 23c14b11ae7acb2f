package module_test

import (
	"slices"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

func TestTheRemarksOfImportedScriptsAreInTheAuditTrail(t *testing.T) {
	s := onSQLite(t)
	s.setClock("2027-01-01T08:00:00Z")
	remote := s.adminClient(s.movingIn().server.URL)
	remarksAfter := func(in job.XXLImport) (remarks []string) {
		_, err := remote.ImportXXLJob(s.Context(), in)
		s.ok(err)
		entries, _, err := remote.ListAudit(s.Context(), job.AuditQuery{Scope: job.Scope{Executor: "billing", Job: "Clean-up"}})
		s.ok(err)
		for _, e := range slices.Backward(entries) {
			if e.Action == "job.remark" {
				remarks = append(remarks, e.After)
			}
		}
		return remarks
	}
	in := readDump(s, testdb.MariaDB, "2.4")
	want := []string{
		`{"remark":"first","saved_at":"2026-05-01T01:00:00Z"}`,
		`{"remark":"second","saved_at":"2026-05-02T01:00:00Z"}`,
		`{"remark":"third","saved_at":"2026-05-04T02:30:00Z"}`,
	}
	wantEqual(s, "the remarks", remarksAfter(in), want)
	wantEqual(s, "the remarks after the same import again", remarksAfter(in), want)

	in = readDump(s, testdb.MariaDB, "2.4",
		"UPDATE xxl_job_info SET glue_source = 'echo four', glue_updatetime = '2026-06-01 09:00:00' WHERE id = 8",
		"INSERT INTO xxl_job_logglue (job_id, glue_type, glue_source, glue_remark, add_time) VALUES (8, 'GLUE_SHELL', 'echo four', '修复 rounding', '2026-06-01 09:00:00')")
	want = append(want, `{"remark":"修复 rounding","saved_at":"2026-06-01T01:00:00Z"}`)
	wantEqual(s, "the remarks after a change there", remarksAfter(in), want)
}
