package store

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

func execScript(t *testing.T, db *gorm.DB, script string) {
	t.Helper()
	pool, err := db.DB()
	ok(t, err)
	for statement := range strings.SplitSeq(strings.TrimSpace(script), ";\n\n") {
		_, err := pool.Exec(statement)
		ok(t, err)
	}
}

// firstVersion returns a database of schema version 1 with work in every phase.
func firstVersion(t *testing.T, url string) *gorm.DB {
	t.Helper()
	db := testdb.Open(t, url)
	ok(t, newStore(t, db).prepare(t.Context(), true, migrations()[:1]))
	rows, err := os.ReadFile("../../testdata/phases/rows.sql")
	ok(t, err)
	execScript(t, db, string(rows))
	if db.Migrator().HasTable("belfry_live") {
		execScript(t, db, "INSERT INTO belfry_live SELECT id, phase, live_job, due_at FROM belfry_runs WHERE phase > 0")
	}
	return db
}

// contents returns a line for each table, and for each of its rows.
func contents(t *testing.T, db *gorm.DB) (lines []string) {
	t.Helper()
	tables, err := db.Migrator().GetTables()
	ok(t, err)
	for _, table := range tables {
		var rows []map[string]any
		ok(t, db.Raw("SELECT * FROM "+table).Scan(&rows).Error)
		lines = append(lines, table)
		for _, row := range rows {
			lines = append(lines, fmt.Sprint(table, row))
		}
	}
	return lines
}

func TestEveryWayOfUpgradingGivesTheSameRows(t *testing.T) {
	ways := map[string]func(t *testing.T, url string){
		"interrupted after each statement": interruptAfterEachStatement,
		"by six nodes at once":             migrateWithSixNodes,
		"by the script, twice": func(t *testing.T, url string) {
			db := testdb.Open(t, url)
			script, err := SchemaSQL(db.Name(), "belfry_")
			ok(t, err)
			execScript(t, db, script)
			execScript(t, db, script)
		},
	}
	t.Parallel()
	for _, kind := range testdb.Kinds(t) {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			plain := firstVersion(t, testdb.URL(t, kind))
			prepared(t, plain)
			want := contents(t, plain)
			for name, upgrade := range ways {
				url := testdb.URL(t, kind)
				db := firstVersion(t, url)
				upgrade(t, url)
				got := contents(t, db)
				if len(got) != len(want) {
					t.Errorf("%s: there are %d tables and rows, want %d", name, len(got), len(want))
				}
				for _, line := range got {
					if !slices.Contains(want, line) {
						t.Errorf("%s: there is %s", name, line)
					}
				}
			}
		})
	}
}

// interruptAfterEachStatement starts again and again, and gets one statement further each time.
func interruptAfterEachStatement(t *testing.T, url string) {
	s := newStore(t, testdb.Open(t, url))
	for n := range len(secondSchema(s)) + 1 {
		all := migrations()
		all[1].statements = func(s *Store) []string { return append(secondSchema(s)[:n], "SELECT * FROM interruption") }
		refused(t, s.prepare(t.Context(), true, all), "interruption")
	}
	ok(t, s.Prepare(t.Context(), true))
}

func migrateWithSixNodes(t *testing.T, url string) {
	errs := make([]error, 6)
	var nodes sync.WaitGroup
	for i := range errs {
		s := newStore(t, testdb.Open(t, url))
		nodes.Go(func() { errs[i] = s.Prepare(t.Context(), true) })
	}
	nodes.Wait()
	for _, err := range errs {
		ok(t, err)
	}
}

