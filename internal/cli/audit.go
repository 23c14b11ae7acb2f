package cli

import (
	"context"

	"github.com/belfryhq/belfry/module/job"
)

type auditCommand struct {
	scopeFlags
	Actor nonEmpty `placeholder:"SUBJECT" help:"Only what this subject did."`
	pageFlags
}

func (auditCommand) Help() string {
	return `With --json, entries also show what was there before and after.

    belfry audit --actor account:alice
    belfry audit --job billing/close-day --limit 1 --json`
}

func (c auditCommand) Run(ctx context.Context, api job.API, s Streams) error {
	fetch := func(page job.Page) ([]job.AuditEntry, string, error) {
		return api.ListAudit(ctx, job.AuditQuery{Scope: c.scope(), Actor: job.Subject(c.Actor), Page: page})
	}
	return listPages(s, c.pageFlags, fetch, "TIME ACTOR NAME ADDRESS ACTION TARGET SCOPE", func(e job.AuditEntry) [][]string {
		return [][]string{{formatTime(e.At), string(e.Actor), truncate(e.ActorName), e.Address, e.Action, e.Target, e.Scope.String()}}
	})
}
