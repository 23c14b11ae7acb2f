package module_test

import (
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// A node that fires nothing leaves the cancelling half done for as long as the test likes, as a crash would.
func TestJobsAreSavedWhileADeletedJobsRunsAreCancelled(t *testing.T) {
	onEachDB(t, func(s site) {
		api, _ := s.crewNode(func(c *module.Config) { c.APIOnly = true })
		api.save("pruned")
		api.define("mail", job.OverlapAllow)
		for _, trigger := range []job.Trigger{{Job: ref("mail")}, {Job: ref("mail"), Delay: time.Minute}, {Job: ref("pruned"), Delay: time.Minute}} {
			for range 2 {
				s.ok(second(api.TriggerMany(s.Context(), slices.Repeat([]job.Trigger{trigger}, 600))))
			}
		}
		rows := s.rowCounter()

		s.ok(api.DeleteJob(s.Context(), ref("mail")))
		s.ok(second(api.Apply(s.Context(), job.Manifest{Executors: []job.Executor{shopWith()}}, job.Prune)))
		api.define("mail")
		api.save("other")
		wantSame(s, "the runs that are left", rows("belfry_runs WHERE state = 'waiting'"), 1600)

		s.advance(time.Hour)
		_, crew := s.crewNode()
		s.settles()
		wantSame(s, "the cancelled runs", rows("belfry_runs WHERE state = 'cancelled' AND started_at = 0"), 3600)
		crew.hasDone("")
	})
}
