package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// A node that has committed batches raises the counter store.Progress, a few times a second. A rollback to before
// that shows in every node's poll. A shorter one does not, so the node also checks that those batches are still there.

// maxUnnoted bounds the proofs that pile up while the counter cannot be raised.
const maxUnnoted = 1000

// proof shows whether a batch is still committed. It is a version that the batch replaced in
// a job's state, which only a rollback brings back, or else an audit entry that it added.
type proof struct {
	jobID, replacedVersion  int64
	auditID, auditExpiresAt int64
}

func (h *history) recordProof(b *batch) {
	var p proof
	if len(b.output.Audit) > 0 {
		p = proof{auditID: b.output.Audit[0].ID, auditExpiresAt: b.output.Audit[0].ExpiresAt}
	}
	for _, j := range b.output.Jobs {
		if j.Was == nil || !j.Differs() {
			continue
		}
		p = proof{jobID: j.Now.JobID, replacedVersion: j.Was.Version}
		if h.unnoted[p] { // it has been replaced before
			h.signs.committed = true
		}
	}
	if p == (proof{}) || len(h.unnoted) >= maxUnnoted {
		return
	}
	if h.unnoted == nil {
		h.unnoted = map[proof]bool{}
	}
	h.unnoted[p] = true
}

func (h *history) forgetUnnoted() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.unnoted)
}

// noteProgress raises the counter for this node's latest batches, and checks that they have not been undone.
func (e *Engine) noteProgress(ctx context.Context) error {
	h := &e.history
	h.mu.Lock()
	proofs, before := maps.Clone(h.unnoted), h.counts.progress
	h.mu.Unlock()
	if len(proofs) == 0 {
		return nil
	}
	var undone bool
	err := e.retry(ctx, store.Retryable, func() error {
		return e.db.Write(ctx, func(c Conn) error {
			// The write goes first, since a server that takes none may only be late.
			err := c.AddToCount(store.Progress, 1)
			if err != nil {
				return err
			}
			undone, err = anyUndone(c, proofs, e.Now())
			return err
		})
	})
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.unnoted, func(p proof, _ bool) bool { return proofs[p] })
	h.counts.progress = max(h.counts.progress, before+1)
	h.signs.committed = h.signs.committed || undone
	return nil
}

func anyUndone(c Conn, proofs map[proof]bool, now int64) (bool, error) {
	var jobIDs, auditIDs []int64
	for p := range proofs {
		if p.jobID != 0 {
			jobIDs = append(jobIDs, p.jobID)
		} else if p.auditExpiresAt > now+leaseTerm.Milliseconds() { // or it may have been purged
			auditIDs = append(auditIDs, p.auditID)
		}
	}
	states, err := c.JobStates(jobIDs)
	if err != nil {
		return false, err
	}
	hasOldVersion := func(g *rules.JobState) bool { return proofs[proof{jobID: g.JobID, replacedVersion: g.Version}] }
	entries, err := c.AuditEntries(auditIDs, store.AuditFilter{Within: store.Within{{}}})
	return slices.ContainsFunc(states, hasOldVersion) || len(entries) < len(auditIDs), err
}
