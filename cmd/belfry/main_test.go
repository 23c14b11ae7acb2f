package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module/job"
)

const secret = "a-secret-of-thirty-two-characters-or-more"

func TestOfflineCommands(t *testing.T) {
	s := newShell(t)
	s.equal(s.run("cron", "next", "0 30 9 * * ?", "--zone", "Europe/Berlin", "--after", "2027-03-27", "--count", "2"),
		"2027-03-27T09:30:00+01:00\n2027-03-28T09:30:00+02:00")
	s.match(s.with("TZ=Asia/Shanghai").run("cron", "next", "@daily"), `^(\S+T00:00:00Z\n?){5}$`)
	s.equal(s.run("cron", "next", "0 0 0 30 2 ?"), "")
	s.fails(1, "61", "cron", "next", "61 * * * * ?")
	s.fails(1, "Mars", "cron", "next", "@daily", "--zone", "Mars")
	s.match(s.run("schema", "--db-kind", "postgres", "--table-prefix", "jobs_"), `CREATE TABLE.* "?jobs_`)
	s.match(s.run("version"), `^belfry \S+ go`)
	s.equal(s.run("--version"), s.run("version"))
	s.match(s.run(), "Usage: belfry")
	s.match(s.run("trigger", "--help"), "--params 2027-03-01 --wait")
	s.fails(2, `did you mean.*"trigger"`, "triger")
	s.fails(2, "EXECUTOR/JOB", "pause", "close-day")
	s.fails(2, "at least 1", "runs", "--limit", "0")
}

func TestJobsFromAFile(t *testing.T) {
	s := newShell(t)
	s.serve("--prefix", "jobs/")
	file, err := filepath.Abs("testdata/billing.yaml")
	s.ok(err)
	s.fails(1, `billing.yaml:3: .*BILLING_TOKEN`, "apply", "-f", file)
	s.equal(s.with("BILLING_TOKEN="+secret).run("apply", "-f", file),
		"created executor billing\ncreated job billing/close-day\ncreated job billing/ping\ncreated job billing/nightly")
	exported := s.run("export")
	s.match(exported, `(?s)cron: 0 30 2 \* \* \?.*every: 6h`)
	if strings.Contains(exported, secret) {
		t.Error("the export holds a token")
	}
	s.equal(s.apply(exported), "nothing to change")

	s.write("bad.yaml", "executors:\n- name: other\n  jobs:\n  - name: j\n    handler: h\n    schedules:\n    - every: 1h\n    - cron: 61 * * * *\n")
	s.fails(1, `bad.yaml:8: executors\[0\].jobs\[0\].schedules\[1\].cron: `, "apply", "-f", "bad.yaml")
	s.write("twice.yaml", "executors:\n- name: a\n- name: A\n")
	s.fails(1, `twice.yaml:3: `, "apply", "-f", "twice.yaml")

	s.run("pause", "Billing/Close-Day")
	s.match(s.run("jobs"), `billing/close-day +paused .*\nbilling/nightly +active +workflow .*\nbilling/ping +active`)
	s.run("resume", "billing/close-day")
	s.match(s.run("jobs", "--executor", "billing", "--json"), `^{.*"next_at".*}\n{.*}\n{.*}$`)
	s.match(s.run("executors"), `billing +set`)
	s.match(s.run("nodes"), `\n\d+ .* scheduler`)

	// No instance is there, so the run waits.
	id := s.run("trigger", "billing/close-day", "--key", "k", "--params", "\x1b[2Jred\n")
	s.equal(s.run("trigger", "billing/close-day", "--key", "k", "--params", "\x1b[2Jred\n"), id)
	s.match(s.run("run", id), `Params +\\x1b\[2Jred\\n`)
	s.equal(s.run("logs", id), "")
	waiter := s.start("trigger", "billing/close-day", "--key", "k", "--params", "\x1b[2Jred\n", "--wait")
	s.ok(waiter.WaitForOutput(patience, "run "+id+" is waiting: "))
	s.equal(s.run("cancel", id), "cancelled run "+id)
	<-waiter.Done()
	s.match(waiter.Output(), `is waiting: .*instance.*\n.*cancelled`)
	s.match(s.run("runs", "--state", "cancelled", "--json"), `^{"id":`+id+`,.*"state":"cancelled".*"scheduled_at":"[^"]+Z"`)
	s.fails(1, "canceled", "runs", "--state", "canceled")

	s.fails(1, "billing", "delete", "executor", "billing")
	s.fails(1, "nightly", "delete", "job", "billing/close-day")
	s.run("delete", "job", "billing/nightly")
	s.run("delete", "job", "billing/close-day")
	s.run("delete", "job", "billing/ping")
	s.run("delete", "executor", "billing")
	s.apply("calendars: [{name: rest, exclude_weekdays: [sun]}]")
	s.run("delete", "calendar", "rest")
	s.equal(s.run("export"), "{}")
	s.fails(1, "billing", "trigger", "billing/ping")
}

