package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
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
	s := &Store{dialect: d, prefix: prefix}
	return strings.Join(s.statementsAfter(0, migrations()), ";\n\n") + ";\n", nil
}

func (s *Store) statementsAfter(version int64, all []migration) []string {
	statements := s.create(table{name: "migrations", key: "version", columns: "version oldest"})
	for i, m := range all[version:] {
		statements = append(statements, m.statements(s)...)
		statements = append(statements, s.ignoringDuplicates(fmt.Sprintf(
			"INSERT INTO %smigrations (version, oldest) VALUES (%d, %d)", s.prefix, version+int64(i)+1, m.oldest)))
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
	if err := s.Read(ctx, (*Conn).inspect); err != nil {
		return err
	}
	if err := s.Read(ctx, (*Conn).readPacketLimit); err != nil {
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
	return s.exclusively(ctx, func(c *Conn) error {
		version, err := c.usableVersion(known)
		if err != nil || version >= known {
			return err
		}
		for _, statement := range s.statementsAfter(version, all) {
			if err := c.db.Exec(statement).Error; err != nil {
				return fmt.Errorf("migrate from schema version %d: %w", version, err)
			}
		}
		return nil
	})
}

// usableVersion returns the schema's version, or an error if it has moved beyond what this code can use.
func (c *Conn) usableVersion(known int64) (int64, error) {
	exists := map[dialect]string{
		mysql:    "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
		postgres: "SELECT COUNT(*) FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)",
		sqlite:   "SELECT COUNT(*) FROM sqlite_master WHERE name = ?",
	}[c.dialect]
	var tables int64
	if err := c.db.Raw(exists, c.prefix+"migrations").Scan(&tables).Error; err != nil || tables == 0 {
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
	ctx = context.WithValue(ctx, migrating{}, true)
	if s.dialect != mysql {
		return s.Tx(ctx, func(c *Conn) error {
			if s.dialect == postgres {
				if err := c.lockForMigration(); err != nil {
					return err
				}
			}
			return fn(c)
		})
	}
	const lock = "SHA2(CONCAT('belfry ', DATABASE(), ' ~'), 256)"
	return s.Read(ctx, func(c *Conn) (err error) {
		var granted int64
		if err := c.db.Raw(c.sql("SELECT GET_LOCK(" + lock + ", 50)")).Scan(&granted).Error; err != nil {
			return err
		}
		if granted != 1 {
			return errors.New("another node has been migrating the schema for 50 s; start again when it has finished")
		}
		defer func() {
			release := c.db.WithContext(context.WithoutCancel(ctx)).Exec(c.sql("DO RELEASE_LOCK(" + lock + ")"))
			err = errors.Join(err, release.Error)
		}()
		return fn(c)
	})
}

// lockForMigration waits for as long as another node migrates on PostgreSQL.
func (c *Conn) lockForMigration() error {
	err := c.do("SET LOCAL lock_timeout = 0")
	if err != nil {
		return err
	}
	return c.do("SELECT pg_advisory_xact_lock(hashtext(?))", "belfry "+c.prefix)
}
