package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (a API) RotateExecutorToken(ctx context.Context, executor, token string) (string, error) {
	token = cmp.Or(strings.TrimSpace(token), access.NewSecret())
	err := a.editExecutor(ctx, executor, job.MaySetAddresses, func(e *Edit, was store.Executor) error {
		hash := e.c.TokenHash(token)
		switch {
		case was.OldHash != "":
			return job.Errorf(job.ErrRefused, "executor %q has two valid tokens already; finish that rotation first", was.Name)
		case was.Accepts(hash):
			return job.Invalid("token", "it is the token that the executor has now")
		}
		if err := check.Token(token); err != nil {
			return err
		}
		sealed, err := e.Seal(token)
		if err != nil {
			return err
		}
		x := was
		x.OldHash, x.OldSealed, x.TokenHash, x.TokenSealed = was.TokenHash, was.TokenSealed, hash, sealed
		return e.writeTokens("executor.rotate_token", was, x)
	})
	if err != nil {
		return "", err
	}
	return token, nil
}

func (a API) FinishRotation(ctx context.Context, executor string) error {
	return a.editExecutor(ctx, executor, job.MaySetAddresses, func(e *Edit, was store.Executor) error {
		if was.OldHash == "" {
			return nil
		}
		x := was
		x.OldHash, x.OldSealed, x.EndedHashes = "", "", was.EndedHashes+was.OldHash+" "
		return e.writeTokens("executor.finish_rotation", was, x)
	})
}

func (e *Edit) writeTokens(action string, was, now store.Executor) error {
	e.Audit(e.c.AuditEntry(action, now.Name, job.Scope{Executor: now.Name}, "", ""))
	return e.writeExecutor(&was, &now)
}

// endTokens readies the instances whose token an edit has ended to finish the attempts that they have. The engine then removes them.
func (e *Edit) endTokens(was, now *store.Executor) error {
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
		busy := slices.ContainsFunc(open, func(o rules.OpenAttempt) bool { return o.InstanceID == i.ID })
		switch {
		case !ended || i.Gone:
			continue
		case i.Kind != job.InstanceXXLJob:
			i.Stopping, i.Declared = true, "[]"
		case i.Position > 0 && !busy:
			i.TokenHash = ""
		default:
			i.EndedToken, i.ExpiresAt = token, rules.Never // its heartbeats are refused
		}
		changed = append(changed, store.Edit[store.Instance]{Was: &stored, Now: &i})
	}
	return e.WriteInstances(nil, changed)
}

// rollbackWatch ends again the access that a rollback of the database has brought back.
type rollbackWatch struct {
	*access.Service
	// rotated has each executor that has ended a token, as last seen before a rollback undid that.
	rotated map[int64]store.Executor
	// handled is the time of the last rollback that it has acted on.
	handled int64
}

func (w *rollbackWatch) step(ctx context.Context) error {
	if !w.Engine.InTouch() {
		return engine.ErrIdle
	}
	for _, x := range w.Engine.Fleet().Executors {
		if x.EndedHashes != "" && strings.HasPrefix(x.EndedHashes, w.rotated[x.ID].EndedHashes) {
			w.rotated[x.ID] = x.Executor
		}
	}
	at, recent := w.Engine.LastRollback()
	// It looks again while the rollback is recent, since a dump is loaded one table at a time.
	if at == w.handled && !recent {
		return nil
	}
	err := w.RevokeAgain(ctx)
	if err == nil && len(w.rotated) > 0 {
		err = Transact(ctx, w.SystemCall("belfry", ""), func(e *Edit) error { return e.rotateAgain(w.rotated) })
	}
	if err == nil {
		w.handled = at
	}
	return err
}

// rotateAgain ends the tokens that had been ended. An executor that has been given another since keeps that.
func (e *Edit) rotateAgain(rotated map[int64]store.Executor) error {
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
		if err := e.writeTokens("executor.finish_rotation", was, x); err != nil {
			return err
		}
	}
	return nil
}
