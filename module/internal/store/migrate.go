package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
)

// SchemaSQL returns the statements that bring an empty or older database to the current schema.
func SchemaSQL(dialectName, prefix string) (string, error) {
	d, err := dialectNamed(dialectName)
	if err != nil {
		return "", err
	}
	if err := checkPrefix(prefix); err != nil {
		return "", err
	}
	s := &Store{dialect: d, traits: d.traits(), prefix: prefix}
	statements := s.createMigrations()
	for i, m := range migrations() {
		statements = append(statements, d.script(s, i+1, m)...)
	}
	return strings.Join(statements, ";\n\n") + ";\n", nil
}

func (s *Store) createMigrations() []string {
	return s.create(table{name: "migrations", key: "version", columns: "version oldest"})
}

// statementsOf returns a migration's statements, and last the one that records it.
func (s *Store) statementsOf(version int, m migration) []string {
	record := fmt.Sprintf("INSERT INTO ~migrations (version, oldest) VALUES (%d, %d)", version, m.oldest)
	return append(m.statements(s), s.ignoringDuplicates(s.sql(record)))
}

func (s *Store) statementsAfter(version int64, all []migration) []string {
	statements := s.createMigrations()
	for i := int(version); i < len(all); i++ {
		statements = append(statements, s.statementsOf(i+1, all[i])...)
	}
	return statements
}

// Prepare checks the server, the schema and the rights, and migrates the schema if it may.
// Several nodes can do so at once.
func (s *Store) Prepare(ctx context.Context, migrate bool) error {
	err := s.prepare(ctx, migrate, migrations())
	if err == nil || s.isDenial(err) {
		return cmp.Or(s.CheckRights(ctx), err)
	}
	return err
}

func (s *Store) prepare(ctx context.Context, migrate bool, all []migration) error {
	if err := s.Read(ctx, (*Conn).checkDriver); err != nil {
		return err
	}
	if err := s.Read(ctx, s.dialect.inspect); err != nil {
		return err
	}
	known := int64(len(all))
	version, err := Get(ctx, s, func(c *Conn) (int64, error) { return c.usableVersion(known) })
	if err != nil || version >= known {
		return err
	}
	if !migrate {
		return fmt.Errorf("the database has schema version %d and this Belfry needs %d, but migrations are switched off; "+
			"run the SQL that `belfry schema` prints", version, known)
	}
	for {
		// It can lose a deadlock to an older node that is still running, or give up waiting for SQLite's writer.
		err := s.exclusively(ctx, func(c *Conn) error { return c.migrate(all) })
		if !Retryable(err) || wait.Sleep(ctx, 100*time.Millisecond) != nil {
			return err
		}
	}
}

func (c *Conn) migrate(all []migration) error {
	known := int64(len(all))
	version, err := c.usableVersion(known)
	if err != nil || version >= known {
		return err
	}
	for _, statement := range c.statementsAfter(version, all) {
		if err := c.db.Exec(statement).Error; err != nil {
			return fmt.Errorf("migrate from schema version %d: %w", version, err)
		}
	}
	return nil
}

// usableVersion returns the schema's version, or an error if it has moved beyond what this code can use.
func (c *Conn) usableVersion(known int64) (int64, error) {
	var tables int64
	if err := c.db.Raw(c.traits.countTables, c.prefix+"migrations").Scan(&tables).Error; err != nil || tables == 0 {
		return 0, err
	}
	var latest struct{ Version, Oldest int64 }
	err := c.db.Raw(c.sql("SELECT version, oldest FROM ~migrations ORDER BY version DESC LIMIT 1")).Scan(&latest).Error
	if err == nil && latest.Oldest > known {
		err = fmt.Errorf("the database has schema version %d, which needs a Belfry that knows version %d or later; "+
			"this one knows %d, so upgrade it or restore a backup", latest.Version, latest.Oldest, known)
	}
	return latest.Version, err
}

// exclusively runs fn while no other node migrates these tables.
func (s *Store) exclusively(ctx context.Context, fn func(*Conn) error) error {
	return s.dialect.exclusively(context.WithValue(ctx, migrating{}, true), s, fn)
}
