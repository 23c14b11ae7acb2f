package engine

import (
	"testing"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

func TestPlansSharePoliciesAndGoWhenUnusedOrOutdated(t *testing.T) {
	cache := newPlanCache()
	for id, handler := range []string{"a", "a", "b"} {
		cache.put(int64(id), &rules.Plan{Definition: &job.Definition{Handler: handler}})
	}
	get := func(id int64) *rules.Plan { return cache.get(&rules.JobState{JobID: id}) }
	if get(0).Definition != get(1).Definition || get(2).Handler != "b" {
		t.Error("plans should share a definition exactly if it is the same")
	}
	if cache.get(&rules.JobState{JobID: 1, DefinitionVersion: 1}) != nil {
		t.Error("it gave the plan of an earlier version")
	}
	_ = cache.age(t.Context())
	get(1)
	_ = cache.age(t.Context())
	if get(0) != nil || get(1) == nil {
		t.Error("only the plan that was used should be left")
	}
}
