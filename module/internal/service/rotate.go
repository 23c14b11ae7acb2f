package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (a api) RotateExecutorToken(ctx context.Context, executor, token string) (string, error) {
	return get(ctx, a, func(c *call) (string, error) {
		token = cmp.Or(strings.TrimSpace(token), newSecret())
		return token, c.onTokens(ctx, executor, "executor.rotate_token", func(e *edit, x *store.Executor) (err error) {
			hash := c.tokenHash(token)
			switch {
			case x.OldHash != "":
				return job.Errorf(job.ErrRefused, "executor %q has two valid tokens already; finish that rotation first", x.Name)
			case x.Accepts(hash):
				return job.Invalid("token", "it is the token that the executor has now")
			default:
				x.OldHash, x.OldSealed, x.TokenHash = x.TokenHash, x.TokenSealed, hash
			}
			if err := checkToken(token); err != nil {
				return err
			}
			x.TokenSealed, err = e.seal(token)
			return err
		})
	})
}

func (a api) FinishRotation(ctx context.Context, executor string) error {
	return a.do(ctx, func(c *call) error {
		return c.onTokens(ctx, executor, "executor.finish_rotation", func(_ *edit, x *store.Executor) error {
			if x.OldHash != "" {
				x.OldHash, x.OldSealed, x.EndedHashes = "", "", x.EndedHashes+x.OldHash+" "
			}
			return nil
		})
	})
}

func (c *call) onTokens(ctx context.Context, executor, action string, change func(*edit, *store.Executor) error) error {
	if err := c.needOnExecutor(ctx, executor, job.MaySetAddresses); err != nil {
		return err
	}
	return c.edit(ctx, func(e *edit) error {
		was, err := findExecutor(e.Conn, executor)
		if err != nil {
			return err
		}
		x := was
		err = change(e, &x)
		if err != nil || x == was {
			return err
		}
		e.Audit(c.entry(action, x.Name, executorScope(x.Name), "", ""))
		return e.writeExecutor(&was, &x)
	})
}
