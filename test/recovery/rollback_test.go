package recovery_test

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

func loopback() []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} }

// rollback has the database forget all that it commits between mark and undo.
type rollback struct{ mark, undo func() }

// onEachRollback promotes a stalled replica on PostgreSQL, and elsewhere loads an earlier dump under the nodes.
func onEachRollback(t *testing.T, run func(*site, rollback)) {
	onEach(t, []testdb.Kind{testdb.Postgres, testdb.MariaDB, testdb.MySQL}, func(t *testing.T, kind testdb.Kind) {
		if kind == testdb.Postgres {
			s, server := onOwnServer(t, kind)
			replica := server.NewReplica(t)
			run(s, rollback{replica.Stall, replica.Promote})
			return
		}
		need.Program(t, "mysqldump", "apt-get install mariadb-client")
		s := newSite(t, testdb.URL(t, kind))
		var dump []byte
		run(s, rollback{
			mark: func() { dump = s.mysql(nil, "mysqldump", "--single-transaction", "--no-tablespaces", "--hex-blob") },
			undo: func() { s.mysql(dump, "mysql") },
		})
	})
}

func (s *site) mysql(input []byte, program string, args ...string) []byte {
	s.Helper()
	u, err := url.Parse(s.database)
	s.ok(err)
	password, _ := u.User.Password()
	connection := []string{"--no-defaults", "--protocol=tcp", "--host=" + u.Hostname(), "--port=" + u.Port(), "--user=" + u.User.Username(), "--password=" + password}
	return s.pipe(input, program, slices.Concat(connection, args, []string{u.Path[1:]})...)
}

func (s *site) pipe(input []byte, program string, args ...string) []byte {
	s.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return output
}

// startExecutor runs an instance of the executor "remote" with one job.
func (n *node) startExecutor(name string, handler job.Handler, options ...job.Option) {
	n.s.Helper()
	x, err := executor.New(executor.Config{URLs: []string{n.url}, Name: "remote", Token: secret + "!", Logger: n.s.log, DrainTimeout: time.Millisecond})
	n.s.ok(err)
	n.s.ok(x.Handle(name, handler, options...))
	stopped := make(chan error, 1)
	go func() { stopped <- x.Run(n.s.Context()) }()
	n.s.Cleanup(func() { <-stopped })
	n.s.await("the executor's job", func() bool {
		_, err := n.GetJob(n.s.Context(), job.Ref{Executor: "remote", Job: name})
		return err == nil
	})
}

func (n *node) applyRemote(jobs ...job.Definition) {
	n.s.Helper()
	_, err := n.Apply(n.s.Context(), job.Manifest{Executors: []job.Executor{{Name: "remote", Token: secret + "!", Jobs: jobs}}})
	n.s.ok(err)
}

// httpJob returns a job whose requests go to a handler.
func (s *site) httpJob(name string, handler job.Handler) job.Definition {
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		id, _ := strconv.ParseInt(r.Header.Get("Belfry-Run-Id"), 10, 64)
		_ = handler(s.Context(), &job.Run{ID: id, Job: job.Ref{Job: name}})
	}))
	s.Cleanup(target.Close)
	return job.Definition{Name: name, Timeout: job.Duration(time.Hour), HTTP: &job.HTTPRequest{URL: target.URL}}
}

func TestARunWhoseEndTheDatabaseHasLostEndsAndItsJobGoesOn(t *testing.T) {
	onEachRollback(t, func(s *site, db rollback) {
		released := make(chan struct{})
		n := s.startNode(func(sched *module.Scheduler) { s.ok(sched.Handle("local", s.until(released), job.Failover())) })
		n.applyRemote(s.httpJob("http", s.until(released)))
		n.startExecutor("go", s.until(released))
		jobs := map[string]string{"local": "app", "go": "remote", "http": "remote"}
		var ids []int64
		for name, executor := range jobs {
			ids = append(ids, n.trigger(executor, name))
			n.awaitState(ids[len(ids)-1], job.Running)
		}

		db.mark()
		close(released)
		for _, id := range ids {
			n.awaitState(id, job.Succeeded)
		}
		db.undo()

		for _, id := range ids {
			n.awaitState(id, job.Lost)
		}
		for name, executor := range jobs {
			n.awaitState(n.trigger(executor, name), job.Succeeded)
		}
		s.wantNothingTwice()
	})
}

func TestNodesThatOutliveARollbackAlertAndRepeatNothing(t *testing.T) {
	onEachRollback(t, func(s *site, db rollback) {
		first, second := s.startNode(), s.startNode()
		released := make(chan struct{})
		first.applyRemote(s.httpJob("queue", s.until(released)), job.Definition{Name: "unserved", Handler: "unserved"})
		running := first.trigger("remote", "queue")
		first.awaitState(running, job.Running)
		queued, neverStarted := second.trigger("remote", "queue"), first.trigger("remote", "unserved")
		s.awaitMore("tick", 2)

		db.mark()
		close(released)
		first.awaitState(queued, job.Succeeded)
		// This node, its instance and its ids are unknown to the database afterwards.
		third := s.startNode()
		third.awaitState(third.trigger("remote", "queue"), job.Succeeded)
		s.awaitMore("tick", 5)
		db.undo()

		s.awaitAlert("rolled back")
		run := first.awaitState(queued, job.Lost)
		if !strings.Contains(run.Result, "rolled back") {
			s.Errorf("the run that had started is lost because %q", run.Result)
		}
		s.awaitMore("tick", 3)
		recorded := slices.ContainsFunc(first.runs("tick"), func(r job.RunInfo) bool {
			return r.State == job.Skipped && strings.Contains(r.Reason, "rolled back")
		})
		if !recorded {
			s.Error("the due times that had fired have no record")
		}
		fourth := s.startNode()
		for _, n := range []*node{first, second, third, fourth} {
			n.awaitState(n.trigger("remote", "queue"), job.Succeeded)
		}
		s.await("four nodes with four instances", func() bool { return first.counts() == [2]int{4, 4} })
		first.startExecutor("unserved", s.note, job.HandlerOnly())
		first.awaitState(neverStarted, job.Succeeded)
		s.wantNothingTwice()
	})
}

