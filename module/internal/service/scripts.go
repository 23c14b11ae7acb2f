package service

import (
	"cmp"
	"context"
	"math"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

func (a api) ListScriptVersions(ctx context.Context, ref job.Ref) ([]job.ScriptVersion, error) {
	return job.AllPages(func(p job.Page) ([]job.ScriptVersion, string, error) { return a.ListScriptVersionsPage(ctx, ref, p) })
}

func (a api) ListScriptVersionsPage(ctx context.Context, ref job.Ref, wanted job.Page) ([]job.ScriptVersion, string, error) {
	return showPage(ctx, a, func(c *call) (p page[job.ScriptVersion], err error) {
		size, before, err := openPage[int64](wanted)
		err = cmp.Or(c.needOnJob(ctx, ref, job.MayRead), err)
		if err != nil {
			return p, err
		}
		err = c.read(ctx, func(db *store.Conn) error {
			row, err := findJob(db, ref)
			if err != nil {
				return err
			}
			sizes, err := db.ScriptSizes(row.ID, cmp.Or(before, math.MaxInt64))
			if err != nil {
				return err
			}
			sizes, p.next = cutPage(sizes, fitting(sizes, size, bytesOf), func(s store.Size) int64 { return s.ID })
			scripts, err := db.Scripts(row.ID, store.IDs(sizes))
			for _, script := range scripts {
				p.items = append(p.items, job.ScriptVersion{
					Version: script.Version, Script: job.Script{Language: script.Language, Source: script.Source}, SavedAt: instant(script.SavedAt),
				})
			}
			return err
		})
		return p, err
	})
}
