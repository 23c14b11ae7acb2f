package module_test

import (
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

func (s site) absentDrains(api job.API) []job.Drain {
	s.Helper()
	executors, err := api.ListExecutors(s.Context())
	s.ok(err)
	return executors[0].AbsentDrains
}

// drainAndLeave registers an XXL-JOB instance, drains it, and lets it say goodbye.
func (n node) drainAndLeave(address string) (id int64) {
	n.Helper()
	n.callAsXXL("registry", address)
	id = n.instanceID(address)
	n.ok(n.DrainInstance(n.Context(), id, true))
	n.callAsXXL("registryRemove", address)
	return id
}

func TestTheDrainOfAnAbsentInstanceIsListedAndCanBeEnded(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.bareNode(withRoles(grant("user:vic", "viewer", "")))
		api, address := s.adminClient(n.server.URL), n.xxlInstance(succeed).Address()+"/app"
		id := n.drainAndLeave(address)
		wantEqual(s, "the drains", s.absentDrains(api), []job.Drain{{InstanceID: id, Address: address, DrainedAt: s.now()}})

		s.fails(n.user("vic").DrainInstance(s.Context(), id, false), job.ErrDenied)
		s.ok(api.DrainInstance(s.Context(), id, false))
		wantSame(s, "the drains", len(s.absentDrains(api)), 0)
		n.callAsXXL("registry", address)
		wantSame(s, "whether it is draining", n.instancesOf("shop")[0].Draining, false)
	})
}

func TestADrainBelongsToItsExecutor(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode()
	address := n.xxlInstance(succeed).Address()
	id := n.drainAndLeave(address)
	n.apply(job.Executor{Name: "twin", Token: "other", Addresses: []string{address}})
	wantSame(s, "whether another executor's instance is draining", n.instancesOf("twin")[0].Draining, false)

	s.ok(n.DeleteExecutor(s.Context(), "shop"))
	s.fails(n.DrainInstance(s.Context(), id, false), job.ErrNotFound)
}

// storeAbsentDrains stores drains of "old-1" and so on, which would take long to make one by one.
func (s site) storeAbsentDrains(count int) {
	s.ok(testdb.Open(s, s.url).Exec("WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?) "+
		"INSERT INTO belfry_drains (executor_id, instance_id, drained_at, address) "+
		"SELECT id, 1000000 + n, ?, 'old-' || n FROM numbers, belfry_executors", count, s.now().UnixMilli()).Error)
}

func TestOnlyTheOldestDrainsOfAbsentInstancesAreForgotten(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode()
	base := n.xxlInstance(succeed).Address()
	live := base + "/live"
	n.callAsXXL("registry", live)
	s.ok(n.DrainInstance(s.Context(), n.instanceID(live), true))
	s.advance(time.Minute)
	s.storeAbsentDrains(999)
	for _, name := range []string{"/a", "/b", "/c"} {
		s.advance(time.Minute)
		n.drainAndLeave(base + name)
	}
	// The surplus goes with the next drain, so the last one is extra.
	drains := s.absentDrains(n)
	wantSame(s, "the drains", len(drains), 1001)
	wantEqual(s, "the newest and the oldest", []string{drains[0].Address, drains[1000].Address}, []string{base + "/c", "old-2"})
	first := n.instanceID(live)
	n.callAsXXL("registryRemove", live)
	n.callAsXXL("registry", live)
	n.comesBackDrained(live, first)
}

// storeDrainedAddress gives the first release's data a hand-entered instance of "shop" that is drained.
func (s site) storeDrainedAddress(address string) {
	s.ok(testdb.Open(s, s.url).Exec("UPDATE belfry_instances SET drained = TRUE, kind = 'xxl_job', identity = ?, address = ?, "+
		"position = 1, node_id = 0 WHERE id = 7", address, address+"/").Error)
}

func TestADrainFromTheFirstReleaseIsRemembered(t *testing.T) {
	onEachDB(t, func(s site) {
		stored := s.loadStored("testdata/stored/1")
		s.storeDrainedAddress(stored.target)
		s.setClock("2030-03-01T09:01:00Z")
		n, _ := s.crewNode(storedConfig)
		n.enterAddresses(stored.target + "/other")
		n.enterAddresses(stored.target)
		n.comesBackDrained(stored.target, 7)
	})
}
