package service

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// A rollback of the database brings back access that had been ended. A node that outlives it ends that again.
// It goes only by the revocations and rotations that it has read, and never by a row's absence.

// readRevocations returns the stored ones together with those that this node has read before.
func (s *Service) readRevocations(db *store.Conn) (map[string]int64, error) {
	revoked := map[string]int64{}
	maps.Copy(revoked, s.policy.Load().revoked)
	rows, err := db.Revocations()
	for _, row := range rows {
		revoked[row.Digest] = max(revoked[row.Digest], row.EndedAt)
	}
	return revoked, err
}

// grantTime is never before an earlier revocation of the same thing, however the nodes' clocks differ.
func (c *call) grantTime(b *engine.Batch, digest string) int64 {
	return max(b.Now(), c.policy.revoked[digest])
}

type revocationWatch struct {
	*Service
	// rotated has each executor that has ended a token, as last seen before a rollback undid that.
	rotated map[int64]store.Executor
	// handled is the time of the last rollback that it has acted on.
	handled int64
}

func (w *revocationWatch) step(ctx context.Context) error {
	if !w.engine.InTouch() {
		return engine.ErrIdle
	}
	for _, x := range w.engine.Fleet().Executors {
		if x.EndedHashes != "" && strings.HasPrefix(x.EndedHashes, w.rotated[x.ID].EndedHashes) {
			w.rotated[x.ID] = x.Executor
		}
	}
	p, err := w.currentPolicy(ctx)
	at, recent := w.engine.LastRollback()
	// It looks again while the rollback is recent, since a dump is loaded one table at a time.
	if err != nil || at == w.handled && !recent {
		return err
	}
	c := w.onItsOwn("belfry", "")
	if len(p.revoked) > 0 {
		err = c.changeAccess(ctx, c.revokeAgain)
	}
	if err == nil && len(w.rotated) > 0 {
		err = c.edit(ctx, func(e *edit) error { return e.rotateAgain(w.rotated) })
	}
	if err == nil {
		w.handled = at
	}
	return err
}

func (c *call) revokeAgain(b *engine.Batch) error {
	if err := c.revokeTokensAgain(b); err != nil {
		return err
	}
	if err := c.removeAccountsAgain(b); err != nil {
		return err
	}
	return c.unbindAgain(b)
}

func (c *call) revokeTokensAgain(b *engine.Batch) error {
	for _, t := range c.policy.tokens {
		if c.policy.revoked[t.Hash] == 0 {
			continue
		}
		err := c.removeToken(b, t)
		if err != nil {
			return err
		}
	}
	return nil
}

// removeAccountsAgain does not stop at an account that is gone, whose logins and tokens may have come back later.
func (c *call) removeAccountsAgain(b *engine.Batch) error {
	for digest, endedAt := range c.policy.revoked {
		kind, key := splitSubject(job.Subject(digest))
		if kind != job.KindAccount {
			continue
		}
		account, err := b.Account(key)
		switch {
		case err != nil:
		case account.NameKey == "":
			err = disown(b, key)
		case account.CreatedAt < endedAt:
			b.Audit(c.entry("account.delete", account.Name, job.Scope{}, "", ""))
			err = c.removeAccount(b, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) unbindAgain(b *engine.Batch) error {
	rows, err := b.Bindings()
	if err != nil {
		return err
	}
	var back []job.Binding
	for _, row := range rows {
		if row.GrantedAt < c.policy.revoked[row.Digest] {
			back = append(back, bindingOf(row))
		}
	}
	return c.removeBindings(b, back...)
}

// rotateAgain ends the tokens that had been ended. An executor that has been given another since keeps that.
func (e *edit) rotateAgain(rotated map[int64]store.Executor) error {
	stored, err := e.Executors()
	if err != nil {
		return err
	}
	for _, was := range stored {
		x, seen := was, rotated[was.ID]
		if strings.HasPrefix(x.EndedHashes, seen.EndedHashes) {
			continue
		}
		ended := slices.DeleteFunc(strings.Fields(seen.EndedHashes), seen.Accepts)
		x.EndedHashes = seen.EndedHashes + x.EndedHashes
		if slices.Contains(ended, x.OldHash) {
			x.OldHash, x.OldSealed = "", ""
		}
		if slices.Contains(ended, x.TokenHash) {
			x.TokenHash, x.TokenSealed, x.OldHash, x.OldSealed = seen.TokenHash, seen.TokenSealed, seen.OldHash, seen.OldSealed
		}
		e.Audit(e.c.entry("executor.finish_rotation", x.Name, executorScope(x.Name), "", ""))
		err := e.writeExecutor(&was, &x)
		if err != nil {
			return err
		}
	}
	return nil
}
