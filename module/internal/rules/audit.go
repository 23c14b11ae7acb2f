package rules

import (
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// Audit is a row of the audit table.
type Audit struct {
	ID int64
	// IsTrigger leads the keys, so that the other entries are found without reading the triggers.
	IsTrigger           bool
	DoneAt              int64
	Actor               job.Subject
	ActorName, Address  string
	Action, Target      string
	ExecutorKey, JobKey string
	Was, Became         string
	ExpiresAt           int64
}

// Entry returns the row as callers see it.
func (a *Audit) Entry() job.AuditEntry {
	return job.AuditEntry{
		At: time.UnixMilli(a.DoneAt).UTC(), Actor: a.Actor, ActorName: a.ActorName, Address: a.Address, Action: a.Action, Target: a.Target,
		Scope: job.Scope{Executor: a.ExecutorKey, Job: a.JobKey}, Before: a.Was, After: a.Became,
	}
}
