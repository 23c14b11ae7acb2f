package access

import (
	"context"
	"maps"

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
func (c *Call) grantTime(b *engine.Batch, digest string) int64 {
	return max(b.Now(), c.policy.revoked[digest])
}

// RevokeAgain repeats every revocation that this node has read.
func (s *Service) RevokeAgain(ctx context.Context) error {
	p, err := s.currentPolicy(ctx)
	if err != nil || len(p.revoked) == 0 {
		return err
	}
	c := s.SystemCall("belfry", "")
	return c.changeAccess(ctx, func(b *engine.Batch) error {
		for _, t := range c.policy.tokens {
			if c.policy.revoked[t.Hash] == 0 {
				continue
			}
			if err := c.removeToken(b, t); err != nil {
				return err
			}
		}
		if err := c.removeAccountsAgain(b); err != nil {
			return err
		}
		return c.unbindAgain(b)
	})
}

// removeAccountsAgain does not stop at an account that is gone, whose logins and tokens may have come back later.
func (c *Call) removeAccountsAgain(b *engine.Batch) error {
	for digest, endedAt := range c.policy.revoked {
		kind, key := splitSubject(job.Subject(digest))
		if kind != job.KindAccount {
			continue
		}
		account, err := b.Account(key)
		switch {
		case err != nil:
		case account.NameKey == "":
			err = endLoginsAndTokens(b, key)
		case account.CreatedAt < endedAt:
			b.Audit(c.AuditEntry("account.delete", account.Name, job.Scope{}, "", ""))
			err = c.removeAccount(b, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) unbindAgain(b *engine.Batch) error {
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
	return c.RemoveBindings(b, back...)
}
