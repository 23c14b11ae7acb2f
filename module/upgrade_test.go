package module_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func (s site) readText(path string) string {
	text, err := os.ReadFile(path)
	s.ok(err)
	return string(text)
}

// loadPhases makes a database of version 1 with work in every phase.
func (s site) loadPhases() *gorm.DB {
	db := testdb.Open(s, s.url)
	pool, err := db.DB()
	s.ok(err)
	schema, _, _ := strings.Cut(s.readText("testdata/stored/1/"+db.Name()+".sql"), storedRowsMark)
	for statement := range strings.SplitSeq(strings.TrimSpace(schema+s.readText("testdata/phases/rows.sql")), ";\n\n") {
		s.ok(second(pool.Exec(statement)))
	}
	if db.Migrator().HasTable("belfry_live") {
		s.ok(db.Exec("INSERT INTO belfry_live SELECT id, phase, live_job, due_at FROM belfry_runs WHERE phase > 0").Error)
	}
	return db
}

// onOldAndConvertedRows runs a test once with rows that no node converts in the background, and once after a node has converted them all.
// Any statements are run before the upgrade.
func onOldAndConvertedRows(t *testing.T, test func(s site, viewer node), before ...string) {
	t.Parallel()
	for name, convert := range map[string]bool{"old": false, "converted": true} {
		t.Run(name, func(t *testing.T) {
			onEachDB(t, func(s site) {
				db := s.loadPhases()
				for _, statement := range before {
					s.ok(db.Exec(statement).Error)
				}
				if !convert {
					s.ok(db.Exec("INSERT INTO belfry_counters (name, value) VALUES ('last_old_id', 0)").Error)
				}
				s.stopClock()
				s.advance(2 * time.Second) // the time of the crash
				viewer := s.node(func(c *module.Config) { c.APIOnly, c.Executor = true, "" }).start()
				rows := s.rowCounter()
				s.eventually("the conversion has ended", func() bool { return rows("belfry_counters WHERE name = 'last_old_id' AND value = 0") == 1 })
				for _, table := range []string{"belfry_runs", "belfry_attempts"} {
					wantSame(s, "whether "+table+" has old rows", rows(table+" WHERE partition_no = 0") > 0, !convert)
				}
				test(s, viewer)
			})
		})
	}
}

func TestRunsOfTheFirstReleaseAreShownAsItShowedThem(t *testing.T) {
	onOldAndConvertedRows(t, func(s site, n node) {
		var ids []int64
		s.ok(testdb.Open(s, s.url).Raw("SELECT id FROM belfry_runs WHERE parent_id = 0 ORDER BY id").Scan(&ids).Error)
		var text string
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
		wantSame(s, "the runs", text, s.readText("testdata/phases/runs.txt"))
		wantEqual(s, "a reason", n.runs("withdrawn")[0].ResultPhrase, job.Phrasef("cancelled by %s", "host"))
		s.countersMatch(s.rowCounter())
	}, "DELETE FROM belfry_inbox") // or the runs would move on
}

func TestWorkOfTheFirstReleaseGoesOnFromEveryPhase(t *testing.T) {
	onOldAndConvertedRows(t, func(s site, viewer node) {
		rows := s.rowCounter()
		s.eventually("the messages are read", func() bool { return rows("belfry_inbox") == 0 })
		s.ok(viewer.Stop(s.Context()))
		s.advance(time.Minute)
		n, _ := s.crewNode()
		only := func(name string) int64 { return n.runs(name)[0].ID }
		wantEqual(s, "why the step's run ended", n.run(only("doomed")).ResultPhrase, job.Phrasef("cancelled by %s", "host"))
		n.redefine("tick", job.Failover())
		n.redefine("idle")
		n.redefine("ready")
		s.eventually("the dead node's attempts are lost", func() bool { return rows("belfry_runs WHERE phase = 5 AND node_id = 1") == 0 })
		s.advance(time.Hour)
		n.hasSteps(only("dropped"), "cancelled cancelled")
		n.hasRuns("posted", "2s succeeded")
		for _, name := range []string{"idle", "ready", "later", "retried", "split"} {
			n.reaches(only(name), job.Succeeded)
		}
		n.hasAttempts(only("retried"), "failed succeeded")
		n.hasSteps(only("midway"), "failed skipped succeeded succeeded succeeded succeeded")
		wantSame(s, "the first failure", n.reaches(only("midway"), job.Failed).Result, "step bad: out of paper")
		wantSame(s, "the result that was in the inbox", n.reaches(only("told"), job.Succeeded).Result, "got gate done")
		s.wantText("the error in place of the output", n.reaches(only("early"), job.Lost).Result, "step slow: ")
		n.hasRuns("nightly", "-597h succeeded", "-573h succeeded", "-549h succeeded")
		s.settles()
		s.columnsHaveOneMeaning()
	})
}

func TestRunsOfTheFirstReleaseCanRunAgain(t *testing.T) {
	onOldAndConvertedRows(t, func(s site, _ node) {
		s.advance(time.Minute)
		n, _ := s.crewNode()
		again := func(name string) job.RunInfo {
			return n.reaches(n.rerun(n.runs(name)[0].ID, job.RerunFailed), job.Succeeded)
		}
		var results []string
		for _, a := range again("twice").Attempts {
			results = append(results, a.Result)
		}
		wantEqual(s, "the attempts", results, []string{"out of paper", "out of paper", "twice done"})
		n.hasAttempts(again("torn").ID, "succeeded failed succeeded")

		before := n.run(n.runs("broken")[0].ID).Steps
		flow := again("broken")
		wantSame(s, "the workflow's result", flow.Result, "good done")
		wantEqual(s, "the step that was kept", flow.Steps[0], before[0])
		wantSame(s, "the run of the step that had failed", flow.Steps[1].RunID, before[1].RunID)
		n.hasAttempts(before[1].RunID, "failed succeeded")
		s.columnsHaveOneMeaning()
	})
}

func (s site) columnsHaveOneMeaning() {
	s.Helper()
	rows := s.rowCounter()
	for _, wrong := range []string{
		"partition_no <> job_id % 64 + 1",
		"state = 'succeeded' AND error <> ''",
		"state NOT IN ('succeeded', 'running') AND output <> ''",
		"parent_id <> 0 AND shards = 0 AND (step = '' OR params <> '' OR attempt_id <> 0 OR pending <> 0 OR outcome <> '')",
		"parent_id = 0 AND shards > 0 AND outcome <> ''",
	} {
		wantSame(s, "rows with "+wrong, rows("belfry_runs WHERE partition_no <> 0 AND "+wrong), 0)
	}
	wantSame(s, "attempts with a failure as their output", rows("belfry_attempts WHERE partition_no <> 0 AND outcome = 'failed' AND output <> ''"), 0)
}
