package store

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestSixNodesMigrateAtOnce(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		migrateWithSixNodes(t, url)
		var versions []int64
		ok(t, testdb.Open(t, url).Raw("SELECT version FROM belfry_migrations").Scan(&versions).Error)
		if len(versions) != len(migrations()) {
			t.Errorf("the recorded versions are %v", versions)
		}
		if first := count(t, prepared(t, testdb.Open(t, url)), JobIDs); first != 1_000_000_000 {
			t.Errorf("job ids start at %d", first)
		}
	})
}

func TestPrintedSQLStandsInForMigrating(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		db := testdb.Open(t, url)
		s := newStore(t, db)
		refused(t, s.Prepare(t.Context(), false), "migrations are switched off", "belfry schema")
		if tables, err := db.Migrator().GetTables(); err != nil || len(tables) > 0 {
			t.Fatalf("it made %v without leave (%v)", tables, err)
		}

		script, err := SchemaSQL(db.Name(), "belfry_")
		ok(t, err)
		for round := range int64(2) { // the second must keep the data
			for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
				ok(t, db.Exec(statement).Error)
			}
			ok(t, s.Prepare(t.Context(), false))
			if got := count(t, s, Catalog); got != round {
				t.Fatalf("the counter is %d in round %d", got, round)
			}
			ok(t, s.Tx(t.Context(), func(c *Conn) error { return c.Bump(Catalog, 1) }))
		}
		tables, err := db.Migrator().GetTables()
		ok(t, err)
		if slices.ContainsFunc(tables, func(name string) bool { return !strings.HasPrefix(name, "belfry_") }) {
			t.Errorf("a table has no prefix: %v", tables)
		}
	})
}

func TestSchemaSQLRefusesWhatItCannotPrint(t *testing.T) {
	_, err := SchemaSQL("oracle", "belfry_")
	refused(t, err, "oracle", "mysql, postgres or sqlite")
	_, err = SchemaSQL("mysql", "my-jobs")
	refused(t, err, "TablePrefix")
}

func TestOldCodeUsesANewerSchemaOnlyIfThatAllowsIt(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		db := testdb.Open(t, url)
		s := prepared(t, db)
		current := int64(len(migrations()))
		addTable := func(s *Store) []string { return s.create(table{name: "extras", key: "id", columns: "id"}) }

		compatible := append(migrations(), migration{oldest: current, statements: addTable})
		refused(t, s.prepare(t.Context(), false, compatible), "migrations are switched off")
		ok(t, s.prepare(t.Context(), true, compatible))
		if !db.Migrator().HasTable("belfry_extras") {
			t.Fatal("the later migration did not run")
		}
		ok(t, s.Prepare(t.Context(), true))

		ok(t, s.prepare(t.Context(), true, append(compatible, migration{oldest: current + 1, statements: addTable})))
		ok(t, s.prepare(t.Context(), true, compatible))
		for _, migrate := range []bool{true, false} {
			refused(t, s.Prepare(t.Context(), migrate), "the database has schema version", "upgrade it")
		}
	})
}

func TestStatementLoggingIsRefused(t *testing.T) {
	t.Parallel()
	for _, kind := range testdb.Kinds(t) {
		if kind != testdb.MariaDB && kind != testdb.MySQL {
			continue
		}
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			url, err := testdb.Own(t, kind, testdb.Options{Args: []string{"--log-bin=binlog", "--server-id=1", "--binlog-format=STATEMENT"}}).NewDatabase()
			ok(t, err)
			db := testdb.Open(t, url)
			refused(t, newStore(t, db).Prepare(t.Context(), true), "binlog_format=STATEMENT", "binlog_format=ROW")

			ok(t, db.Exec("SET GLOBAL binlog_format = 'ROW'").Error)
			prepared(t, testdb.Open(t, url))
		})
	}
}

func TestWhichServersCanSkipLockedRows(t *testing.T) {
	for version, want := range map[string]bool{
		"5.7.44-log": false, "8.0.36": true, "9.1.0": true, "8.0.11-TiDB-v7.5.0": false,
		"10.5.23-MariaDB": false, "10.6.0-MariaDB-log": true, "11.4.2-MariaDB-ubu2404": true,
	} {
		if got := hasSkipLocked(version); got != want {
			t.Errorf("%s: got %t", version, got)
		}
	}
}

func TestUnfitConnectionsAreRefused(t *testing.T) {
	t.Parallel()
	for _, kind := range testdb.Kinds(t) {
		if kind == testdb.MariaDB || kind == testdb.MySQL {
			t.Run(string(kind), func(t *testing.T) {
				db := testdb.Open(t, testdb.URL(t, kind)+"?autocommit=0")
				refused(t, newStore(t, db).Prepare(t.Context(), true), "autocommit")
				db = testdb.Open(t, testdb.URL(t, kind)+"?sql_mode=PAD_CHAR_TO_FULL_LENGTH")
				refused(t, newStore(t, db).Prepare(t.Context(), true), "PAD_CHAR_TO_FULL_LENGTH")
				db, _ = openLimited(t, testdb.URL(t, kind), 1)
				if err := errors.Join(db.Exec("CREATE DATABASE gone").Error, db.Exec("USE gone").Error, db.Exec("DROP DATABASE gone").Error); err != nil {
					t.Fatal(err)
				}
				refused(t, newStore(t, db).Prepare(t.Context(), true), "no database selected")
			})
		}
	}
}

func TestAMigrationTakesAsLongAsItsCallerAllows(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		s := newStore(t, testdb.Open(t, url))
		ok(t, s.exclusively(t.Context(), func(c *Conn) error {
			if deadline, limited := c.db.Statement.Context.Deadline(); limited {
				t.Errorf("the migration would be cut off at %v", deadline)
			}
			return nil
		}))
	})
}
