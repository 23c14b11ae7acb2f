package module_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module/job"
)

func (n node) cancelRuns(api job.API, name string, state job.State) int64 {
	n.Helper()
	count, err := api.CancelRuns(n.Context(), job.CancelQuery{Job: ref(name), State: state})
	n.ok(err)
	return count
}

func TestCancellingAJobsRuns(t *testing.T) {
	onEachDB(t, func(s site) {
		var db *gorm.DB
		n, c := s.crewNode(lendsDB(&db), withRoles(grant("user:ann", "operator", "shop/mail"), grant("user:bob", "viewer", "")))
		n.save("other", workJob("mail", waitingAtMost(1000)), workJob("split", job.Shards{Count: 2}), workflow("flow", []job.Step{step("split")}))
		c.hold("mail")
		running := n.reaches(n.trigger("mail"), job.Running).ID
		spared := n.triggered(job.Trigger{Job: ref("other"), Delay: time.Hour}).ID
		s.ok(second(n.TriggerMany(s.Context(), slices.Repeat([]job.Trigger{{Job: ref("mail")}, {Job: ref("mail"), Delay: time.Hour}}, 150))))
		posted, err := n.commitTrigger(db, job.Trigger{Job: ref("mail")})
		s.ok(err)

		s.fails(second(n.user("bob").CancelRuns(s.Context(), job.CancelQuery{Job: ref("mail")})), job.ErrDenied)
		s.fails(second(n.user("ann").CancelRuns(s.Context(), job.CancelQuery{Job: ref("other")})), job.ErrDenied)
		s.fails(second(n.CancelRuns(s.Context(), job.CancelQuery{Job: ref("nobody")})), job.ErrNotFound)
		s.fails(second(n.CancelRuns(s.Context(), job.CancelQuery{})), job.ErrInvalid)
		s.wantFault(second(n.CancelRuns(s.Context(), job.CancelQuery{Job: ref("mail"), State: job.Failed})), job.ErrInvalid, "state")

		wantSame(s, "the waiting runs", n.cancelRuns(n.user("ann"), "mail", job.Waiting), 301)
		wantSame(s, "why", n.reaches(posted, job.Cancelled).Result, "cancelled by ann")
		wantEqual(s, "the others", []job.State{n.run(running).State, n.run(spared).State}, []job.State{job.Running, job.Waiting})
		entries, _, err := n.ListAudit(s.Context(), job.AuditQuery{Actor: "user:ann"})
		s.ok(err)
		var audited int64
		for _, entry := range entries {
			var count int64
			s.ok(second(fmt.Sscanf(entry.After, `{"cancelled":%d,"state":"waiting"}`, &count)))
			wantSame(s, "the entry", entry.Action+" "+entry.Target, "job.cancel_runs shop/mail")
			audited += count
		}
		wantSame(s, "the runs in the audit trail", audited, 301)

		n.trigger("mail")
		wantSame(s, "all runs", n.cancelRuns(n.bearer(adminToken), "mail", ""), 2)
		wantSame(s, "a repeat", n.cancelRuns(n, "mail", ""), 0)

		c.hold("split#0")
		flow := n.trigger("flow")
		c.hasDone("mail split#0 split#1")
		wantSame(s, "the workflow's runs", n.cancelRuns(n, "flow", job.Running), 1)
		n.hasSteps(flow, "cancelled")
		n.cancelRun(spared)
		s.settles()
	})
}

func TestCancellingAHundredThousandRuns(t *testing.T) {
	s := alone(t)
	n, _ := s.crewNode()
	n.save("mail")
	for range 100 {
		s.ok(second(n.TriggerMany(s.Context(), slices.Repeat([]job.Trigger{{Job: ref("mail"), Delay: time.Hour}}, job.MaxTriggers))))
	}
	wantSame(s, "the cancelled runs", n.cancelRuns(n, "mail", job.Waiting), 100_000)
	s.settles()
}
