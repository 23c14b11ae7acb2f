package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// endTokens readies the instances whose token an edit has ended to finish the attempts that they have. The engine then removes them.
func (e *edit) endTokens(was, now *store.Executor) error {
	sealed := map[string]string{}
	for hash, token := range map[string]string{was.TokenHash: was.TokenSealed, was.OldHash: was.OldSealed} {
		if hash != "" && !now.Accepts(hash) {
			sealed[hash] = token
		}
	}
	if len(sealed) == 0 {
		return nil
	}
	instances, err := e.InstancesOf(now.ID)
	if err != nil {
		return err
	}
	open, err := e.OpenAttempts()
	if err != nil {
		return err
	}
	var changed []store.Edit[store.Instance]
	for _, stored := range instances {
		i := stored
		if i.Position > 0 && i.TokenHash == "" { // it has never said which it has, and so has been sent the older
			i.TokenHash = cmp.Or(was.OldHash, was.TokenHash)
		}
		token, ended := sealed[i.TokenHash]
		busy := slices.ContainsFunc(open, func(o store.Open) bool { return o.InstanceID == i.ID })
		switch {
		case !ended || i.Gone:
			continue
		case i.Kind != job.InstanceXXLJob:
			i.Stopping, i.Declared = true, "[]"
		case i.Position > 0 && !busy:
			i.TokenHash = ""
		default:
			i.EndedToken, i.ExpiresAt = token, store.Never // its heartbeats are refused
		}
		changed = append(changed, store.Edit[store.Instance]{Was: &stored, Now: &i})
	}
	return e.WriteInstances(nil, changed)
}

// owed is the open attempts for which a token that has ended is still good.
type owed []store.Open

func (o owed) has(attemptID int64) bool {
	return slices.ContainsFunc(o, func(open store.Open) bool { return open.AttemptID == attemptID })
}

// narrow leaves in a report only what is about those attempts.
func (o owed) narrow(r work.Report) work.Report {
	r.Logs = slices.DeleteFunc(r.Logs, func(l work.LogChunk) bool { return !o.has(l.AttemptID) })
	r.Updates = slices.DeleteFunc(r.Updates, func(u work.Update) bool { return !o.has(u.AttemptID) })
	r.Results = slices.DeleteFunc(r.Results, func(r work.Result) bool { return !o.has(r.AttemptID) })
	return r
}

func errUnknownToken() error {
	return job.Errorf(job.ErrUnauthenticated, "the token is not that of any executor; give the executor its token with Apply, belfry apply or the console")
}

// rejoin attaches an instance whose token has ended to this node, so that it can still be told to stop. It declares nothing.
func (l link) rejoin(ctx context.Context, who work.Identity) (*engine.Instance, error) {
	instance := l.s.engine.Fleet().Named(store.Key(who.Executor)).Instance(who.Key)
	if instance == nil || instance.Kind != l.kind || instance.TokenHash != l.tokenHash {
		return nil, errUnknownToken()
	}
	return instance, l.change(ctx, who, func(i *store.Instance) { i.NodeID = l.s.engine.Lease() })
}
