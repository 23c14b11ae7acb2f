package engine

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// plansKept is the least that an unused plan is kept. A job that fires less often can afford to be read each time.
const plansKept = 70 * time.Second

// planCache holds plans by job id. A job's DefinitionVersion says whether one is current.
type planCache struct {
	mu           sync.Mutex
	newer, older map[int64]*rules.Plan
	// policies lets plans share what most jobs have in common, since a node may hold 100,000 of them.
	policies map[string]*job.Definition
	// ids has the jobs that triggers have named, by the keys of those names. It may be out of date.
	ids map[job.Ref]int64
}

func newPlanCache() *planCache {
	return &planCache{newer: map[int64]*rules.Plan{}, policies: map[string]*job.Definition{}, ids: map[job.Ref]int64{}}
}

func (c *planCache) get(state *rules.JobState) *rules.Plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.newer[state.JobID]
	if p == nil && c.older[state.JobID] != nil {
		p = c.older[state.JobID]
		c.newer[state.JobID] = p
	}
	if p == nil || p.Version != state.DefinitionVersion {
		return nil
	}
	return p
}

func (c *planCache) put(jobID int64, p *rules.Plan) {
	text, _ := json.Marshal(p.Definition) // it came from JSON
	key := canonical.Digest(string(text))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.policies[key] == nil {
		c.policies[key] = p.Definition
	}
	p.Definition = c.policies[key]
	c.newer[jobID] = p
}

// idsOf returns an id for each name in the triggers, which is zero if it is not known.
func (c *planCache) idsOf(triggers []*Trigger) map[job.Ref]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := map[job.Ref]int64{}
	for _, t := range triggers {
		ids[t.Job] = c.ids[t.Job]
	}
	return ids
}

func (c *planCache) putID(name job.Ref, jobID int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ids[name] = jobID
}

// age forgets the plans that have not been used since its last call.
func (c *planCache) age(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.older = c.newer
	c.newer = map[int64]*rules.Plan{}
	c.policies = map[string]*job.Definition{}
	c.ids = map[job.Ref]int64{}
	return nil
}
