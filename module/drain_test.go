package module_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/executor"
	"github.com/belfryhq/belfry/module/job"
)

// givesUp lets a minute pass, and waits until a silent instance is no longer listed.
func (n node) givesUp(address string, id int64) {
	n.Helper()
	n.advance(time.Minute)
	n.eventually("the instance is given up", func() bool { return n.instanceID(address) != id })
}

// comesBackDrained waits for a new instance at an address, which must be drained.
func (n node) comesBackDrained(address string, formerID int64) (id int64) {
	n.Helper()
	n.eventually("the instance is back", func() bool {
		for _, i := range n.instancesOf("shop") {
			if i.Address == address && i.ID != formerID {
				id = i.ID
				wantSame(n.site, "whether it is draining", i.Draining, true)
			}
		}
		return id != 0
	})
	return id
}

// worksOnlyAfterUndo checks that a run of "sync" waits until the drain of an instance is ended.
func (n node) worksOnlyAfterUndo(instanceID int64) {
	n.Helper()
	run := n.trigger("sync")
	n.waitsBecause(run, "not draining")
	n.ok(n.DrainInstance(n.Context(), instanceID, false))
	n.reaches(run, job.Succeeded)
}

// callAsXXL sends "registry" or "registryRemove" for an address.
func (n node) callAsXXL(method, address string) {
	n.Helper()
	request, reply := httptest.NewRequest(http.MethodPost, "/api/"+method, strings.NewReader(xxlRegistration("shop", address))), httptest.NewRecorder()
	request.Header.Set("XXL-JOB-ACCESS-TOKEN", workToken)
	n.ServeHTTP(reply, request)
	n.wantText("the answer", reply.Body.String(), xxlAccepted)
}

func TestADrainOutlastsTheRestartOfAGoExecutor(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.bareNode()
		stop := n.goInstance("a", succeed)
		n.define("sync")
		first := n.instanceID("a")
		s.ok(n.DrainInstance(s.Context(), first, true))
		stop()

		x := n.billingGo(func(c *executor.Config) { c.Name, c.Token, c.Address = "shop", workToken, "a" })
		s.ok(x.Handle(workHandler, succeed, job.HandlerOnly()))
		stopAgain := x.launch()
		n.comesBackDrained("a", first)
		n.worksOnlyAfterUndo(first) // a script knows only the id that it drained

		s.ok(stopAgain())
		n.goInstance("a", succeed) // which runs a job there
	})
}

func TestADrainOutlastsAGoExecutorThatIsGivenUp(t *testing.T) {
	s := onSQLite(t)
	n := s.bareNode()
	var cutOff atomic.Bool
	way := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cutOff.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		n.ServeHTTP(w, r)
	}))
	t.Cleanup(way.Close)
	n.goInstance("a", succeed, func(c *executor.Config) { c.URLs = []string{way.URL} })
	n.define("sync")
	first := n.instanceID("a")
	s.ok(n.DrainInstance(s.Context(), first, true))

	cutOff.Store(true)
	way.CloseClientConnections()
	n.givesUp("a", first)
	cutOff.Store(false)
	n.worksOnlyAfterUndo(n.comesBackDrained("a", first))
}

func TestADrainOutlastsAHostThatIsGivenUp(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		// While the host's time stands still, its lease runs out for the other node.
		frozen := site{s.T, s.url, new(atomic.Int64)}
		frozen.workNode(succeed).unplugged()
		s.stopClock()
		n := s.node(func(c *module.Config) { c.Executor = "" }).unplugged().start()
		n.define("sync")
		first := n.instancesOf("shop")[0]
		s.ok(n.DrainInstance(s.Context(), first.ID, true))

		n.givesUp(first.Address, first.ID)
		frozen.millis.Store(s.millis.Load())
		n.comesBackDrained(first.Address, first.ID)
		n.worksOnlyAfterUndo(first.ID)
	})
}

func TestADrainOutlastsAnXXLInstanceThatIsGivenUp(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		n := s.bareNode().unplugged()
		address := n.server.URL
		n.callAsXXL("registry", address)
		first := n.instanceID(address)
		s.ok(n.DrainInstance(s.Context(), first, true))

		s.advance(time.Hour)
		time.Sleep(2 * time.Minute)
		wantEqual(s, "instances", len(n.instancesOf("shop")), 0)
		n.callAsXXL("registry", address)
		n.comesBackDrained(address, first)
	})
}

func TestADrainOutlastsTheRestartOfAnXXLInstance(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.bareNode()
		n.define("sync")
		address := n.xxlInstance(succeed).Address()
		n.callAsXXL("registry", address)
		id := n.instanceID(address)
		s.ok(n.DrainInstance(s.Context(), id, true))

		n.callAsXXL("registryRemove", address)
		n.callAsXXL("registry", address+"/") // another spelling of it
		id = n.comesBackDrained(address+"/", id)

		n.enterAddresses(n.xxlInstance(succeed).Address())
		n.enterAddresses(address)
		n.worksOnlyAfterUndo(n.comesBackDrained(address, id))
	})
}
