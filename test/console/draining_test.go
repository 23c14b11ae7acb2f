package console_test

import (
	"testing"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func TestTheDrainOfAnAbsentInstanceIsShownAndEnded(t *testing.T) {
	s := newPlainSite(t)
	billing := job.Executor{Name: "billing", Addresses: []string{s.backend.URL}}
	s.ok(s.CreateExecutor(t.Context(), billing))
	p := s.signedIn("robin", rbac.Operator)
	p.goTo("/executor?name=billing")
	p.confirm("Drain")
	p.Sees("Draining")

	s.ok(s.UpdateExecutor(t.Context(), job.Executor{Name: "billing"}))
	p.goTo("/executor?name=billing")
	p.Sees("Not connected", s.backend.URL)
	p.isAccessible()
	p.Photograph("drain-absent")
	p.Click("End the drain")
	p.Sees("It takes work again")
	s.ok(s.UpdateExecutor(t.Context(), billing))
	p.goTo("/executor?name=billing")
	p.Sees("Drain")
	p.Until("!document.body.innerText.includes('Draining')")
}
