package module_test

// This file belongs in the folder module of release 0.1.0, where it writes rows.sql and runs.txt:
//
//	go test ./module -run TestMakePhases

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func TestMakePhases(t *testing.T) {
	s := onSQLite(t)
	s.stopClock()
	c := &crew{site: s, held: map[string]chan struct{}{}}
	n := s.workNode(func(ctx context.Context, run *job.Run) error {
		if run.Job.Job == "deaf" {
			<-t.Context().Done()
		}
		return c.handle(ctx, run)
	})
	idle := job.Declare("idle").Definition
	idle.Handler = "missing"
	n.save("good bad slow gate deaf later posted withdrawn doomed", idle,
		workJob("held", job.Failover()), workJob("tick", job.Every(time.Second), job.Failover()),
		workJob("retried", job.Retries(1, time.Hour)), workJob("twice", job.Retries(1, 0)), workJob("nightly", daily(), job.Failover()),
		workJob("ready", job.Retries(1, time.Second)), workJob("split", job.Shards{Count: 3}, job.Failover()), workJob("torn", job.Shards{Count: 2}),
		workflow("broken", []job.Step{step("good"), step("bad good"), step("last=good bad")}),
		workflow("midway", []job.Step{
			step("bad"), step("skipped=good bad"), step("held"), stepIf(job.OnFailure, "mend=good skipped held"), step("other=good held"),
			stepIf(job.Always, "end=good mend other"),
		}),
		workflow("told", []job.Step{step("gate"), stepWith("echo=good gate", "got ${belfry.steps.gate.result}")}),
		workflow("dropped", []job.Step{step("doomed"), step("good doomed")}),
		workflow("early", []job.Step{step("slow"), step("good")}))
	c.fail("bad", "ready", "retried", "twice", "torn#1")
	for _, name := range []string{"held", "tick", "nightly", "split#1", "doomed", "slow"} {
		c.hold(name)
	}
	open := c.hold("gate")
	rows := s.rowCounter()

	n.reaches(n.trigger("twice"), job.Failed)
	n.reaches(n.trigger("torn"), job.Failed)
	n.reaches(n.trigger("broken"), job.Failed)
	n.cancelRun(n.triggered(job.Trigger{Job: ref("withdrawn"), Delay: time.Hour}).ID)
	n.trigger("idle")
	n.triggered(job.Trigger{Job: ref("later"), Delay: time.Hour})
	n.hasAttempts(n.trigger("retried"), "failed")
	n.hasAttempts(n.trigger("split"), "succeeded running succeeded")
	n.hasSteps(n.trigger("midway"), "failed skipped running waiting waiting waiting")
	n.hasSteps(n.trigger("early"), "running succeeded")
	n.hasSteps(n.trigger("told"), "running waiting")
	dropped := n.trigger("dropped")
	n.hasSteps(dropped, "running waiting")
	s.ok(second(n.StartBackfill(s.Context(), job.Backfill{Job: ref("nightly"), From: "2030-02-04", To: "2030-02-07"})))
	n.hasAttempts(n.trigger("ready"), "failed")
	idle.Name, idle.Handler = "ready", "absent"
	n.save("", idle)
	s.advance(2 * time.Second)
	n.hasRuns("tick", "1s running", "2s waiting")
	n.cancelRun(n.reaches(n.trigger("deaf"), job.Running).ID)
	s.eventually("all is at rest", func() bool {
		return rows("belfry_runs WHERE phase = 5") == 7 && rows("belfry_runs WHERE phase = 2") == 1 && rows("belfry_inbox") == 0
	})

	// From here on, messages stay in the inbox.
	db := testdb.Open(s, s.url)
	s.ok(db.Exec("CREATE TRIGGER keep BEFORE DELETE ON belfry_inbox BEGIN SELECT RAISE(ABORT, 'kept'); END").Error)
	open()
	n.cancelRun(dropped)
	pool, err := db.DB()
	s.ok(err)
	s.eventually("both messages are posted", func() bool { return rows("belfry_inbox") == 2 })
	lent := db
	poster := s.node(lendsDB(&lent), func(c *module.Config) { c.APIOnly, c.Executor = true, "" }).start()
	s.ok(second(poster.TriggerTx(lent, job.Trigger{Job: ref("posted"), Params: new("by post")})))

	var text string
	for table := range strings.FieldsSeq("counters nodes executors instances jobs gates runs attempts inbox backfills logs") {
		text += dumpPlainly(s, pool, "belfry_"+table)
	}
	s.ok(os.WriteFile("rows.sql", []byte(text), 0o644))

	var ids []int64
	s.ok(db.Raw("SELECT id FROM belfry_runs WHERE parent_id = 0 ORDER BY id").Scan(&ids).Error)
	text = ""
	for _, id := range ids {
		run := n.run(id)
		text += fmt.Sprintf("%d %s %s %q %q\n", run.ID, run.Job, run.State, run.Params, run.Result)
		for _, a := range run.Attempts {
			text += fmt.Sprintf("  attempt %d of shard %d %s %q\n", a.Number, a.Shard, a.State, a.Result)
		}
		for _, step := range run.Steps {
			text += fmt.Sprintf("  step %s with run %d %s %q\n", step.Name, step.RunID, step.State, step.Result)
		}
	}
	s.ok(os.WriteFile("runs.txt", []byte(text), 0o644))
}

// dumpPlainly quotes every value, which all dialects accept.
func dumpPlainly(s site, pool *sql.DB, table string) string {
	rows, err := pool.Query("SELECT * FROM " + table + " ORDER BY 1")
	s.ok(err)
	defer rows.Close()
	names, err := rows.Columns()
	s.ok(err)
	var cells []any
	for range names {
		cells = append(cells, new(sql.NullString))
	}
	var lines []string
	for rows.Next() {
		s.ok(rows.Scan(cells...))
		var values []string
		for _, cell := range cells {
			values = append(values, sqlLiteral("sqlite", "TEXT", *cell.(*sql.NullString)))
		}
		lines = append(lines, "("+strings.Join(values, ", ")+")")
	}
	return fmt.Sprintf("DELETE FROM %s;\n\nINSERT INTO %[1]s (%s) VALUES\n%s;\n\n", table, strings.Join(names, ", "), strings.Join(lines, ",\n"))
}
