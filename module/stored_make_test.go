package module_test

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

var remake = flag.Bool("remake", false, "write the stored databases of the current schema version")

const remakeCommand = "BELFRY_TEST_DB=sqlite,mariadb,postgres go test ./module -run TestMakeStoredDatabases -remake"

// Without -remake, the databases go to a temporary folder.
func TestMakeStoredDatabases(t *testing.T) {
	t.Parallel()
	for _, kind := range testdb.Kinds(t) {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			parent := t.TempDir()
			if *remake {
				parent = "testdata/stored"
			}
			maker, reader := site{t, testdb.URL(t, kind), new(atomic.Int64)}, site{t, testdb.URL(t, kind), new(atomic.Int64)}
			reader.checkStored(maker.makeStored(parent))
		})
	}
}

// makeStored uses a scheduler, and writes out its tables as a crash would leave them. It returns the folder of their version.
func (s site) makeStored(parent string) string {
	secrets := s.makeHistory()
	s.countLogs()
	var db *gorm.DB
	n := s.makeLiveWork(lendsDB(&db))
	tx := db.Begin()
	defer tx.Rollback()
	s.ok(second(n.TriggerTx(tx, job.Trigger{Job: ref("posted")})))

	schema, err := module.SchemaSQL(db.Name(), "")
	s.ok(err)
	text := secrets + "\n" + schema + "\n" + storedRowsMark
	tables, err := tx.Migrator().GetTables()
	s.ok(err)
	slices.Sort(tables)
	for _, table := range tables {
		text += s.dumpTable(tx, table)
	}
	var version int
	s.ok(tx.Raw("SELECT MAX(version) FROM belfry_migrations").Scan(&version).Error)
	folder := filepath.Join(parent, fmt.Sprint(version))
	s.ok(os.MkdirAll(folder, 0o755))
	s.ok(os.WriteFile(filepath.Join(folder, db.Name()+".sql"), []byte(text), 0o644))
	return folder
}

// makeHistory returns, as comments, the secrets that were made and are stored only as hashes.
func (s site) makeHistory() string {
	mail := &inbox{site: s}
	mail.down.Store(true)
	n, c := s.crewNode(storedConfig, mail.as("mail"))
	ctx := s.Context()
	s.ok(second(n.Apply(ctx, storedManifest("http://"+storedTarget, "echo first"))))
	s.ok(second(n.Apply(ctx, storedManifest("http://"+storedTarget, "echo second"))))
	s.ok(n.PauseJob(ctx, ref("billing/clean")))
	n.imports(storedImport())

	c.fail("flaky")
	n.reaches(n.triggered(storedTrigger()).ID, job.Succeeded)
	n.reaches(n.trigger("flaky"), job.Failed)
	n.reaches(n.trigger("sharded"), job.Succeeded)
	n.reaches(n.trigger("flow"), job.Succeeded)
	s.eventually("an alert could not be sent", func() bool { return mail.tries.Load() > 0 })

	s.ok(n.SaveRole(ctx, job.Role{Name: "starter", Permissions: []job.Permission{job.MayRead, job.MayTrigger}}))
	s.ok(n.CreateAccount(ctx, "Alice", goodPassword))
	s.ok(n.Bind(ctx, grant("account:alice", "starter", "")))
	n.trySignIn("alice", "a wrong password")
	secrets := fmt.Sprintf("-- token: %s\n-- cookie: %s\n", n.newToken(n, "deploy", "starter", "shop"), n.signIn("alice", goodPassword)[1])
	s.ok(n.Stop(ctx))
	return "-- Made by " + remakeCommand + "\n" + secrets
}

// countLogs runs a node whose log budget is just full, since only then is each job's share of it stored.
func (s site) countLogs() {
	var used int64
	s.ok(testdb.Open(s, s.url).Raw("SELECT SUM(value) FROM belfry_counters WHERE name LIKE 'log_bytes:%'").Scan(&used).Error)
	n, _ := s.crewNode(storedConfig, withLogBudget(used))
	rows := s.rowCounter()
	s.eventually("the logs are counted", func() bool { return rows("belfry_log_usage") > 0 })
	s.ok(n.Stop(s.Context()))
}

// makeLiveWork starts a node without channels, so that what it raises stays where it is.
func (s site) makeLiveWork(change func(*module.Config)) node {
	n, c := s.crewNode(storedConfig, change)
	c.fail("flaky")
	n.reaches(n.trigger("flaky"), job.Failed)
	for _, name := range []string{"long", "load", "nightly", "sharded#1"} {
		c.hold(name)
	}
	n.awaitLogged(n.trigger("long"), "try 1")
	n.trigger("long")
	n.triggered(job.Trigger{Job: ref("later"), Delay: time.Hour})
	n.hasAttempts(n.trigger("sharded"), "succeeded running succeeded")
	n.hasSteps(n.trigger("flow"), "succeeded running")
	s.ok(second(n.StartBackfill(s.Context(), job.Backfill{Job: ref("nightly"), From: "2030-02-04", To: "2030-02-07"})))
	rows := s.rowCounter()
	s.eventually("all is at rest and tallied", func() bool {
		return rows("belfry_runs WHERE phase = 5") == 4 && rows("belfry_inbox") == 0 && rows("belfry_tallies") > 0
	})
	return n
}

// dumpTable replaces the rows that the schema's own statements insert.
func (s site) dumpTable(tx *gorm.DB, table string) string {
	rows, err := tx.Raw("SELECT * FROM " + table + " ORDER BY 1").Rows()
	s.ok(err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	s.ok(err)
	var names, lines []string
	var cells []any
	for _, column := range columns {
		names, cells = append(names, column.Name()), append(cells, new(sql.NullString))
	}
	for rows.Next() {
		s.ok(rows.Scan(cells...))
		var values []string
		for i, cell := range cells {
			values = append(values, sqlLiteral(tx.Name(), columns[i].DatabaseTypeName(), *cell.(*sql.NullString)))
		}
		lines = append(lines, "("+strings.Join(values, ", ")+")")
	}
	s.ok(rows.Err())
	if len(lines) == 0 {
		// A database that is kept must show later versions a row of every table.
		report := s.Logf
		if *remake {
			report = s.Fatalf
		}
		report("nothing has put a row into %s", table)
		return ""
	}
	return fmt.Sprintf("DELETE FROM %s;\n\nINSERT INTO %[1]s (%s) VALUES\n%s;\n\n", table, strings.Join(names, ", "), strings.Join(lines, ",\n"))
}

func sqlLiteral(dialect, columnType string, value sql.NullString) string {
	switch {
	case !value.Valid:
		return "NULL"
	case strings.Contains(columnType, "INT"), strings.HasPrefix(columnType, "BOOL"):
		return value.String
	case dialect == "mysql":
		value.String = strings.ReplaceAll(value.String, `\`, `\\`)
	}
	return "'" + strings.ReplaceAll(value.String, "'", "''") + "'"
}
