package module_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/internal/testkit/xxldump"
	"github.com/belfryhq/belfry/internal/xxldb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/client"
	"github.com/belfryhq/belfry/module/job"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

// readDump goes through a real server of a kind.
func readDump(t testing.TB, kind testdb.Kind, version string, changes ...string) job.XXLImport {
	t.Helper()
	if !slices.Contains(testdb.Kinds(t), kind) {
		t.Skipf("BELFRY_TEST_DB leaves out %s, which holds the dump", kind)
	}
	url := testdb.URL(t, kind)
	dump := xxldump.Load(t, url, version)
	for _, statement := range changes {
		if err := dump.Exec(statement).Error; err != nil {
			t.Fatal(err)
		}
	}
	zone, _ := time.LoadLocation("Asia/Shanghai")
	db, err := xxldb.Open(url, zone)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	in, err := db.Read(t.Context(), xxldb.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	in.Zone, in.Token = zone.String(), new("token-of-the-fleet")
	return in
}

// outcome is all that an import has made and said.
func (n node) outcome(report job.ImportReport) string {
	var text strings.Builder
	asJSON := func(value any) string {
		encoded, err := json.Marshal(value)
		n.ok(err)
		return string(encoded)
	}
	executors, err := n.ListExecutors(n.Context())
	n.ok(err)
	for _, x := range executors {
		fmt.Fprintln(&text, "executor", asJSON(x.Executor), "token:", x.HasToken)
	}
	for _, j := range report.Jobs {
		if fmt.Fprintf(&text, "\n%d %s/%s: %s %s\n", j.ID, j.Executor, j.Name, j.Outcome, j.State); j.Name == "" {
			continue
		}
		info := n.job(j.Executor + "/" + j.Name)
		wantEqual(n.site, "a job's id and source", fmt.Sprint(info.ID, info.Source), fmt.Sprint(j.ID, job.SourceImport))
		fmt.Fprintln(&text, "   ", asJSON(info.Definition))
		scripts, err := n.ListScriptVersions(n.Context(), job.Ref{Executor: j.Executor, Job: j.Name})
		n.ok(err)
		for _, script := range scripts {
			fmt.Fprintln(&text, "   ", asJSON(script))
		}
	}
	return fmt.Sprintf("%s\naccounts %v\n%s\n\n%s", &text, report.Accounts, strings.Join(n.allBindings(), "\n"), notesOf(report))
}

func (s site) importDump(kind testdb.Kind, version string) {
	s.setClock("2027-01-01T08:00:00Z")
	in, n := readDump(s, kind, version), s.movingIn()
	remote, empty := s.adminClient(n.server.URL), s.stored()
	in.DryRun = true
	rehearsed, err := remote.ImportXXLJob(s.Context(), in)
	s.ok(err)
	wantEqual(s, "the tables after a dry run", s.stored(), empty)

	in.DryRun = false
	report, err := remote.ImportXXLJob(s.Context(), in)
	s.ok(err)
	wantEqual(s, "the dry run's report", rehearsed, report)
	got, path := n.outcome(report), "testdata/import/"+version+".txt"
	if *update {
		s.ok(os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	if s.ok(err); got != string(want) {
		s.Fatalf("the outcome is not that in %s; see the difference with -update and git diff:\n%s", path, got)
	}

	there := map[int64]job.XXLInfo{}
	for _, x := range in.Jobs {
		there[x.ID] = x
	}
	in.Allow = append(in.Allow, job.WeakOpenRuns)
	for i, j := range n.imports(resuming(in)).Jobs {
		before := report.Jobs[i]
		if before.Outcome == job.ImportLeftOut {
			continue
		}
		info, resumed := n.job(j.Executor+"/"+j.Name), before.State == job.ImportToResume
		wantEqual(s, "what a second import does to "+j.Name, fmt.Sprint(j.Name, j.Outcome, j.State == job.ImportResumed, !info.Paused),
			fmt.Sprint(before.Name, job.ImportUnchanged, resumed, resumed))
		if resumed && j.Name != "edited" { // whose next time there is not one of its expression's
			wantEqual(s, "the next fire time of "+j.Name, info.NextAt, there[j.ID].NextAt)
		}
	}
	n.signIn("admin", "admin-pw")
	for _, secret := range []string{"token-of-", in.Users[0].PasswordHash} {
		if strings.Contains(s.stored()+got, secret) {
			s.Errorf("%q is stored, or reported, as it is", secret)
		}
	}
}

func TestImportOfEachGenerationOfTables(t *testing.T) {
	t.Parallel()
	for _, version := range xxldump.Versions {
		t.Run(version, func(t *testing.T) { onSQLite(t).importDump(testdb.MySQL, version) })
	}
}

func TestImportOfTheDirtyDumpIntoEachDatabase(t *testing.T) {
	onEachDB(t, func(s site) { s.importDump(testdb.MariaDB, "2.4") })
}

// BenchmarkImport reads 10,000 jobs and imports them through the API. A tenth are scripts with three versions, and a fifth have a child.
func BenchmarkImport(b *testing.B) {
	began := time.Now()
	in := readDump(b, testdb.MariaDB, "3.4", "DELETE FROM xxl_job_info",
		"INSERT INTO xxl_job_group (id, app_name, title) SELECT seq, CONCAT('app-', seq), 'App' FROM seq_2_to_50",
		`INSERT INTO xxl_job_info (id, job_group, job_desc, schedule_type, schedule_conf, executor_route_strategy, executor_block_strategy,
			executor_handler, glue_type, glue_source, child_jobid, trigger_status)
		SELECT seq, 1 + seq % 50, CONCAT('任务 ', seq % 3000), 'CRON', CONCAT('0 ', seq % 60, ' 3 1 1 ? 2090'), 'ROUND', 'SERIAL_EXECUTION',
			CONCAT('handler', seq % 7000), IF(seq % 10, 'BEAN', 'GLUE_SHELL'), REPEAT('echo now; ', 100), IF(seq % 5, '', seq - 1), 1 FROM seq_1_to_10000`,
		"INSERT INTO xxl_job_logglue (job_id, glue_type, glue_source, glue_remark) SELECT 10 * CEIL(seq / 3), 'GLUE_SHELL', REPEAT('echo old; ', 100), '' FROM seq_1_to_3000")
	b.Logf("made and read %d jobs in %s", len(in.Jobs), time.Since(began).Round(time.Millisecond))
	for _, kind := range testdb.Kinds(b) {
		b.Run(string(kind), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				api := benchmarkNode(b, kind)
				b.StartTimer()
				if report, err := api.ImportXXLJob(b.Context(), resuming(in)); err != nil || report.Jobs[9999].State != job.ImportResumed {
					b.Fatal(err)
				}
			}
		})
	}
}

func benchmarkNode(b *testing.B, kind testdb.Kind) job.API {
	sched, err := module.New(module.Config{DB: testdb.Open(b, testdb.URL(b, kind)), AdminToken: adminToken + secretKey, SecretKey: secretKey, Scripts: true})
	if err == nil {
		err = sched.Start(b.Context())
	}
	server := httptest.NewServer(sched)
	remote, badClient := client.New(client.Config{URLs: []string{server.URL}, Token: adminToken + secretKey})
	if err = errors.Join(err, badClient); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		server.Close()
		_ = sched.Stop(context.Background())
	})
	return remote
}
