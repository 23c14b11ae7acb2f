package module_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

const (
	weekdayAndDate = "Mon 2"
	fromSpring     = "0 0 9 ? * 1-5"
	fromKubernetes = "0 6 */10 * FRI"
)

func TestADialectSaysHowAnExpressionIsRead(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	for i, c := range []struct {
		cron, dialect string
		want          []string
	}{
		{fromSpring, "spring", []string{"Mon 4", "Tue 5", "Wed 6", "Thu 7", "Fri 8"}},
		{fromSpring, "quartz", []string{"Sun 3", "Mon 4", "Tue 5", "Wed 6", "Thu 7", "Sun 10"}},
		{fromKubernetes, "kubernetes", []string{"Fri 8", "Mon 11", "Fri 15", "Thu 21"}},
		{fromKubernetes, "unix", []string{"Fri 31", "Fri 21"}},
	} {
		name := fmt.Sprint("job-", i)
		d := s.written(name, fmt.Sprintf("schedules: [{cron: %q, dialect: %s}]", c.cron, c.dialect))
		_, err := s.adminClient(n.server.URL).CreateJob(s.Context(), "shop", d)
		s.ok(err)
		n.hasDueTimes(name, weekdayAndDate, c.want...)
		_, exported := n.exported(name)
		wantSame(s, "changes by its export", len(n.apply(exported)), 0)
	}
	s.fails(n.trySave(s.written("job-0", fmt.Sprintf("schedules: [{cron: %q}]", fromSpring))), job.ErrInvalid, "dialect")
	s.fails(n.trySave(s.written("bad", `schedules: [{cron: "@daily", dialect: vixie}]`)), job.ErrInvalid, "schedules[0].dialect", "kubernetes")
	s.fails(n.trySave(s.written("bad", `schedules: [{every: 1h, dialect: unix}]`)), job.ErrInvalid, "schedules[0].dialect")
	s.fails(n.trySave(s.written("bad", `schedules: [{cron: "0 9 * * *", dialect: spring}]`)), job.ErrInvalid, "schedules[0].cron", "6")
}

func TestOnlyADialectThatChangesTheReadingRestartsASchedule(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	const twice = `cron: "10 0 9 ? * 6", times: 2`
	n.define("report", s.writtenSchedule(twice))
	n.passTo(15 * time.Second)
	n.redefine("report", s.writtenSchedule(twice+", dialect: quartz"))
	n.hasDueTimes("report", weekdayAndDate, "Fri 8")
	times, err := n.ListDueTimes(s.Context(), ref("report"))
	s.ok(err)
	wantSame(s, "the due times left", len(times), 1)
	n.redefine("report", s.writtenSchedule(twice+", dialect: spring"))
	n.hasDueTimes("report", weekdayAndDate, "Sat 2", "Sat 9")
}

func TestANewAmbiguousExpressionIsRefused(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed)
	for expr, parts := range map[string][]string{
		fromSpring:           {"Sunday to Thursday", "Monday to Friday", `"0 0 9 ? * SUN-THU"`, `"0 0 9 ? * MON-FRI"`, "dialect"},
		"0 0 9 ? * 1":        {`"0 0 9 ? * SUN"`, `"0 0 9 ? * MON"`},
		"0 0 9 ? * 7,1":      {"SUN,SAT", "SUN,MON"},
		"0 0 9 ? * 1/2":      {"SUN,TUE,THU,SAT", "SUN,MON,WED,FRI"},
		"0 0 9 ? * 6-2":      {"dialect"},
		"0 0 9 ? * 1-6,sat":  {"dialect"},
		"0 0 9 ? * 1-5 2031": {`"0 0 9 ? * MON-FRI 2031"`},
		fromKubernetes:       {"both", "either", `"0 6 1,11,21,31 * FRI"`, "dialect"},
		"0 6 15 * */2":       {`"0 6 15 * SUN,TUE,THU,SAT"`},
		"0 6 5,* * MON":      {"dialect"},
		"0 6 * * 1/2":        {"MON,WED,FRI"},
	} {
		s.fails(n.trySave(workJob("new", job.Cron(expr))), job.ErrInvalid, append(parts, "schedules[0].cron")...)
		s.fails(second(n.CreateJob(s.Context(), "shop", workJob("new", job.Cron(expr)))), job.ErrInvalid, parts...)
		s.fails(second(n.PreviewSchedule(s.Context(), job.Cron(expr))), job.ErrInvalid, parts...)
	}
	for _, expr := range []string{
		"0 0 9 ? * 2-6", "0 0 9 ? * 1-7", "0 0 9 ? * 1/1", "0 0 9 ? * 1,2-7", "0 0 9 ? * SUN-THU", "0 0 9 ? * 2#1", "0 0 9 ? * 1#2", "0 0 9 ? * 1L",
		"0 9 * * 1-5", "0 6 */10 * *", "0 6 1,11,21,31 * FRI", "0 6 * * */2", "0 6 */1 * FRI", "@weekly",
	} {
		s.ok(n.trySave(workJob("new", job.Cron(expr))))
	}

	s.fails(n.Handle("in process", succeed, job.Cron(fromSpring)), job.ErrInvalid, "MON-FRI")
	n.apply(billingWith())
	remote := n.billingGo()
	s.ok(remote.Handle("remote", succeed, job.Cron(fromKubernetes)))
	s.fails(remote.refusal(), job.ErrInvalid, "1,11,21,31")
}

