package engine

import (
	"context"
	"maps"
	"sync"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

const (
	// Only short runs come fast enough for a read to matter, so a row is remembered for rememberFor milliseconds.
	rememberFor = 10_000
	// rememberMost rows with less than rememberBytes of text take at most 30 MB.
	rememberMost  = 20_000
	rememberBytes = 1000
)

// rowCache has the live rows that this node has lately written, so that starting or ending them needs no read.
//
// Whatever changes a live row gives its job a new version. So a job's rows are still as we wrote them if each version
// since has been ours, in an unbroken chain. Another node's commit breaks it, and so does one of ours that fails.
type rowCache struct {
	mu     sync.Mutex
	chains map[int64]chain
	rows   map[int64]cachedRow
}

// chain is a job's first and last versions.
type chain struct{ first, last, at int64 }

type cachedRow struct {
	*rules.Run
	// first is that of the chain that the row belongs to.
	first, at int64
}

// remember is called before the commit, while the batch still has the jobs locked.
func (m *rowCache) remember(jobs []rules.JobChange, now int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, j := range jobs {
		if j.Was == nil || !j.Differs() {
			continue
		}
		c, known := m.chains[j.Now.JobID]
		if !known || c.last != j.Was.Version {
			c.first = j.Now.Version
		}
		m.chains[j.Now.JobID] = chain{c.first, j.Now.Version, now}
		if j.Now.AdmittedRuns() == 0 {
			delete(m.chains, j.Now.JobID)
		}
		for _, change := range j.Runs {
			r := change.Now
			delete(m.rows, r.ID)
			small := len(r.Params)+len(r.Step)+len(r.Result())+len(r.LateResult) < rememberBytes
			if r.Phase.In(rules.AdmittedPhases) && small && len(m.rows) < rememberMost {
				m.rows[r.ID] = cachedRow{new(*r), c.first, now}
			}
		}
	}
}

// recall returns the rows that are known to be as they are stored, and the ids of the others.
func (m *rowCache) recall(ids []int64, locked map[int64]*rules.Job) (rows []*rules.Run, unknown []int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range ids {
		r, known := m.rows[id]
		if known && locked[r.JobID] != nil && m.isCurrent(r, locked[r.JobID].State) {
			rows = append(rows, r.Run)
		} else {
			unknown = append(unknown, id)
		}
	}
	return rows, unknown
}

func (m *rowCache) isCurrent(r cachedRow, state *rules.JobState) bool {
	c := m.chains[r.JobID]
	return c.last == state.Version && c.first == r.first
}

// findAttempts finds attempts by id. A first attempt has its row's id, and a row's job never changes.
func (b *batch) findAttempts(attemptIDs []int64) (map[int64]store.AttemptRef, error) {
	m, refs := &b.engine.rowCache, make(map[int64]store.AttemptRef, len(attemptIDs))
	var unknown []int64
	m.mu.Lock()
	for _, id := range attemptIDs {
		r, known := m.rows[id]
		if known {
			refs[id] = store.AttemptRef{AttemptID: id, RunID: id, ParentID: r.ParentID, JobID: r.JobID, ExecutorID: r.ExecutorID}
		} else {
			unknown = append(unknown, id)
		}
	}
	m.mu.Unlock()
	stored, err := b.db.FindAttempts(unknown)
	maps.Copy(refs, stored)
	return refs, err
}

func (e *Engine) forgetRows(context.Context) error {
	e.contended.forget()
	m, before := &e.rowCache, e.Now()-rememberFor
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.chains, func(_ int64, c chain) bool { return c.at < before })
	maps.DeleteFunc(m.rows, func(_ int64, r cachedRow) bool { return r.at < before })
	return nil
}
