// Package store holds all of Belfry's SQL, and is the only package that knows
// the dialects. It links no driver: it borrows the host's pool.
//
// Instants are milliseconds since the epoch, on the database's clock.
package store

import (
	"database/sql"
	"fmt"
	"maps"
	"regexp"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// Store is Belfry's share of a database.
type Store struct {
	pool    *sql.DB
	orm     *gorm.DB
	dialect dialect
	traits  traits
	prefix  string

	// slots bounds the connections borrowed for ordinary work.
	slots chan struct{}
	// writer queues an embedded database's transactions fairly; SQLite's own busy handler only sleeps and tries again.
	writer chan struct{}

	kept     keptLoans
	sessions sessions
	// unprepared is the argument that keeps pgx from preparing a statement, once a pooler has been seen.
	unprepared atomic.Value
	denial     atomic.Pointer[Denial]

	// reserve is whether the pool can spare a connection for the lease alone.
	reserve   bool
	leaseMu   sync.Mutex
	leaseConn *sql.Conn

	runs, liveRows, states, attempts, jobs, scripts, logs, keys, audit, instances, inbox, backfills, raised, alerts, tallies *layout

	// columns maps a row type to its columns.
	columns sync.Map

	auditMu sync.Mutex
	auditID int64
}

var validPrefix = regexp.MustCompile(`^[a-z][a-z0-9_]{0,29}$`)

func checkPrefix(prefix string) error {
	if !validPrefix.MatchString(prefix) {
		return job.Invalid("TablePrefix", "%q must be 1 to 30 lower-case letters, digits or underscores, starting with a letter", prefix)
	}
	return nil
}

// New borrows at most maxConns connections, and at most half, of the host's pool. It does not connect.
func New(host *gorm.DB, prefix string, maxConns int) (*Store, error) {
	if err := checkPrefix(prefix); err != nil {
		return nil, err
	}
	d, err := dialectNamed(host.Name())
	if err != nil {
		return nil, err
	}
	pool, err := host.DB()
	if err != nil {
		return nil, fmt.Errorf("get the connection pool: %w", err)
	}
	orm, err := gorm.Open(borrowed{host.Dialector, host, pool}, &gorm.Config{
		NamingStrategy:         schema.NamingStrategy{TablePrefix: prefix},
		Logger:                 logger.Discard,
		SkipDefaultTransaction: true,
		DisableAutomaticPing:   true,
	})
	if err != nil {
		return nil, err
	}
	if limit := pool.Stats().MaxOpenConnections; limit > 0 {
		maxConns = min(maxConns, max(1, limit/2))
	}
	traits := d.traits()
	s := &Store{
		pool: pool, orm: orm, dialect: d, traits: traits, prefix: prefix,
		writer:  make(chan struct{}, 1),
		reserve: maxConns > 1 && !traits.embedded,

		runs:      layoutOf[rules.Run](prefix + "runs"),
		liveRows:  layoutOf[liveRow](prefix + "live"),
		states:    layoutOf[rules.JobState](prefix + "states"),
		attempts:  layoutOf[rules.Attempt](prefix + "attempts"),
		jobs:      layoutOf[Job](prefix + "jobs"),
		logs:      layoutOf[Log](prefix + "logs"),
		keys:      layoutOf[rules.TriggerKey](prefix + "trigger_keys"),
		scripts:   layoutOf[Script](prefix + "scripts"),
		audit:     layoutOf[rules.Audit](prefix + "audit"),
		instances: layoutOf[Instance](prefix + "instances"),
		inbox:     layoutOf[rules.Message](prefix + "inbox"),
		backfills: layoutOf[rules.Backfill](prefix + "backfills"),
		raised:    layoutOf[rules.Alert](prefix + "raised"),
		alerts:    layoutOf[Alert](prefix + "alerts"),
		tallies:   layoutOf[Tally](prefix + "tallies"),
	}
	if s.reserve {
		maxConns--
	}
	s.slots = make(chan struct{}, maxConns)
	return s, nil
}

// borrowed speaks the host's dialect over the host's pool, without the
// callbacks, plugins and logger that any session of the host's DB would run.
type borrowed struct {
	gorm.Dialector
	host *gorm.DB
	pool *sql.DB
}

func (b borrowed) Initialize(db *gorm.DB) error {
	callbacks.RegisterDefaultCallbacks(db, &callbacks.Config{})
	maps.Copy(db.ClauseBuilders, b.host.ClauseBuilders)
	db.ConnPool = b.pool
	return nil
}
