package access

import (
	"cmp"
	"context"

	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/paging"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// AuditEntry describes something that the caller does. was and became are JSON, or empty.
func (c Caller) AuditEntry(action, target string, scope job.Scope, was, became string) rules.Audit {
	keys := store.KeyScope(scope)
	return rules.Audit{
		Actor: c.User.Subject(), ActorName: c.User.Name, Address: c.Address, Action: action, Target: target,
		ExecutorKey: keys.Executor, JobKey: keys.Job, Was: was, Became: became,
	}
}

// SaveAction returns the action of saving something, which is new if there was nothing before.
func SaveAction(noun, was string) string {
	if was == "" {
		return noun + ".create"
	}
	return noun + ".update"
}

func (a API) ListAudit(ctx context.Context, q job.AuditQuery) ([]job.AuditEntry, string, error) {
	return QueryPage(ctx, a.Caller, func(c *Call) (p paging.Page[job.AuditEntry], err error) {
		size, before, err := paging.Open[int64](q.Page)
		if err = cmp.Or(err, check.Scope(q.Scope), check.Text("actor", string(q.Actor), maxSubjectBytes)); err != nil {
			return p, err
		}
		if actor, err := normalizeSubject(q.Actor); err == nil {
			q.Actor = actor
		}
		within, err := c.RequireScopes(ctx, q.Scope, job.MayAudit)
		if err != nil {
			return p, err
		}
		filter := store.AuditFilter{Within: within, Actor: q.Actor, NoTriggers: q.NoTriggers, BeforeID: before, Limit: size + 1}
		err = c.Read(ctx, func(db *store.Conn) error {
			sizes, err := db.AuditSizes(filter)
			if err != nil {
				return err
			}
			ids, next := paging.CutSizes(sizes, size)
			p.Next = next
			rows, err := db.AuditEntries(ids, filter)
			for _, row := range rows {
				p.Items = append(p.Items, row.Entry())
			}
			return err
		})
		return p, err
	})
}
