package console_test

import (
	"fmt"
	"net/http"
	"path"
	"strconv"
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func (s site) storeParams(params string) {
	must(s.UpdateJob(s.Context(), "shop", working("plain", "", job.Params(params), job.Cron("0 0 3 29 2 ?").With("the schedule's")), job.AnyVersion))
}

func (p person) openRunDialog() {
	p.Helper()
	p.Click("Run now")
	p.Until("document.querySelector('#run[open]')")
}

// run sends the open dialog, and returns the run that it makes.
func (p person) run(s site) job.RunInfo {
	p.Helper()
	p.Click("Run")
	p.Until(`/\/runs\/\d+$/.test(location.pathname)`)
	return must(s.GetRun(s.Context(), must(strconv.ParseInt(path.Base(p.Location()), 10, 64))))
}

func TestRunNowSendsWhatItShows(t *testing.T) {
	s := newPlainSite(t)
	p := s.signedIn("robin", rbac.Operator)
	s.storeParams("old")
	p.goTo("/job/yaml?name=shop/plain")
	s.storeParams("\nnew\n")
	p.openRunDialog()
	wantEqual(t, "what a page that has gone stale shows", p.valueOf("params"), "\nnew\n")
	wantEqual(t, "what it sends", p.run(s).Params, "\nnew\n")

	for _, typed := range []string{"\n\ntwo\nlines ", "", "${belfry.run_id}"} {
		p.goTo("/job?name=shop/plain")
		p.openRunDialog()
		p.Fill("params", typed)
		wantEqual(t, "what is sent", p.run(s).Params, typed)
	}
	p.travel(-1)
	p.openRunDialog()
	wantEqual(t, "what is shown after Back", p.valueOf("params"), "\nnew\n")
}

func TestRunNowRefusesParametersThatChangedWhileItWasOpen(t *testing.T) {
	s := newPlainSite(t)
	p := s.signedIn("robin", rbac.Operator)
	s.storeParams("dry run")
	p.goTo("/job?name=shop/plain")
	p.openRunDialog()
	s.storeParams("for real")
	p.Click("Run")
	p.Sees("Someone has changed the job")
	p.wasRefused(http.StatusConflict)
	runs, _, err := s.ListRuns(t.Context(), job.RunQuery{})
	s.ok(err)
	wantEqual(t, "the runs", len(runs), 0)
}

func TestRunNowSaysWhetherVariablesAreFilledIn(t *testing.T) {
	s := newPlainSite(t)
	p := s.signedIn("robin", rbac.Operator)
	s.storeParams("id\r\n${belfry.run_id}")
	p.goTo("/job?name=shop/plain")
	p.openRunDialog()
	p.Sees("with their variables filled in", "A schedule's own parameters are not used")
	p.Fill("params", "another ${belfry.run_id}")
	p.Sees("Variables are not filled in")
	p.Click("Stored parameters")
	wantEqual(t, "what is shown", p.valueOf("params"), "id\n${belfry.run_id}")
	run := p.run(s)
	wantEqual(t, "the stored ones", run.Params, fmt.Sprint("id\r\n", run.ID))

	p.goTo("/job?name=shop/plain")
	p.openRunDialog()
	p.Click("As typed")
	wantEqual(t, "the text itself", p.run(s).Params, "id\n${belfry.run_id}")
}

func TestACallerChoosesBetweenStoredAndEmptyParameters(t *testing.T) {
	s := newPlainSite(t)
	s.storeParams("stored")
	p := s.signedIn("cal", rbac.Caller)
	for choice, want := range map[string]string{"Stored parameters": "stored", "As typed": ""} {
		p.goTo("/runs")
		p.openRunDialog()
		p.Sees("which you may not read")
		p.Fill("name", "shop/plain")
		p.Click(choice)
		wantEqual(t, choice, p.run(s).Params, want)
	}
}
