package module_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func (n node) create(executor string, d job.Definition) error {
	return second(n.CreateJob(n.Context(), executor, d))
}

func (n node) update(executor string, d job.Definition) error {
	return second(n.UpdateJob(n.Context(), executor, d, job.AnyVersion))
}

func TestAnOpenEditDoesNotHoldUpAnotherExecutor(t *testing.T) {
	onEachDB(t, func(s site) {
		if testdb.Open(s, s.url).Name() == "sqlite" {
			s.Skip("SQLite has one writer")
		}
		n := s.bareNode()
		n.apply(billingWith(plainJob("old")))
		// If these had to wait, the database would end the open edit, and its commit would fail.
		s.ok(module.CreateJobAndWait(s.Context(), n.Scheduler, "shop", plainJob("slow"), func() error {
			return errors.Join(
				n.create("billing", plainJob("new")),
				n.update("billing", plainJob("new", job.Every(time.Hour))),
				n.DeleteJob(s.Context(), ref("billing/old")),
			)
		}))
		wantSame(s, "the versions", [2]int64{n.job("slow").Version, n.job("billing/new").Version}, [2]int64{1, 2})
	})
}

func TestARefusedJobTakesNoID(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.bareNode()
		n.define("first")
		s.fails(n.create("shop", plainJob("first")), job.ErrTaken)
		s.fails(n.create("shop", plainJob("linked", job.Then("nobody"))), job.ErrInvalid)
		s.fails(n.create("shop", withCalendar("closed", "none")), job.ErrInvalid)
		n.define("second")
		wantSame(s, "the next id", n.job("second").ID, n.job("first").ID+1)
	})
}

func withCalendar(name, calendar string) job.Definition {
	d := plainJob(name, job.Every(time.Hour))
	d.Schedules[0].Calendar = calendar
	return d
}

// An editRace prepares two edits that exclude each other, on executors x and y, and returns one for each node.
type editRace func(a, b node, x, y string) [2]func() error

var editRaces = map[string]editRace{
	"a cycle across executors": func(a, b node, x, y string) [2]func() error {
		a.apply(job.Executor{Name: x, Jobs: workJobs("j")}, job.Executor{Name: y, Jobs: workJobs("j")})
		return [2]func() error{
			func() error { return a.update(x, workJob("j", job.Then(y+"/j"))) },
			func() error { return b.update(y, workJob("j", job.Then(x+"/j"))) },
		}
	},
	"a cycle that links within executors close": func(a, b node, x, y string) [2]func() error {
		a.apply(
			job.Executor{Name: x, Jobs: []job.Definition{workJob("in"), workJob("out", job.Then(y+"/in"))}},
			job.Executor{Name: y, Jobs: []job.Definition{workJob("in"), workJob("out", job.Then(x+"/in"))}},
		)
		return [2]func() error{
			func() error { return a.update(x, workJob("in", job.Then("out"))) },
			func() error { return b.update(y, workJob("in", job.Then("out"))) },
		}
	},
	"deleting a job that is being linked": func(a, b node, x, y string) [2]func() error {
		a.apply(job.Executor{Name: x}, job.Executor{Name: y, Jobs: workJobs("j")})
		return [2]func() error{
			func() error { return a.create(x, workJob("j", job.Then(y+"/j"))) },
			func() error { return b.DeleteJob(b.Context(), ref(y+"/j")) },
		}
	},
	"deleting a calendar that is being used": func(a, b node, x, _ string) [2]func() error {
		a.ok(second(a.Apply(a.Context(), job.Manifest{Calendars: []job.Calendar{{Name: x}}, Executors: []job.Executor{{Name: x}}})))
		return [2]func() error{
			func() error { return a.create(x, withCalendar("j", x)) },
			func() error { return b.DeleteCalendar(b.Context(), x) },
		}
	},
	"deleting an executor that is getting a job": func(a, b node, x, _ string) [2]func() error {
		a.apply(job.Executor{Name: x})
		return [2]func() error{
			func() error { return a.create(x, workJob("j")) },
			func() error { return b.DeleteExecutor(b.Context(), x) },
		}
	},
	"a file and a call that make one executor": func(a, b node, x, _ string) [2]func() error {
		return [2]func() error{
			func() error {
				return a.CreateExecutor(a.Context(), job.Executor{Name: x, Jobs: []job.Definition{plainJob("j")}})
			},
			func() error {
				other := plainJob("other")
				other.Handler = "j"
				return second(b.Apply(b.Context(), job.Manifest{Executors: []job.Executor{{Name: x, Jobs: []job.Definition{other}}}}))
			},
		}
	},
}

// raceEdits starts the second edit at various times during the first, which may take several transactions.
func (s site) raceEdits(a, b node) {
	round := 0
	for name, race := range editRaces {
		for lag := range 12 {
			round++
			edits := race(a, b, fmt.Sprint("x", round), fmt.Sprint("y", round))
			errs := allAtOnce(2, func(i int) error {
				time.Sleep(time.Duration(i*lag*lag) * 100 * time.Microsecond)
				return edits[i]()
			})
			refusal, isRefusal := errors.AsType[*job.Error](errors.Join(errs...))
			if (errs[0] == nil) == (errs[1] == nil) || !isRefusal || errors.Is(refusal, job.ErrUnavailable) {
				s.Fatalf("%s: want one of the edits refused, got %v", name, errs)
			}
		}
	}
}

func TestOfTwoEditsThatExcludeEachOtherOneIsRefused(t *testing.T) {
	onEachDB(t, func(s site) { s.raceEdits(s.bareNode(), s.bareNode()) })
}

func TestTheFirstSecretsOfTwoExecutorsRecordTheKeyOnce(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.node().start()
		n.apply(job.Executor{Name: "x0"}, job.Executor{Name: "x1"})
		s.ok(errors.Join(allAtOnce(2, func(i int) error {
			return n.UpdateExecutor(s.Context(), job.Executor{Name: fmt.Sprint("x", i), Token: billingToken})
		})...))
		n.apply(billingWith())
	})
}
