package cluster

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/proc"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/client"
	"github.com/belfryhq/belfry/module/job"
)

// cluster is "belfry serve" processes on one database, and a client of them all.
type cluster struct {
	*client.Client
	adminToken, secretKey string
	// config is the configuration file of the nodes that start from now on.
	config string
	nodes  []*proc.Process
	urls   []string
}

var servingAt = regexp.MustCompile(`serving.*url="(http://[^"]+)"`)

// newCluster returns one without nodes.
func newCluster() *cluster {
	return &cluster{adminToken: rand.Text(), secretKey: rand.Text() + rand.Text(), config: "scripts: true\n"}
}

func startCluster(t *testing.T, database string, nodes int) *cluster {
	t.Helper()
	c := newCluster()
	c.addNodes(t, database, nodes)
	return c
}

// nodeCommand returns the command of a node, for a test to change and pass to launch.
func (c *cluster) nodeCommand(t *testing.T, database string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := program(t, "belfry", append([]string{"serve", "--listen", "127.0.0.1:0", "--config", "belfry.yaml"}, args...)...)
	check(t, os.WriteFile(filepath.Join(cmd.Dir, "belfry.yaml"), []byte(c.config), 0o600))
	cmd.Env = append(cmd.Env, "BELFRY_DB="+database, "BELFRY_ADMIN_TOKEN="+c.adminToken, "BELFRY_SECRET_KEY="+c.secretKey)
	return cmd
}

func (c *cluster) addNodes(t *testing.T, database string, n int) {
	t.Helper()
	commands := make([]*exec.Cmd, n)
	for i := range commands {
		commands[i] = c.nodeCommand(t, database)
	}
	c.launch(t, commands...)
}

// launches keeps many clusters from creating their tables on one server at once, which outlasts a node's wait for a migration.
var launches = make(chan struct{}, 4)

// launch starts the nodes together, so that they race to create the tables.
func (c *cluster) launch(t *testing.T, commands ...*exec.Cmd) {
	t.Helper()
	if len(c.nodes) == 0 {
		launches <- struct{}{}
		defer func() { <-launches }()
	}
	for _, cmd := range commands {
		c.nodes = append(c.nodes, start(t, "node "+strconv.Itoa(len(c.nodes)), cmd))
	}
	for _, node := range c.nodes[len(c.urls):] {
		c.urls = append(c.urls, awaitOutput(t, node, servingAt))
	}
	c.Client = c.client(t, c.urls...)
}

// onEach runs test in parallel on a new database of each of the kinds that BELFRY_TEST_DB allows.
// The long forms take turns, so that what they measure is their own.
func onEach(t *testing.T, kinds []testdb.Kind, test func(t *testing.T, database string)) {
	for _, kind := range testdb.Kinds(t) {
		if slices.Contains(kinds, kind) {
			t.Run(string(kind), func(t *testing.T) {
				parallelUnlessLong(t)
				test(t, testdb.URL(t, kind))
			})
		}
	}
}

// startPair is the cluster for tests that are not about the database or the nodes.
func startPair(t *testing.T) *cluster {
	t.Helper()
	return startCluster(t, testdb.URL(t, testdb.MariaDB), 2)
}

// awaitOutput returns what the pattern's first group matches.
func awaitOutput(t *testing.T, p *proc.Process, pattern *regexp.Regexp) string {
	t.Helper()
	check(t, p.WaitUntil(patience, func() error { return unless(pattern.MatchString(p.Output()), "no %s in its output", pattern) }))
	return pattern.FindStringSubmatch(p.Output())[1]
}

func (c *cluster) client(t *testing.T, urls ...string) *client.Client {
	t.Helper()
	api, err := client.New(client.Config{URLs: urls, Token: c.adminToken})
	check(t, err)
	t.Cleanup(api.Close)
	return api
}

// service is one executor of a cluster, with a token of its own.
type service struct {
	*cluster
	job.Executor
}

func (c *cluster) addService(t *testing.T, name string, jobs ...job.Definition) *service {
	t.Helper()
	s := &service{c, job.Executor{Name: name, Token: rand.Text()}}
	s.apply(t, jobs...)
	return s
}

// apply saves the executor, and adds or changes the given jobs.
func (s *service) apply(t *testing.T, jobs ...job.Definition) {
	t.Helper()
	executor := s.Executor
	executor.Jobs = jobs
	_, err := s.Apply(t.Context(), job.Manifest{Executors: []job.Executor{executor}})
	check(t, err)
}

func (s *service) ref(name string) job.Ref { return job.Ref{Executor: s.Name, Job: name} }

// instances returns the addresses of the executor's instances as a node sees them.
func (s *service) instances(ctx context.Context, api job.API) (addresses []string, err error) {
	executors, err := api.ListExecutors(ctx)
	for _, x := range executors {
		for _, instance := range x.Instances {
			if x.Executor.Name == s.Name {
				addresses = append(addresses, instance.Address)
			}
		}
	}
	return addresses, err
}

