package store

import (
	"context"
	"fmt"
	"strings"
)

var postgresTypes = columnTypes{integer: "BIGINT", key: `TEXT COLLATE "C"`, text: "TEXT", state: "VARCHAR(20)"}

func (postgres) create(t table) []string {
	create := t.create(postgresTypes)
	// A row that has room for its next version on its page is updated without touching an index.
	switch {
	case t.busy:
		create += " WITH (fillfactor = 50, autovacuum_vacuum_cost_delay = 0)"
	case t.updated:
		create += " WITH (fillfactor = 50)"
	}
	return append([]string{create}, t.createIndexes()...)
}

func (postgres) alter(a alteration) []string { return a.standard(postgresTypes) }

// script makes one statement of a migration. No line within it ends in a semicolon, so it stays whole where a script is split at those.
func (postgres) script(s *Store, version int, m migration) []string {
	return []string{fmt.Sprintf("DO $$ BEGIN IF NOT EXISTS (SELECT FROM %smigrations WHERE version = %d) THEN\n  %s\n; END IF; END $$",
		s.prefix, version, strings.Join(s.statementsOf(version, m), "\n; "))}
}

// exclusively waits for as long as another node migrates.
func (postgres) exclusively(ctx context.Context, s *Store, fn func(*Conn) error) error {
	return s.Tx(ctx, func(c *Conn) error {
		if err := c.do("SET LOCAL lock_timeout = 0"); err != nil {
			return err
		}
		if err := c.do("SELECT pg_advisory_xact_lock(hashtext(?))", "belfry "+c.prefix); err != nil {
			return err
		}
		return fn(c)
	})
}