func TestAStoredAmbiguousExpressionKeepsItsMeaning(t *testing.T) {
	s := onSQLite(t)
	s.stopClock()
	deploy := func(expr string) (n node, stopRemote func() error) {
		n = s.node()
		s.ok(n.Handle("code", succeed, job.Cron(expr)))
		n.start().apply(billingWith(), shopWith(workJob("file", job.Cron(expr))))
		remote := n.billingGo()
		s.ok(remote.Handle("remote", succeed, job.Cron(expr)))
		stopRemote = remote.launch()
		n.eventually("the instance has joined", func() bool { return len(n.instancesOf("billing")) > 0 })
		return n, stopRemote
	}
	n, stopRemote := deploy("0 0 9 ? * SUN-THU")
	s.ok(stopRemote())
	s.ok(n.Stop(s.Context()))
	s.storeAsFirstRelease("SUN-THU", "1-5")

	n, _ = deploy(fromSpring)
	for _, name := range []string{"code", "file", "billing/remote"} {
		wantSame(s, "the version of "+name, n.job(name).Version, 1)
		n.hasDueTimes(name, weekdayAndDate, "Sun 3", "Mon 4")
	}
	_, exported := n.exported("file")
	wantSame(s, "changes by its export", len(n.apply(exported)), 0)
	for range 2 {
		n.apply(shopWith(workJob("file", job.Cron(fromSpring), job.Describe("edited"))))
	}
	s.fails(n.trySave(workJob("file", job.Cron("0 30 9 ? * 1-5"))), job.ErrInvalid, "dialect")

	// An export can be applied where the job is new.
	exported.Jobs[0].Name = "copy"
	n.apply(exported)
	n.hasDueTimes("copy", weekdayAndDate, "Sun 3", "Mon 4")
}

func TestXXLJobsExpressionsAreAlwaysQuartzs(t *testing.T) {
	s := onSQLite(t)
	s.stopClock()
	c := s.xxlAdmin(xxlJob(1, "imported", func(x *job.XXLInfo) { x.ScheduleConf = fromSpring }))
	c.call("/jobinfo/nextTriggerTime", "scheduleType=CRON&scheduleConf=%s", fromSpring)
	id := c.call("/jobinfo/add", "%s", jobForm("jobGroup=1&scheduleConf=%s", fromSpring))
	c.call("/jobinfo/start", "id=%s", id)
	c.call("/jobinfo/start", "id=1")
	c.hasDueTimes("billing/testJob", weekdayAndDate, "Sun 3", "Mon 4")
	c.hasDueTimes("billing/imported", weekdayAndDate, "Sun 3", "Mon 4")

	d := s.written("spring", fmt.Sprintf("schedules: [{cron: %q, dialect: spring}]", fromSpring))
	c.apply(job.Executor{Name: "reports", Jobs: []job.Definition{d}})
	wantSame(s, "what XXL-JOB's clients see", c.list("/jobinfo/pageList", "jobGroup=2&triggerStatus=-1")[0].ScheduleConf, "0 0 9 ? * MON-FRI")
}

func TestSavingAScheduleAnswersWithItInWords(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(succeed, func(c *module.Config) { c.Zone = "Europe/Berlin" })
	const definition = `{"name": "%s", "handler": "%[1]s", "schedules": [{"cron": "0 0 9 ? * 2-6"}]}`
	for method, body := range map[string]string{
		"CreateJob": `{"executor": "shop", "definition": ` + fmt.Sprintf(definition, "made") + `}`,
		"Apply":     `{"executors": [{"name": "shop", "jobs": [` + fmt.Sprintf(definition, "applied") + `]}]}`,
	} {
		_, reply := s.send("POST", n.server.URL+"/belfry.v1.JobService/"+method, body, "Authorization", "Bearer "+adminToken, "Content-Type", "application/json")
		s.wantText(method+"'s answer", reply, "On Mon–Fri, at 09:00 (Europe/Berlin)")
	}
}
