package module_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// storedJob changes a job's rows behind the scheduler's back.
type storedJob struct {
	site
	id int64
}

func (n node) stored(name string) storedJob { return storedJob{n.site, n.job(name).ID} }

func (j storedJob) exec(query string, args ...any) {
	j.Helper()
	j.ok(testdb.Open(j, j.url).Exec(query, args...).Error)
}

func (j storedJob) setCursors(text string) {
	j.exec("UPDATE belfry_states SET cursors = ? WHERE job_id = ?", text, j.id)
}

// rewrite edits the definition as a later version might, and returns a way to undo that.
func (j storedJob) rewrite(old, changed string) (undo func()) {
	var spec string
	j.ok(testdb.Open(j, j.url).Raw("SELECT spec FROM belfry_jobs WHERE id = ?", j.id).Scan(&spec).Error)
	save := func(spec string) {
		j.exec("UPDATE belfry_jobs SET spec = ? WHERE id = ?", spec, j.id)
		j.exec("UPDATE belfry_states SET definition_version = definition_version + 1 WHERE job_id = ?", j.id)
	}
	save(strings.Replace(spec, old, changed, 1))
	return func() { save(spec) }
}

// refuseRuns has the database refuse new runs of the job, and returns a way to end that.
func (j storedJob) refuseRuns() (undo func()) {
	if strings.HasPrefix(j.url, "sqlite:") {
		j.exec(fmt.Sprintf("CREATE TRIGGER no_runs BEFORE INSERT ON belfry_runs WHEN NEW.job_id = %d BEGIN SELECT RAISE(ABORT, 'no_runs'); END", j.id))
		return func() { j.exec("DROP TRIGGER no_runs") }
	}
	j.exec(fmt.Sprintf("ALTER TABLE belfry_runs ADD CONSTRAINT no_runs CHECK (job_id <> %d)", j.id))
	return func() { j.exec("ALTER TABLE belfry_runs DROP CONSTRAINT no_runs") }
}

// refuseChanges has the database refuse to change the job's rows in a table, and returns a way to end that.
func (j storedJob) refuseChanges(table string) (undo func()) {
	switch {
	case strings.HasPrefix(j.url, "sqlite:"):
		j.exec(fmt.Sprintf("CREATE TRIGGER no_change BEFORE UPDATE ON %s WHEN OLD.job_id = %d BEGIN SELECT RAISE(ABORT, 'no_change'); END", table, j.id))
	case strings.HasPrefix(j.url, "postgres"):
		j.exec("CREATE FUNCTION no_change() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no_change''; END'")
		j.exec(fmt.Sprintf("CREATE TRIGGER no_change BEFORE UPDATE ON %s FOR EACH ROW WHEN (OLD.job_id = %d) EXECUTE FUNCTION no_change()", table, j.id))
		return func() { j.exec("DROP FUNCTION no_change CASCADE") }
	default:
		j.exec(fmt.Sprintf("CREATE TRIGGER no_change BEFORE UPDATE ON %s FOR EACH ROW "+
			"IF OLD.job_id = %d THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no_change'; END IF", table, j.id))
	}
	return func() { j.exec("DROP TRIGGER no_change") }
}

// reportsJob waits until the overview names a job among the problems, and returns the cause.
func (n node) reportsJob(name string) (cause string) {
	n.Helper()
	n.eventually("the overview reports "+name, func() bool {
		n.advance(100 * time.Millisecond)
		overview, err := n.GetOverview(n.Context(), job.OverviewQuery{})
		n.ok(err)
		i := slices.IndexFunc(overview.Problems, func(p job.Problem) bool { return p.Job == name })
		if i >= 0 {
			cause = overview.Problems[i].Cause
		}
		return i >= 0
	})
	return cause
}

func TestLargeRunsFitASmallPacketLimit(t *testing.T) {
	t.Parallel()
	for _, kind := range testdb.Kinds(t) {
		if kind != testdb.MariaDB && kind != testdb.MySQL {
			continue
		}
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			server := testdb.Own(t, kind, testdb.Options{Args: []string{"--max_allowed_packet=1M"}})
			url, err := server.NewDatabase()
			s := site{t, url, new(atomic.Int64)}
			s.ok(err)
			n, _ := s.crewNode(mayHaveScripts)
			params := "[" + strings.Repeat(`"",`, 20_000) + "0]"
			var jobs []job.Definition
			for i := range 30 {
				jobs = append(jobs, workJob(fmt.Sprint(i), job.Every(time.Second), job.Params(params)))
			}
			n.save("", jobs...)
			n.passTo(time.Second)
			for _, d := range jobs {
				n.hasRuns(d.Name, "1s succeeded")
			}
			script := job.Definition{Name: "big", Script: &job.Script{Language: job.Shell, Source: strings.Repeat("#", job.MaxScriptBytes)}}
			s.fails(n.trySave(script), job.ErrRefused, "max_allowed_packet")

			s.ok(testdb.Open(s, url).Exec("SET GLOBAL max_allowed_packet = 65536").Error)
			s.wantText("the refusal of a smaller limit", fmt.Sprint(s.node().Start(s.Context())), "max_allowed_packet")
		})
	}
}

