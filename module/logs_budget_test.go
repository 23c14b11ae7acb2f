package module_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

const removedLog = "removed to keep within the log budget"

// logAsTold logs as many bytes as its parameters say, and fails if they go on with "fail".
func logAsTold(_ context.Context, run *job.Run) error {
	var size int
	_, err := fmt.Sscan(run.Params, &size)
	run.Log.Info(strings.Repeat("x", size))
	if strings.HasSuffix(run.Params, "fail") {
		return errOutOfPaper
	}
	return err
}

func withLogBudget(bytes int64) func(*module.Config) {
	return func(c *module.Config) { c.LogBudget = bytes }
}

// logsKept waits until at most so many of the runs have their logs, and shows which do.
func (n node) logsKept(most int, runs []job.RunInfo) (marks string) {
	n.Helper()
	n.eventually("the logs fit the budget", func() bool {
		marks = ""
		for _, run := range runs {
			marks += map[bool]string{true: "+", false: "-"}[strings.Contains(n.logSoFar(run.ID), "xxx")]
		}
		return strings.Count(marks, "+") <= most
	})
	return marks
}

// runEach runs a job once with each of the parameters, a moment apart.
func (n node) runEach(name string, params ...string) (runs []job.RunInfo) {
	n.Helper()
	for _, p := range params {
		n.advance(time.Millisecond)
		runs = append(runs, n.runWith(name, p))
	}
	return runs
}

func TestTheLogBudgetTakesFromTheLargestUser(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		n := s.workNode(logAsTold, withLogBudget(38_000)).unplugged()
		n.define("modest")
		n.define("chatty")
		modest := n.runEach("modest", "1000", "1000 fail", "1000")
		chatty := n.runEach("chatty", "10000 fail", "10000 fail", "10000 fail", "10000 fail", "10000 fail")
		wantEqual(s, "the chatty job's logs", n.logsKept(3, chatty), "--+++")
		wantEqual(s, "the other's logs", n.logsKept(3, modest), "+++")
		wantEqual(s, "a log that is gone", n.logSoFar(chatty[0].ID), "[this log was "+removedLog+"]\n")
	})
}

func TestALowerLogBudgetLevelsTheLargestUsers(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		n := s.workNode(logAsTold).unplugged()
		var runs []job.RunInfo
		for i, count := range []int{1, 4, 6} {
			n.define(fmt.Sprint("job-", i))
			runs = append(runs, n.runEach(fmt.Sprint("job-", i), strings.Fields(strings.Repeat("10000 ", count))...)...)
		}
		s.ok(n.Stop(s.Context()))
		wantEqual(s, "logs kept", s.workNode(logAsTold, withLogBudget(55_000)).unplugged().logsKept(5, runs), "+"+"--++"+"----++")
	})
}

func TestPurgedLogsNoLongerCountAgainstTheirJob(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		n := s.workNode(logAsTold, withLogBudget(45_000)).unplugged()
		n.define("gone")
		n.define("stays")
		n.logsKept(4, n.runEach("gone", "10000", "10000", "10000", "10000", "10000"))
		s.ok(n.DeleteJob(s.Context(), ref("gone")))
		s.ok(n.Stop(s.Context())) // on a busy machine only a node's first purge comes soon
		n = s.workNode(logAsTold, withLogBudget(45_000)).unplugged()
		rows := s.rowCounter()
		s.eventually("its history is purged", func() bool { s.advance(time.Second); return rows("belfry_runs") == 0 })
		wantEqual(s, "logs kept", n.logsKept(4, n.runEach("stays", "10000", "10000", "10000", "10000", "10000")), "-++++")
	})
}

func TestAReaderIsToldOfThePartOfALogThatIsGone(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		release := make(chan struct{})
		n := s.workNode(func(_ context.Context, run *job.Run) error {
			run.Log.Info(strings.Repeat("x", 10_000))
			<-release
			run.Log.Info("the end")
			return nil
		}, withLogBudget(5000)).unplugged()
		n.define("print")
		id := n.trigger("print")
		n.awaitLogged(id, removedLog)
		close(release)
		n.reaches(id, job.Succeeded)
		s.wantText("the log", n.logSoFar(id), "[part of this log was "+removedLog+"]\n", "the end")
	})
}

func TestTheConsoleSaysThatALogIsGone(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		n := s.workNode(logAsTold, withLogBudget(5000), withRoles(grant("user:root", rbac.Viewer, ""))).unplugged()
		n.define("print")
		runs := n.runEach("print", "10000")
		n.logsKept(0, runs)
		for _, page := range []string{"log", "download"} {
			reply := n.browse(fmt.Sprint("/runs/", runs[0].ID, "/", page), nil, "X-User", "root")
			wantSame(s, "the status", reply.status, http.StatusOK)
			s.wantText("the "+page, reply.text, removedLog)
		}
	})
}

func TestAReaderIsToldOfALogThatWentWithItsXXLInstance(t *testing.T) {
	s := onSQLite(t)
	n := s.node(withLogBudget(1)).start()
	n.apply(billingWith(plainJob("close")))
	x := n.billingXXL(nil)
	run := n.reaches(n.trigger("billing/close"), job.Succeeded)
	x.Stop()
	// The log was either stored and evicted, or never pulled.
	s.eventually("the log says that it is gone", func() bool { return strings.HasPrefix(n.logSoFar(run.ID), "[") })
}