// counts returns the numbers of nodes and of their own instances.
func (n *node) counts() [2]int {
	nodes, err := n.ListNodes(n.s.Context())
	n.s.ok(err)
	executors, err := n.ListExecutors(n.s.Context())
	n.s.ok(err)
	return [2]int{len(nodes), len(executors[0].Instances)}
}

func TestAnExecutorThatOutlivesEveryNodeEndsTheRunThatItNoLongerHas(t *testing.T) {
	onEachRollback(t, func(s *site, db rollback) {
		var current atomic.Pointer[node]
		current.Store(s.startNode())
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }))
		s.Cleanup(front.Close)
		old, released := current.Load(), make(chan struct{})
		old.url = front.URL
		old.applyRemote()
		old.startExecutor("go", s.until(released))
		id := old.trigger("remote", "go")
		old.awaitState(id, job.Running)

		db.mark()
		close(released)
		old.awaitState(id, job.Succeeded)
		old.stop()
		db.undo()
		n := s.startNode()
		current.Store(n)

		n.awaitState(id, job.Lost)
		n.awaitState(n.trigger("remote", "go"), job.Succeeded)
	})
}

func TestARestartOfTheDatabaseIsNoRollback(t *testing.T) {
	onEach(t, []testdb.Kind{testdb.Postgres, testdb.MariaDB}, func(t *testing.T, kind testdb.Kind) {
		s, server := onOwnServer(t, kind)
		n := s.startNode()
		s.startNode()
		s.awaitMore("tick", 3)
		s.ok(server.Restart())
		s.awaitMore("tick", 12)
		if s.alerted("rolled back") || slices.ContainsFunc(n.runs("tick"), func(r job.RunInfo) bool { return r.State == job.Skipped }) {
			s.Errorf("the nodes took it for one: %+v", n.runs("tick"))
		}
	})
}

func TestABackfillDoesNotRepeatWhatARollbackHasLost(t *testing.T) {
	onEachRollback(t, func(s *site, db rollback) {
		released := make(chan struct{})
		n := s.startNode(func(sched *module.Scheduler) { s.ok(sched.Handle("daily", s.until(released), job.Cron("@daily"))) })
		backfill, err := n.StartBackfill(s.Context(), job.Backfill{Job: job.Ref{Executor: "app", Job: "daily"}, From: "2025-01-01", To: "2025-01-04"})
		s.ok(err)
		awaitBackfill := func(want job.State) {
			s.await("the backfill to be "+string(want), func() bool {
				now, _ := n.GetBackfill(s.Context(), backfill.ID)
				return now.State == want
			})
		}
		s.await("the first run", func() bool { return len(s.startsOf("daily")) > 0 })

		db.mark()
		close(released)
		awaitBackfill(job.Succeeded)
		db.undo()

		awaitBackfill(job.Cancelled)
		s.awaitMore("tick", 3)
		if starts := s.startsOf("daily"); len(starts) != 3 {
			s.Errorf("want a run for each of three days, got %+v", starts)
		}
	})
}

func TestACancelledRunWhoseStopTheDatabaseHasLostFreesItsPlace(t *testing.T) {
	onEachRollback(t, func(s *site, db rollback) {
		released := make(chan struct{})
		n := s.startNode(func(sched *module.Scheduler) {
			s.ok(sched.Handle("stubborn", func(_ context.Context, run *job.Run) error { return s.until(released)(s.Context(), run) }))
		})
		id := n.trigger("app", "stubborn")
		s.await("its start", func() bool { return len(s.startsOf("stubborn")) > 0 })
		_, err := n.CancelRun(s.Context(), id)
		s.ok(err)

		db.mark()
		close(released)
		n.awaitState(n.trigger("app", "stubborn"), job.Succeeded)
		db.undo()

		s.awaitAlert("rolled back")
		n.awaitState(n.trigger("app", "stubborn"), job.Succeeded)
	})
}

// A replica that is only a moment behind loses too little to show in anything that is written now and then.
func TestTheLossOfASingleCommitIsSeen(t *testing.T) {
	onEach(t, []testdb.Kind{testdb.Postgres}, loseSingleCommits)
}

func loseSingleCommits(t *testing.T, kind testdb.Kind) {
	for name, commit := range map[string]func(*node){
		"a trigger": func(n *node) {
			_, err := n.Trigger(n.s.Context(), job.Trigger{Job: job.Ref{Executor: "app", Job: "manual"}, Delay: time.Hour})
			n.s.ok(err)
		},
		"a token": func(n *node) {
			_, _, err := n.CreateToken(n.s.Context(), job.TokenRequest{Name: "ci", Role: "viewer"})
			n.s.ok(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, server := onOwnServer(t, kind)
			replica := server.NewReplica(t)
			n := s.startNode(func(sched *module.Scheduler) { s.ok(sched.Handle("manual", s.note)) })
			n.awaitState(n.trigger("app", "manual"), job.Succeeded)
			s.ok(n.PauseJob(s.Context(), job.Ref{Executor: "app", Job: "tick"}))
			time.Sleep(time.Second) // until the node is idle

			replica.Stall()
			commit(n)
			replica.Promote()
			s.awaitAlert("rolled back")
		})
	}
}
