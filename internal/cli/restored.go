package cli

import (
	"cmp"
	"context"

	"github.com/belfryhq/belfry/module"
)

type restoredCommand struct {
	dbFlag
	configFlag
	NothingLost bool `help:"The copy lacks nothing, as every node had stopped before it was made. Skip and cancel nothing."`
}

func (restoredCommand) Help() string {
	return `Run it once, before any node starts, with the settings of "belfry serve". Otherwise what has run since the backup may run again, and run ids are used twice. On PostgreSQL, nodes that start first fire nothing until it has run, and need not be stopped for it.

It records the due times until now as skipped, and cancels the runs that were running or due. It prints their ids, for "belfry rerun".`
}

func (c restoredCommand) Run(ctx context.Context, s Streams) error {
	file, cfg, err := nodeFlags{configFlag: c.configFlag}.read(ctx, s)
	if err != nil {
		return err
	}
	if err := readSecrets(&cfg); err != nil {
		return err
	}
	if path := c.envFilePath(); path != "" {
		kept, err := readEnvFile(path)
		if err != nil {
			return err
		}
		if err := kept.fill(&cfg.SecretKey, secretKeyVariable); err != nil {
			return err
		}
	}
	db, pool, err := c.open()
	if err != nil {
		return err
	}
	defer pool.Close()
	cfg.DB, cfg.PublicURL, cfg.NodeURL = db, defaultURL, defaultURL // some plugins ask for these, though nothing is served
	closePlugins, err := openPlugins(file, &cfg)
	if err != nil {
		return err
	}
	defer closePlugins()
	sched, err := module.New(cfg)
	if err != nil {
		return err
	}
	if c.NothingLost {
		return s.done(sched.AfterMove(ctx), "nodes may fire now")
	}
	cancelled, err := sched.AfterRestore(ctx)
	for _, id := range cancelled {
		err = cmp.Or(err, s.linef("%d", id))
	}
	if err == nil {
		s.notef("nodes may fire now; runs cancelled: %d", len(cancelled))
	}
	return err
}