// awaitListing waits until every node lists the address, or until none does.
func (s *service) awaitListing(t *testing.T, address string, listed bool) {
	t.Helper()
	for _, url := range s.urls {
		api := s.client(t, url)
		eventually(t, func() error {
			addresses, err := s.instances(t.Context(), api)
			check(t, err)
			return unless(slices.Contains(addresses, address) == listed, "%s has instances %q; want %s listed: %t", s.Name, addresses, address, listed)
		})
	}
}

func (s *service) trigger(t *testing.T, name string) int64 {
	t.Helper()
	run, err := s.Trigger(t.Context(), job.Trigger{Job: s.ref(name)})
	check(t, err)
	return run.ID
}

func (s *service) triggerWith(t *testing.T, name, params string) int64 {
	t.Helper()
	run, err := s.Trigger(t.Context(), job.Trigger{Job: s.ref(name), Params: &params})
	check(t, err)
	return run.ID
}

func (c *cluster) run(t *testing.T, id int64) job.RunInfo {
	t.Helper()
	run, err := c.GetRun(t.Context(), id)
	check(t, err)
	return run
}

func (c *cluster) awaitRun(t *testing.T, id int64, what string, ok func(job.RunInfo) bool) (run job.RunInfo) {
	t.Helper()
	eventually(t, func() error {
		run = c.run(t, id)
		return unless(ok(run), "still waiting for %s in %+v", what, run)
	})
	return run
}

// awaitEnd waits for a run to end, which it must do in the given state.
func (c *cluster) awaitEnd(t *testing.T, id int64, want job.State) job.RunInfo {
	t.Helper()
	run := c.awaitRun(t, id, "the end", func(run job.RunInfo) bool { return run.State.Final() })
	if run.State != want {
		t.Fatalf("the run is %s, want %s: %+v", run.State, want, run)
	}
	return run
}

// runs returns all of the executor's runs, oldest first.
func (s *service) runs(t *testing.T) []job.RunInfo {
	t.Helper()
	return s.runsFrom(t, time.Time{})
}

func (s *service) runsFrom(t *testing.T, from time.Time) (all []job.RunInfo) {
	t.Helper()
	for page := (job.Page{Size: 1000}); ; {
		runs, next, err := s.ListRuns(t.Context(), job.RunQuery{Executor: s.Name, From: from, Page: page})
		check(t, err)
		if all, page.Token = append(all, runs...), next; next == "" {
			slices.Reverse(all)
			return all
		}
	}
}

func (s *service) jobs(t *testing.T) []job.Info {
	t.Helper()
	jobs, _, err := s.ListJobs(t.Context(), job.Query{Executor: s.Name, Page: job.Page{Size: 1000}})
	check(t, err)
	return jobs
}

// awaitIdle waits until no job of the executor has a run that is unfinished.
func (s *service) awaitIdle(t *testing.T) {
	t.Helper()
	eventually(t, func() error {
		for _, j := range s.jobs(t) {
			if j.Running+j.Waiting > 0 {
				return unless(false, "job %s has %d runs running and %d waiting", j.Definition.Name, j.Running, j.Waiting)
			}
		}
		return nil
	})
}

// windDown pauses the executor's jobs and waits for their runs.
func (s *service) windDown(t *testing.T) {
	t.Helper()
	for _, j := range s.jobs(t) {
		check(t, s.PauseJob(t.Context(), s.ref(j.Definition.Name)))
	}
	s.awaitIdle(t)
}

// awaitNodes waits until that many nodes are listed.
func (c *cluster) awaitNodes(t *testing.T, n int) {
	t.Helper()
	eventually(t, func() error {
		nodes, err := c.ListNodes(t.Context())
		check(t, err)
		return unless(len(nodes) == n, "the nodes are %+v, want %d", nodes, n)
	})
}

// awaitLog follows a run's log until it holds text, and returns it so far.
func (c *cluster) awaitLog(t *testing.T, id int64, text string) (log string) {
	t.Helper()
	query := job.LogQuery{RunID: id}
	eventually(t, func() error {
		page, err := c.ReadLog(t.Context(), query)
		check(t, err)
		for _, part := range page.Parts {
			log += part.Text
		}
		query.Token = page.Token
		missing := unless(strings.Contains(log, text), "no %q in the log of run %d:\n%s", text, id, log)
		if page.Complete {
			check(t, missing)
		}
		return missing
	})
	return log
}

// wantAttempts checks the states of a shard's attempts, and returns them.
func wantAttempts(t *testing.T, run job.RunInfo, shard int, want ...job.State) (attempts []job.AttemptInfo) {
	t.Helper()
	var states []job.State
	for _, a := range run.Attempts {
		if a.Shard == shard {
			attempts, states = append(attempts, a), append(states, a.State)
		}
	}
	if !slices.Equal(states, want) {
		t.Fatalf("the attempts of shard %d are %v, want %v: %+v", shard, states, want, run)
	}
	return attempts
}
