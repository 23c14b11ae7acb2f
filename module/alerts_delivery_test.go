package module_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

func failWithParams(_ context.Context, run *job.Run) error {
	if run.Params == "" {
		return nil
	}
	return errors.New(run.Params)
}

func withChannel(channel job.Channel) func(*module.Config) {
	return func(c *module.Config) { c.Channels = map[string]job.Channel{"ops": channel} }
}

// censor refuses a whole message for one word, and does not say why.
type censor struct{ *inbox }

func (c censor) Send(ctx context.Context, alerts []job.Alert) error {
	if strings.Contains(fmt.Sprint(alerts), "casino") {
		return errors.New("no")
	}
	return c.inbox.Send(ctx, alerts)
}

// about returns the alert that names a run, if there is one.
func (i *inbox) about(run job.RunInfo) job.Alert {
	for _, a := range i.alerts() {
		if a.Run == run.ID {
			return a
		}
	}
	return job.Alert{}
}

func TestARefusedAlertHoldsNoOtherBackAndComesWithoutItsText(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		ops := &inbox{site: s}
		n := s.workNode(failWithParams, withChannel(censor{ops})).unplugged()
		runs := map[string]job.RunInfo{}
		for name, text := range map[string]string{"rude": "casino", "plain": "no disk"} {
			n.define(name)
			runs[name] = n.runWith(name, text)
		}
		s.awhile(3*time.Minute, "both are told", func() bool { return len(ops.alerts()) == 2 })
		wantSame(s, "the other's text", ops.about(runs["plain"]).Text, "no disk")
		refused := ops.about(runs["rude"])
		wantSame(s, "the title", refused.Title, "shop/rude failed")
		s.wantText("the text and link", refused.Text+refused.URL, "refused", fmt.Sprint("/runs/", refused.Run))
	})
}

func TestAnAlertWhoseJobsNameIsRefusedComesWithoutIt(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		n := s.workNode(failWithParams, withChannel(censor{ops})).unplugged()
		n.define("casino")
		run := n.runWith("casino", "no disk")
		s.awhile(time.Minute, "it is told", func() bool { return len(ops.alerts()) == 1 })
		s.wantText("the alert", ops.about(run).Title+ops.about(run).Text, "A job failed", fmt.Sprint("run ", run.ID))
	})
}

func TestManyRefusedAlertsAreToldWithinMinutes(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		n := s.workNode(failWithParams, withChannel(censor{ops})).unplugged()
		for i := range 50 {
			n.define(fmt.Sprint("rude-", i))
			n.runWith(fmt.Sprint("rude-", i), "casino")
		}
		s.idle(20 * time.Second)
		n.define("plain")
		later := n.runWith("plain", "no disk")
		s.awhile(time.Minute, "a later alert is told", func() bool { return ops.about(later).Text == "no disk" })
		s.awhile(5*time.Minute, "all are told", func() bool { return len(ops.alerts()) == 51 })
	})
}

func TestARecoveryWaitsForTheRefusedFailureThatItEnds(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		n := s.workNode(failWithParams, withChannel(censor{ops})).unplugged()
		n.define("rude", job.Alerts{On: []job.AlertKind{job.AlertFailed, job.AlertRecovered}})
		n.runWith("rude", "casino")
		n.runWith("rude", "")
		s.awhile(2*time.Minute, "both are told", func() bool { return len(ops.alerts()) == 2 })
		wantSame(s, "the last word", ops.alerts()[1].Kind, job.AlertRecovered)
	})
}

func TestAlertsKeepTheirTextsThroughAnOutage(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		ops.down.Store(true)
		n := s.workNode(failWithParams, ops.as("ops")).unplugged()
		for _, name := range []string{"a", "b", "c"} {
			n.define(name)
			n.runWith(name, "no disk")
		}
		s.idle(2 * time.Minute)
		ops.down.Store(false)
		s.awhile(10*time.Minute, "all are told", func() bool { return len(ops.alerts()) == 3 })
		for _, a := range ops.alerts() {
			wantSame(s, "the text", a.Text, "no disk")
		}
	})
}

func TestAnAlertThatIsGivenUpOnIsLoggedAndCounted(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		ops := &inbox{site: s}
		ops.down.Store(true)
		n := s.workNode(failWithParams, ops.as("ops")).unplugged()
		n.define("print")
		n.runWith("print", "no disk")
		s.awhile(time.Minute, "the channel is tried", func() bool { return ops.tries.Load() > 0 })
		s.advance(25 * time.Hour)
		s.awhile(5*time.Minute, "it is logged and counted", func() bool {
			nodes, err := n.ListNodes(s.Context())
			logged := slices.ContainsFunc(n.logged.AllEntries(), func(e *logrus.Entry) bool { return e.Data["alert"] == "shop/print failed" })
			return err == nil && logged && slices.ContainsFunc(nodes, func(n job.NodeInfo) bool { return len(n.Plugins) > 0 && n.Plugins[0].Dropped == 1 })
		})
	})
}

func TestTestAlertsCannotUseUpAChannelsRate(t *testing.T) {
	onSQLite(t).quickly(func(s site) {
		ops := &inbox{site: s}
		nodes := []node{s.workNode(succeed, ops.as("ops")).unplugged(), s.workNode(succeed, ops.as("ops")).unplugged()}
		for i := range 3 {
			s.ok(nodes[i%2].SendTestAlert(s.Context(), "ops"))
		}
		s.fails(nodes[1].SendTestAlert(s.Context(), "ops"), job.ErrRefused, "try again in 30s")
		s.advance(30 * time.Second)
		s.ok(nodes[1].SendTestAlert(s.Context(), "ops"))
	})
}
