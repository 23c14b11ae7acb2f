package store

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// AddAudit stores entries. Their ids follow from their times, so the key orders
// the trail and needs no counter. Two nodes that pick the same id clash, and one tries again.
func (c *Conn) AddAudit(entries []*rules.Audit) error {
	const perMilli = 1_000_000
	c.auditMu.Lock()
	for _, entry := range entries {
		c.auditID++
		if c.auditID/perMilli != entry.DoneAt {
			c.auditID = entry.DoneAt*perMilli + rand.Int64N(perMilli/2)
		}
		entry.ID = c.auditID
	}
	c.auditMu.Unlock()
	return insertRows(c, c.audit, entries)
}

// AuditEntries reads those of the entries that a filter selects, newest first. A trigger may have the id of another entry.
func (c *Conn) AuditEntries(ids []int64, f AuditFilter) (entries []rules.Audit, _ error) {
	where := f.condition()
	for _, triggers := range []bool{false, true} {
		if triggers && f.NoTriggers {
			break
		}
		some, err := allIn[rules.Audit](c, "SELECT * FROM ~audit WHERE "+where.text+" AND is_trigger = ? AND {id}", ids, append(where.args, triggers)...)
		if err != nil {
			return nil, err
		}
		entries = append(entries, some...)
	}
	slices.SortFunc(entries, func(a, b rules.Audit) int { return cmp.Compare(b.ID, a.ID) })
	return entries, nil
}

// AuditFilter selects audit entries.
type AuditFilter struct {
	Within Within
	// Actor is empty for all.
	Actor      job.Subject
	NoTriggers bool
	// BeforeID is that of the previous page's last entry.
	BeforeID int64
	Limit    int
}

func (f AuditFilter) condition() condition {
	where := f.Within.condition("job_key")
	where.and(f.Actor != "", "actor = ?", string(f.Actor))
	return where
}

// AuditSizes returns those of entries, newest first.
func (c *Conn) AuditSizes(f AuditFilter) ([]Size, error) {
	where := f.condition()
	where.and(f.BeforeID != 0, "id < ?", f.BeforeID)
	// A planner would rather read the trail in order than one of these, and so read all of it for what is rare.
	from := "~audit"
	if f.Actor != "" {
		from += c.using("audit_actor")
	} else if len(f.Within) == 1 && f.Within[0].Executor != "" {
		from += c.using("audit_executor")
	}
	read := func(triggers bool) ([]Size, error) {
		return all[Size](c, "SELECT id, "+c.bytesOf("was", "became")+" AS bytes FROM "+from+" WHERE "+where.text+
			" AND is_trigger = ? ORDER BY id DESC LIMIT ?", append(where.args, triggers, f.Limit)...)
	}
	entries, err := read(false)
	if err != nil || f.NoTriggers {
		return entries, err
	}
	triggers, err := read(true)
	entries = append(entries, triggers...)
	slices.SortFunc(entries, func(a, b Size) int { return cmp.Compare(b.ID, a.ID) })
	return entries[:min(len(entries), f.Limit)], err
}
