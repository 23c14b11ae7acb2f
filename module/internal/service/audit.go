package service

import (
	"cmp"
	"context"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// entry describes something that the caller does. was and became are JSON, or empty.
func (c Caller) entry(action, target string, scope job.Scope, was, became string) store.Audit {
	keys := store.KeyScope(scope)
	return store.Audit{
		Actor: c.User.Subject(), ActorName: c.User.Name, Address: c.Address, Action: action, Target: target,
		ExecutorKey: keys.Executor, JobKey: keys.Job, Was: was, Became: became,
	}
}

// saved returns the action of saving something, which is new if there was nothing before.
func saved(noun, was string) string {
	if was == "" {
		return noun + ".create"
	}
	return noun + ".update"
}

func (a api) ListAudit(ctx context.Context, q job.AuditQuery) ([]job.AuditEntry, string, error) {
	return showPage(ctx, a, func(c *call) (p page[job.AuditEntry], err error) {
		size, before, err := openPage[int64](q.Page)
		if err = cmp.Or(err, checkScope(q.Scope), checkText("actor", string(q.Actor), maxSubjectBytes)); err != nil {
			return p, err
		}
		if actor, err := tidySubject(q.Actor); err == nil {
			q.Actor = actor
		}
		within, err := c.needWithin(ctx, q.Scope, job.MayAudit)
		if err != nil {
			return p, err
		}
		filter := store.AuditFilter{Within: within, Actor: q.Actor, NoTriggers: q.NoTriggers, BeforeID: before, Limit: size + 1}
		err = c.read(ctx, func(db *store.Conn) error {
			sizes, err := db.AuditSizes(filter)
			if err != nil {
				return err
			}
			sizes, p.next = cutPage(sizes, fitting(sizes, size, bytesOf), func(s store.Size) int64 { return s.ID })
			rows, err := db.AuditEntries(store.IDs(sizes), filter)
			for _, row := range rows {
				p.items = append(p.items, row.Entry())
			}
			return err
		})
		return p, err
	})
}