func TestHTTPJobAndWait(t *testing.T) {
	s := newShell(t)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("X-Key") != secret || string(body) != `{"n":1}` {
			http.Error(w, "no", http.StatusTeapot)
		}
	}))
	defer target.Close()
	s.write("belfry.yaml", "http_jobs: {allow: [127.0.0.1]}\nzone: Asia/Shanghai\n")
	s.serve("--config", "belfry.yaml")
	s.with("KEY=" + secret).apply(`executors: [{name: web, jobs: [{name: call, params: {n: 1}, schedules: [{at: 2090-01-01}],
        http: {method: POST, url: "` + target.URL + `", header_env: {X-Key: KEY}}}]}]`)
	s.match(s.run("jobs"), "Asia/Shanghai")
	s.equal(s.apply(s.run("export")), "nothing to change")

	id := s.run("trigger", "web/call", "--wait")
	s.match(s.run("cancel", id), "had already ended: succeeded")
	stdout, stderr := s.exits(1, "trigger", "web/call", "--params", "", "--wait")
	s.match(stdout, `^\d+\n$`)
	s.match(stderr, `failed: .*418`)
}

func TestScriptExecutor(t *testing.T) {
	need.Program(t, "bash", "apt-get install bash")
	s := newShell(t)
	s.write("belfry.yaml", "scripts: true")
	node, _ := s.serve("--config", "belfry.yaml")
	for _, source := range []string{"echo old", "echo 你好; exit 3"} {
		s.apply(`executors: [{name: ops, token: ` + secret + `, jobs: [{name: s, labels: {zone: eu}, retry: {times: 1, backoff: 10ms},
            script: {language: shell, source: "` + source + `"}}]}]`)
	}
	s.match(s.run("scripts", "ops/s"), `exit 3\n.*echo old$`)
	s.equal(s.run("scripts", "ops/s", "--show", "1"), "echo old")

	s.fails(1, "BELFRY_EXECUTOR_TOKEN", "executor", "--name", "ops")
	s.with("BELFRY_TOKEN=wrong").fails(1, "check --name", "executor", "--name", "ops")
	id := s.run("trigger", "ops/s")
	follower := s.start("logs", "--follow", id)
	instance := s.with("BELFRY_EXECUTOR_TOKEN="+secret).start("executor", "--name", "ops", "--label", "zone=eu", "--capacity", "2")
	s.ok(follower.Wait())
	s.match(follower.Output(), `(?s)^你好\n.*--- shard 0, attempt 2 ---\n你好\n`)
	s.match(s.run("run", id), `(?s)State +failed.*\n0 +1 +failed.*\n0 +2 +failed`)

	instanceID := fmt.Sprint(lines[job.ExecutorInfo](s, "executors")[0].Instances[0].ID)
	s.run("drain", instanceID)
	s.match(s.run("executors"), `draining +go .* \d/2 +zone=eu`)
	s.run("drain", instanceID, "--undo")
	s.match(s.run("executors"), `active +go`)
	s.run("drain", instanceID)
	s.stop(instance)
	s.match(s.run("executors"), instanceID+` +draining,absent`)
	s.run("drain", instanceID, "--undo")
	s.stop(node)
}

func TestListsLongerThanAPage(t *testing.T) {
	const count = 1003
	s := newShell(t)
	s.serve("--api-only")
	file, triggers := "executors:\n- name: e\n  jobs:\n", ""
	for i := range count {
		file += fmt.Sprintf("  - {name: j%d, handler: h%[1]d}\n", i)
		triggers += fmt.Sprintf(`{"job":"e/j%d"}`+"\n", i)
	}
	s.apply(file)
	s.typing(triggers).run("trigger", "-f", "-")
	runs := func(args ...string) int {
		ids := map[int64]bool{}
		for _, run := range lines[job.RunInfo](s, append([]string{"runs"}, args...)...) {
			ids[run.ID] = true
		}
		return len(ids)
	}
	got := fmt.Sprint(len(lines[job.Info](s, "jobs")), runs(), runs("--limit", "1001"), runs("--limit", "9999"), runs("--job", "e/j7"))
	s.equal(got, "1003 100 1001 1003 1")
}