func TestAJobWithDamagedStateIsSetAside(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		n := s.workNode(succeed).unplugged()
		for _, name := range []string{"blank", "garbled", "sound"} {
			n.define(name, job.Every(time.Hour))
		}
		n.stored("blank").setCursors("")
		n.stored("garbled").setCursors("soon")
		n.passTo(time.Hour)
		n.hasRuns("sound", "1h succeeded")
		s.wantText("the cause", n.reportsJob("garbled"), "damaged", "pause and resume")
		n.reportsJob("blank")
		s.fails(second(n.Trigger(s.Context(), job.Trigger{Job: ref("blank")})), job.ErrUnavailable, "damaged")

		s.ok(n.PauseJob(s.Context(), ref("blank")))
		s.ok(n.ResumeJob(s.Context(), ref("blank")))
		n.redefine("garbled", job.Every(time.Hour), job.Describe("saved again"))
		for _, name := range []string{"blank", "garbled"} {
			n.reaches(n.trigger(name), job.Succeeded)
			wantSame(s, name+" has a next due time", n.job(name).NextAt.After(s.now()), true)
		}
	})
}

func TestAJobThatTheDatabaseRefusesIsSetAside(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		n := s.workNode(succeed).unplugged()
		names := strings.Fields("a b refused c d")
		for _, name := range names {
			n.define(name, job.Every(time.Hour), job.OverlapAllow)
		}
		n.define("triggered")
		undo := n.stored("refused").refuseRuns()
		answers, err := n.TriggerMany(s.Context(), []job.Trigger{{Job: ref("refused")}, {Job: ref("triggered")}})
		s.ok(err)
		s.fails(answers[0].Err, job.ErrUnavailable, "set aside")
		n.reaches(answers[1].Run.ID, job.Succeeded)
		n.passTo(time.Hour)
		for _, name := range slices.Delete(names, 2, 3) {
			n.hasRuns(name, "1h succeeded")
		}
		s.wantText("the cause", n.reportsJob("refused"), "no_runs")

		undo()
		s.advance(time.Minute)
		n.hasRuns("refused", "1h succeeded")
	})
}

func TestAJobWhoseStateCannotBeChangedStopsNoOther(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		n := s.workNode(succeed).unplugged()
		names := strings.Fields("stuck a b c")
		for _, name := range names {
			n.define(name, job.Every(time.Hour))
		}
		undo := n.stored("stuck").refuseChanges("belfry_states")
		s.advance(time.Hour)
		for _, name := range names[1:] {
			n.hasRuns(name, "1h succeeded")
		}
		s.wantText("the cause", n.reportsJob("stuck"), "no_change")

		undo()
		n.hasRuns("stuck", "1h succeeded")
	})
}

func TestAResultThatTheDatabaseRefusesHoldsUpNoOther(t *testing.T) {
	nodes := map[string]func(site, job.Handler) node{
		"in process": func(s site, handler job.Handler) node { return s.workNode(handler) },
		"Go executor": func(s site, handler job.Handler) node {
			n := s.bareNode()
			n.goInstance("a", handler)
			return n
		},
	}
	t.Parallel()
	for kind, newNode := range nodes {
		t.Run(kind, func(t *testing.T) {
			onEachDB(t, func(s site) {
				p := s.puppet()
				n := newNode(s, p.handle)
				n.define("child")
				n.define("refused", job.Then("child"))
				n.define("other")
				refused := p.nextOf(n.trigger("refused"))
				undo := n.stored("refused").refuseChanges("belfry_runs")
				refused.end(nil)
				for range 3 {
					other := p.nextOf(n.trigger("other"))
					other.end(nil)
					n.reaches(other.ID, job.Succeeded)
				}
				n.hasAttempts(refused.ID, "running")

				undo()
				n.hasAttempts(refused.ID, "succeeded")
				s.advance(5 * time.Second)
				p.next().end(nil)
				n.hasRuns("child", "0s succeeded")
			})
		})
	}
}