func TestTheFirstReleaseIsFencedOut(t *testing.T) {
	// Each of its batches has one of these.
	batches := []string{
		"SELECT * FROM belfry_gates WHERE job_id IN (1) ORDER BY job_id",
		"UPDATE belfry_gates SET stamp = 1 WHERE job_id IN (1)",
		"INSERT INTO belfry_gates (job_id, cursors, routes) VALUES (2, '', '')",
	}
	const renewal = "UPDATE belfry_nodes SET lease_until = 1, steady_since = 1, unreachable = '', plugins = '' WHERE id = 1"
	onEachDB(t, func(t *testing.T, url string) {
		db := firstVersion(t, url)
		expect := func(when string, works bool, statements ...string) {
			for _, statement := range statements {
				if err := db.Exec(statement).Error; (err == nil) != works {
					t.Errorf("%s, %q gives %v", when, statement, err)
				}
			}
		}
		expect("at first", true, append(batches, renewal)...)
		s := newStore(t, db)
		if db.Name() == "mysql" { // elsewhere the whole migration takes effect at once
			statements := secondSchema(s)
			execScript(t, db, strings.Join(statements[:slices.Index(statements, "EXECUTE belfry_ddl")+1], ";\n\n"))
			expect("after the first change", false, batches...)
		}
		ok(t, s.Prepare(t.Context(), true))
		expect("afterwards", false, append(batches, renewal)...)
	})
}

func TestOldRowsAreConvertedInChunksToWhatIsRead(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		db := firstVersion(t, url)
		ok(t, db.Exec("UPDATE belfry_logs SET spared = TRUE").Error)
		s := prepared(t, db)
		var ids []int64
		ok(t, db.Raw("SELECT id FROM belfry_runs").Scan(&ids).Error)
		read := func() map[int64]rules.Run {
			rows, err := Get(t.Context(), s, func(c *Conn) ([]*rules.Run, error) { return c.Runs(ids) })
			ok(t, err)
			byID := map[int64]rules.Run{}
			for _, r := range rows {
				byID[r.ID] = *r
			}
			return byID
		}
		before, chunks := read(), 0
		for more := true; more; chunks++ {
			ok(t, s.Tx(t.Context(), func(c *Conn) (err error) {
				more, err = c.ConvertOldRows(5)
				return err
			}))
		}
		if chunks < len(ids)/5 || count(t, s, LastOldID) != 0 {
			t.Errorf("after %d chunks the cursor is at %d", chunks, count(t, s, LastOldID))
		}
		for id, got := range read() {
			want := before[id]
			want.PartitionNo = rules.PartitionOf(want.JobID)
			if got != want {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		}
		wrong := []string{"belfry_attempts WHERE partition_no = 0", "belfry_logs WHERE counted", "belfry_states WHERE partition_no <> job_id % 64 + 1"}
		if s.traits.liveTable != nil {
			wrong = append(wrong, "belfry_live WHERE partition_no = 0")
		}
		for _, from := range wrong {
			var rows int64
			ok(t, db.Raw("SELECT COUNT(*) FROM "+from).Scan(&rows).Error)
			if rows > 0 {
				t.Errorf("there are %d rows of %s", rows, from)
			}
		}
	})
}

func TestANewDatabaseHasNoOldRows(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		if last := count(t, prepared(t, testdb.Open(t, url)), LastOldID); last != 0 {
			t.Errorf("the cursor is at %d", last)
		}
	})
}

func TestTheConversionDoesNotUndoWhatABatchWritesMeanwhile(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *Store) {
		old := &rules.Run{ID: 1, JobID: 1, State: job.Failed, Outcome: job.Failed, Output: "out of paper"}
		ok(t, s.Tx(t.Context(), func(c *Conn) error { return insertRows(c, c.runs, []*rules.Run{old}) }))
		rerun := rules.Run{ID: 1, JobID: 1, PartitionNo: rules.PartitionOf(1), State: job.Succeeded, Output: "done"}
		conversion := make(chan error, 1)
		ok(t, s.Tx(t.Context(), func(batch *Conn) error {
			err := overwriteRows(batch, batch.runs, []Edit[rules.Run]{{old, &rerun}})
			go func() { conversion <- s.Tx(t.Context(), func(c *Conn) error { return c.convertRuns(1, 1) }) }()
			time.Sleep(300 * time.Millisecond) // for it to read the row as it was
			return err
		}))
		if err := <-conversion; !Retryable(err) && !IsLockTimeout(err) {
			ok(t, err)
		}
		rows, err := Get(t.Context(), s, func(c *Conn) ([]*rules.Run, error) { return c.Runs([]int64{1}) })
		ok(t, err)
		if *rows[0] != rerun {
			t.Errorf("stored %+v", *rows[0])
		}
	})
}
