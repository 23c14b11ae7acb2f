package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/database"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/filesink"
	"github.com/belfryhq/belfry/rbac"
	"github.com/belfryhq/belfry/test/bench/internal/past"
)

const handlerName = "note"

// rig is the nodes and executors of one trial.
type rig struct {
	trial
	tally
	// name is that of the executor, and prefix that of the tables. Each is new for the trial.
	name, prefix string
	token        string
	db           *gorm.DB
	schedulers   []*module.Scheduler
	// pools and urls are the schedulers' own.
	pools []*gorm.DB
	urls  []string
	// behave is what a handler does beside being counted. It may say which part of its run it is.
	behave func(f *firing, run *job.Run) error
	// purged says that retention may remove runs before they are counted.
	purged   bool
	cleanUps []func()
}

func (r *rig) atEnd(fn func()) { r.cleanUps = append(r.cleanUps, fn) }

func (t trial) measure(ctx context.Context) (outcome, error) {
	r := &rig{trial: t, name: "bench" + strings.ToLower(rand.Text()[:6]), token: rand.Text()}
	defer func() {
		for _, cleanUp := range slices.Backward(r.cleanUps) {
			cleanUp()
		}
	}()
	if peer := peers()[t.work+"/"+t.target]; peer != nil {
		return peer(ctx, r)
	}
	if err := r.startNodes(ctx); err != nil {
		return outcome{}, err
	}
	define, err := targets()[t.target](ctx, r)
	if err != nil {
		return outcome{}, err
	}
	return works()[t.work](ctx, r, define)
}

func (r *rig) open(url string) (*gorm.DB, error) {
	db, err := database.Open(url)
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err == nil {
		r.atEnd(func() { _ = pool.Close() })
	}
	return db, err
}

// dropTables has the tables that start with a prefix removed at the end.
func (r *rig) dropTables(db *gorm.DB, prefix string) {
	r.atEnd(func() {
		tables, _ := db.Migrator().GetTables()
		for _, table := range tables {
			if strings.HasPrefix(strings.ToLower(table), prefix) {
				_ = db.Migrator().DropTable(table)
			}
		}
	})
}

func (r *rig) startNodes(ctx context.Context) (err error) {
	if r.db, err = r.open(r.url); err != nil {
		return err
	}
	if r.large {
		r.prefix, err = "belfry_", past.Large().Fill(ctx, r.db)
	} else {
		r.prefix = r.name + "_"
		r.dropTables(r.db, r.prefix)
	}
	for n := 0; n < r.nodes && err == nil; n++ {
		err = r.startNode(ctx, false)
	}
	return err
}

func (r *rig) startNode(ctx context.Context, apiOnly bool) error {
	db, noDB := r.open(r.url)
	sinks, noSink := r.sinks()
	if err := errors.Join(noDB, noSink); err != nil {
		return err
	}
	node, err := module.New(module.Config{
		DB: db, TablePrefix: r.prefix, Executor: r.name, SecretKey: past.SecretKey, Access: rbac.New(rbac.Config{}), Sinks: sinks,
		APIOnly: apiOnly, Logger: past.Logger(), HTTPJobsAllow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})
	if err != nil {
		return err
	}
	server := httptest.NewServer(node)
	r.atEnd(server.Close)
	r.atEnd(func() { _ = node.Stop(ctx) })
	r.schedulers = append(r.schedulers, node)
	r.pools = append(r.pools, db)
	r.urls = append(r.urls, server.URL)
	return node.Start(ctx)
}

func (r *rig) sinks() (map[string]job.Sink, error) {
	if !r.sink {
		return nil, nil
	}
	dir, err := r.tempDir()
	if err != nil {
		return nil, err
	}
	file, err := filesink.New(filesink.Config{Path: filepath.Join(dir, "events.jsonl")})
	if err == nil {
		r.atEnd(func() { _ = file.Close() })
	}
	return map[string]job.Sink{"file": file}, err
}

func (r *rig) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "belfry-bench-")
	r.atEnd(func() { _ = os.RemoveAll(dir) })
	return dir, err
}

// arrive is the body of every handler. run is nil except in Go.
func (r *rig) arrive(label string, at time.Time, run *job.Run) (err error) {
	f := parseLabel(label)
	if r.behave != nil {
		err = r.behave(&f, run)
	}
	r.note(f, at)
	return err
}

// begin waits for the start of the timed part, and returns what ends it.
func (r *rig) begin(at time.Time) (end func() usage, err error) {
	time.Sleep(time.Until(at) - 50*time.Millisecond)
	if r.profile != "" {
		file, err := os.Create(r.profile)
		if err != nil {
			return nil, err
		}
		r.atEnd(func() { _ = file.Close() })
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, err
		}
	}
	before := usageNow()
	return func() usage {
		defer pprof.StopCPUProfile()
		return before.since()
	}, nil
}

// unstored counts how many of that many runs have not been stored as successes.
func (r *rig) unstored(ctx context.Context, runs int) int {
	table, sum := "runs WHERE state = 'succeeded' AND parent_id = 0 AND", "COUNT(*)"
	if r.purged { // they may be gone again, but were tallied after their commit
		table, sum = "tallies WHERE span = 3600000 AND", "COALESCE(SUM(succeeded), 0)"
	}
	query := "SELECT " + sum + " FROM " + r.prefix + table + " executor_id = (SELECT id FROM " + r.prefix + "executors WHERE name_key = ?)"
	return runs - await(ctx, func() (stored int) {
		r.db.Raw(query, r.name).Scan(&stored) // a failure shows as none
		return stored
	}, runs, time.Now())
}