func TestAnHTTPResultThatTheDatabaseRefusesHoldsUpNoOther(t *testing.T) {
	s := onSQLite(t)
	arrived, release := make(chan struct{}), make(chan struct{})
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refused" {
			close(arrived)
			<-release
		}
	}))
	defer target.Close()
	n := s.bareNode(mayCallLoopback)
	for _, name := range []string{"refused", "other"} {
		n.save("", job.Definition{Name: name, Overlap: job.OverlapAllow, HTTP: &job.HTTPRequest{URL: target.URL + "/" + name}})
	}
	refused := n.trigger("refused")
	nextOf(s, "the request", arrived)
	undo := n.stored("refused").refuseChanges("belfry_runs")
	close(release)
	for range 3 { // more results than one batch holds
		answers, err := n.TriggerMany(s.Context(), slices.Repeat([]job.Trigger{{Job: ref("other")}}, 500))
		s.ok(err)
		n.reaches(answers[len(answers)-1].Run.ID, job.Succeeded)
	}
	undo()
	n.hasAttempts(refused, "succeeded")
}

func TestANodeLeavesWhatFollowsAResultToOneThatCanReadTheJob(t *testing.T) {
	later := map[string][2]string{
		"an unknown field": {`{`, `{"quotas":["mail"],`},
		"an unknown value": {`"allow"`, `"merge"`},
		"damage":           {`{`, `[`},
	}
	t.Parallel()
	for what, change := range later {
		t.Run(what, func(t *testing.T) {
			onEachDB(t, func(s site) {
				p := s.puppet()
				n := s.workNode(p.handle)
				n.define("child")
				n.define("parent", job.OverlapAllow, job.Then("child"), job.Retries(1, 0))
				good, bad, hopeless := p.nextOf(n.trigger("parent")), p.nextOf(n.trigger("parent")), p.nextOf(n.trigger("parent"))
				undo := n.stored("parent").rewrite(change[0], change[1])
				good.end(nil)
				bad.end(errOutOfPaper)
				hopeless.end(job.NoRetry(errOutOfPaper))
				n.hasAttempts(good.ID, "succeeded")
				n.hasAttempts(bad.ID, "failed")
				n.hasAttempts(hopeless.ID, "failed")
				s.fails(second(n.Trigger(s.Context(), job.Trigger{Job: ref("parent")})), job.ErrUnavailable, "cannot read")
				jobs, _, err := n.ListJobs(s.Context(), job.Query{})
				s.ok(err)
				wantSame(s, "the jobs listed", len(jobs), 2)

				undo()
				s.advance(5 * time.Second)
				p.next().end(nil)
				p.next().end(nil)
				n.hasAttempts(bad.ID, "failed succeeded")
				p.next().end(nil)
				n.hasRuns("child", "0s succeeded", "0s succeeded")
				n.hasAttempts(hopeless.ID, "failed")
				s.countersMatch(s.rowCounter())
			})
		})
	}
}

func TestAnUnreadableJobIsReportedAndCanBeDeleted(t *testing.T) {
	s := onSQLite(t)
	s.quickly(func(s site) {
		p := s.puppet()
		n := s.workNode(p.handle).unplugged()
		n.define("newer", job.Every(time.Hour))
		call := p.nextOf(n.trigger("newer"))
		n.stored("newer").rewrite(`{`, `{"quotas":["mail"],`)
		call.end(nil)
		n.passTo(time.Hour)
		s.wantText("the cause", n.reportsJob("newer"), "quotas")
		n.hasRuns("newer", "0s succeeded")
		read := n.job("newer")
		s.fails(second(n.UpdateJob(s.Context(), "shop", read.Definition, read.Version)), job.ErrUnavailable, "quotas")
		s.ok(n.DeleteJob(s.Context(), ref("newer")))
		s.advance(time.Minute)
		s.countersMatch(s.rowCounter())
	})
}

func TestANodeThatCannotReadAJobMakesNoRunOfItsBackfill(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode()
	n.define("daily", job.Cron("0 0 3 * * ?"))
	n.backfill(job.Backfill{Job: ref("daily"), From: "2030-02-01", To: "2030-02-03"})
	n.stored("daily").rewrite(`{`, `{"quotas":["mail"],`)
	s.fails(second(n.CancelRuns(s.Context(), job.CancelQuery{Job: ref("daily")})), job.ErrUnavailable, "cannot read")
	wantSame(s, "the backfill's runs", len(n.runs("daily")), 1)
}
