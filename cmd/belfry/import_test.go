package main

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/internal/testkit/xxldump"
	"github.com/belfryhq/belfry/module/job"
)

func TestMovingInFromXXLJob(t *testing.T) {
	s := newShell(t)
	from, err := testdb.Own(t, testdb.MariaDB, testdb.Options{}).NewDatabase()
	s.ok(err)
	dump := xxldump.Load(t, from, "2.4")
	change := func(statement string, args ...any) { s.ok(dump.Exec(statement, args...).Error) }
	change("CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'hunter2'")
	change("GRANT SELECT ON *.* TO reader@'127.0.0.1'")
	change("UPDATE xxl_job_info SET job_desc = CONCAT('Poll', CHAR(27), '[2J') WHERE id = 3")
	reader, err := url.Parse(from)
	s.ok(err)
	reader.User = url.UserPassword("reader", "hunter2")

	s = s.with("XXL_JOB_DB="+reader.String(), "FLEET=token-of-the-fleet", "STOCK=default_token")
	s.write("belfry.yaml", "scripts: true\nxxl_job: {admin_api: true, token_env: FLEET}")
	_, address := s.serve("--config", "belfry.yaml")
	s.match(s.run("routes", "--config", "belfry.yaml"), `/xxl-job-admin/jobinfo/add +edit`)
	move := func(flags string) []string { return strings.Fields("import xxl-job --zone Asia/Shanghai " + flags) }

	s.fails(1, `without jdbc:`, move("--from sqlite:xxl.db")...)
	s.fails(1, `without JDBC's parameters`, move("--from "+reader.String()+"?useUnicode=true&serverTimezone=UTC")...)
	s.fails(1, `Table .*xxl_job_group' doesn't exist`, move("--from "+strings.TrimSuffix(reader.String(), reader.Path)+"/mysql")...)
	s.fails(1, `"Beijing" is not a known zone`, "import", "xxl-job", "--zone", "Beijing")
	s.fails(1, `--jdbc-zone: "GMT\+8" is not a known zone`, move("--jdbc-zone GMT+8")...)
	s.fails(1, `none of that name is set\n$`, move("--token-env token-of-the-fleet")...)
	s.fails(1, `no group has the app name "biling"; there are billing, legacy, reports, team/misc`, move("--executor biling")...)
	s.fails(1, `nothing was imported: default_token is public.* or allow default-token`, move("--token-env STOCK")...)
	s.match(s.run(move("--token-env FLEET --dry-run")...), `(?s)\n3 +billing +poll +created +to resume +Poll\\x1b\[2J\n.*`+
		`\nwarning: These jobs have a run in flight there[^\n]*\n    billing/poll \(3\).*`+
		`jobs: 27 created, 0 updated, 0 unchanged, 3 left out\nto resume: 15; .*dry run`)
	s.equal(fmt.Sprint(len(lines[job.Info](s, "jobs"))), "0")
	report := lines[job.ImportReport](s, move("--token-env FLEET --executor BILLING --skip users,scripts")...)[0]
	s.equal(fmt.Sprint(report.Executors, report.Accounts, len(lines[job.Info](s, "jobs"))), "[billing billing-6] [] 8")
	s.fails(1, `--skip scripts.* --include scripts.*--skip users.* --include users`, move("--token-env FLEET")...)
	s.run(move("--token-env FLEET --include users,scripts --jdbc-zone UTC")...)
	s.fails(1, `an earlier import had --jdbc-zone UTC`, move("--resume --no-watch")...)
	s.match(s.run("scripts", "billing/Clean-up", "--json"), `2026-05-02T09:00:00Z`)
	s.run(move("--jdbc-zone Asia/Shanghai")...) // a correction, after which the default will do

	change("UPDATE xxl_job_log SET trigger_time = NOW() + INTERVAL 8 HOUR")
	s.fails(1, `in flight there.*billing/poll \(3\).* or allow open-runs`, move("--resume --no-watch")...)
	s.run(move("--resume --no-watch --dry-run --allow open-runs")...)
	change("UPDATE xxl_job_log SET handle_code = 200")

	// For as long as xxl-job-admin goes on firing, nothing is resumed.
	watcher := s.start(move("--resume")...)
	s.ok(watcher.WaitForOutput(patience, "watching"))
	change("UPDATE xxl_job_info SET trigger_next_time = trigger_next_time + 90000 WHERE id = 3")
	if watcher.Wait() == nil {
		t.Fatalf("it resumed:\n%s", watcher.Output())
	}
	s.match(watcher.Output(), `xxl-job-admin is still running, and would fire these jobs too: 1, 3, 4,`)

	// It stopped a second ago, and an instance that it knew has yet to come.
	instance, err := fakexxl.Start(fakexxl.Config{Centres: []string{address + "/xxl-job-admin"}, AppName: "billing", Token: "token-of-the-fleet",
		Heartbeat: 100 * time.Millisecond, Faults: fakexxl.Faults{NeverRegister: true}})
	s.ok(err)
	defer instance.Crash()
	due := time.Now().Add(-time.Second).Truncate(time.Second).UTC()
	change("UPDATE xxl_job_info SET trigger_next_time = ? WHERE id = 3", due.UnixMilli())
	change("UPDATE xxl_job_group SET address_list = ? WHERE id = 1", instance.Address())
	watcher = s.start(move("--resume")...)
	s.ok(watcher.WaitForOutput(patience, "for the instances to register here"))
	instance.SetFaults(fakexxl.Faults{})
	s.ok(watcher.Wait())
	s.match(watcher.Output(), `resumed: 15; active before: 0; paused: 12\n$`)
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		runs := lines[job.RunInfo](s, "runs", "--job", "billing/poll")
		if n := len(runs); n > 0 && runs[n-1].State.Final() || time.Now().After(deadline) {
			s.equal(fmt.Sprint(runs[n-1].State, runs[n-1].ScheduledAt), fmt.Sprint(job.Succeeded, due))
			return
		}
	}
}
