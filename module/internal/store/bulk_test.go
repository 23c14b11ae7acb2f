package store

import (
	"cmp"
	"database/sql"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	sqlitedriver "github.com/libtnb/sqlite"
	mysqldriver "gorm.io/driver/mysql"
	postgresdriver "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// onEachPool runs a test on the pools that hosts have: ours, and those opened as GORM's manual shows.
func onEachPool(t *testing.T, test func(*testing.T, *Store)) {
	t.Parallel()
	type pool struct {
		name string
		open func(*testing.T, string) *gorm.DB
	}
	ours := pool{"ours", func(t *testing.T, address string) *gorm.DB { return testdb.Open(t, address) }}
	plain := func(name, params string, prepare bool) pool {
		return pool{name, func(t *testing.T, address string) *gorm.DB { return openPlainly(t, address, params, prepare) }}
	}
	mysqls := []pool{
		ours, plain("plain", "charset=utf8mb4&parseTime=True&loc=Local", false), plain("found rows", "clientFoundRows=true", true),
		plain("utf8mb3", "charset=utf8", false), plain("ansi", "interpolateParams=true&sql_mode=%27ANSI,NO_BACKSLASH_ESCAPES%27", false),
	}
	pools := map[testdb.Kind][]pool{
		testdb.MariaDB: mysqls, testdb.MySQL: mysqls,
		testdb.Postgres: {ours, plain("prepared", "", true), plain("simple protocol", "&default_query_exec_mode=simple_protocol", false)},
		testdb.SQLite:   {ours, plain("prepared", "", true)},
	}
	for _, kind := range testdb.Kinds(t) {
		for _, p := range pools[kind] {
			t.Run(string(kind)+" "+p.name, func(t *testing.T) {
				t.Parallel()
				test(t, prepared(t, p.open(t, testdb.URL(t, kind))))
			})
		}
	}
}

func openPlainly(t *testing.T, address, params string, prepare bool) *gorm.DB {
	u, err := url.Parse(address)
	ok(t, err)
	dialector := sqlitedriver.Open(u.Path)
	switch u.Scheme {
	case "mysql":
		dialector = mysqldriver.Open(fmt.Sprintf("%s@tcp(%s)%s?%s", u.User, u.Host, u.Path, params))
	case "postgres":
		dialector = postgresdriver.Open(address + params)
	}
	db, err := gorm.Open(dialector, &gorm.Config{PrepareStmt: prepare, Logger: logger.Discard})
	ok(t, err)
	pool, err := db.DB()
	ok(t, err)
	t.Cleanup(func() { pool.Close() })
	return db
}

func awkwardTexts() []string {
	return []string{
		"", " ", "plain", "Plain", "trailing ", "007", "1e3", "NULL", "null", `it's`, `''`, `"quoted"`, "`tick`", `\`, `\\`, `\'`, `\"`, `\x41`, `\N`,
		"?", "a ? b ??", "$1", "$$", "@name", ":name", "~", "~runs", "{id}", "{a,b}", "a,b", "%_", "-- note", "/* note */", "a;b",
		"line\nbreak\r\n\ttab\x1a", "😀👩‍👩‍👧", "定时任务", "é", "e\u0301", "\uFFFD",
	}
}

func TestRowsComeBackAsTheyWereWritten(t *testing.T) {
	texts := awkwardTexts()
	long := strings.Repeat(`'\"?😀`, job.MaxParamsBytes/8)
	// fill gives a row values that depend on n.
	fill := func(r *rules.Run, n int) {
		text := func(shift int) string { return texts[(n+shift)%len(texts)] }
		r.Params, r.Output, r.Address, r.Verbatim, r.EndedAt, r.DueAt = text(0), text(1), text(2), n%2 == 0, int64(n%3)-1, rules.Never-int64(n)
		if n%100 == 0 { // together they need several statements
			r.Params, r.Output = long, strings.Repeat("w", job.MaxResultBytes)
		}
	}
	onEachPool(t, func(t *testing.T, s *Store) {
		rows, ids := make([]*rules.Run, 2000), make([]int64, 2000)
		for i := range rows {
			ids[i] = 1<<52 + int64(i)
			rows[i] = &rules.Run{ID: ids[i], JobID: 1, PartitionNo: 2, Slot: ids[i], State: job.Succeeded}
			fill(rows[i], i)
		}
		check := func(after string) {
			stored, err := Get(t.Context(), s, func(c *Conn) ([]*rules.Run, error) { return c.Runs(ids) })
			ok(t, err)
			if len(stored) != len(rows) {
				t.Fatalf("after the %s there are %d rows", after, len(stored))
			}
			slices.SortFunc(stored, func(a, b *rules.Run) int { return cmp.Compare(a.ID, b.ID) })
			for i, row := range stored {
				if *row != *rows[i] {
					t.Fatalf("after the %s\ngot  %.600s\nwant %.600s", after, fmt.Sprintf("%+v", *row), fmt.Sprintf("%+v", *rows[i]))
				}
			}
		}
		ok(t, s.Tx(t.Context(), func(c *Conn) error { return insertRows(c, c.runs, rows) }))
		check("insert")

		edits := make([]Edit[rules.Run], len(rows))
		for i, was := range rows {
			rows[i] = new(*was)
			if edits[i] = (Edit[rules.Run]{Was: was, Now: rows[i]}); i%7 != 0 {
				fill(rows[i], i+1)
			}
		}
		ok(t, s.Tx(t.Context(), func(c *Conn) error { return updateRows(c, c.runs, edits, nil) }))
		check("update")
	})
}

func TestNamesAreMatchedExactly(t *testing.T) {
	onEachPool(t, func(t *testing.T, s *Store) {
		var rows []*Job
		for i, text := range awkwardTexts() {
			row := &Job{ID: int64(i + 1), ExecutorID: 1, ExecutorKey: "商店", NameKey: text, Handler: text}
			if i%2 == 1 { // the others are NULL, and the text "NULL" is among these
				row.SoleHandler = sql.NullString{String: text, Valid: true}
			}
			rows = append(rows, row)
		}
		ok(t, s.Tx(t.Context(), func(c *Conn) error { return c.WriteJobs(rows, nil) }))
		for _, want := range rows {
			found, err := Get(t.Context(), s, func(c *Conn) ([]*Job, error) { return c.JobsNamed("商店", []string{want.NameKey, "absent"}) })
			ok(t, err)
			if len(found) != 1 || *found[0] != *want {
				t.Errorf("%q finds %d rows: %+v", want.NameKey, len(found), found)
			}
		}

		for what, twin := range map[string]*Job{
			"name":    {ID: 900, ExecutorID: 1, ExecutorKey: "商店", NameKey: rows[1].NameKey},
			"handler": {ID: 901, ExecutorID: 1, ExecutorKey: "商店", NameKey: "other", SoleHandler: rows[1].SoleHandler},
		} {
			if err := s.Tx(t.Context(), func(c *Conn) error { return c.WriteJobs([]*Job{twin}, nil) }); !Retryable(err) {
				t.Errorf("a second row with one %s: want a broken constraint, got %v", what, err)
			}
		}
	})
}

func TestAJobStateThatChangedMeanwhileIsNotOverwritten(t *testing.T) {
	onEachPool(t, func(t *testing.T, s *Store) {
		write := func(added []*rules.JobState, changed ...Edit[rules.JobState]) error {
			return s.Tx(t.Context(), func(c *Conn) error { return c.writeStates(changes[rules.JobState]{added, changed}) })
		}
		a, b := &rules.JobState{ID: 1, JobID: 1, Version: 1, StoredRuns: 5}, &rules.JobState{ID: 2, JobID: 2, Version: 2, StoredRuns: 9}
		ok(t, write([]*rules.JobState{a, b}))
		winner := &rules.JobState{ID: 2, JobID: 2, Version: 3, StoredRuns: 7, Cursors: "[1]"}
		ok(t, write(nil, Edit[rules.JobState]{b, winner}))
		if err := write(nil, Edit[rules.JobState]{a, &rules.JobState{ID: 1, JobID: 1, Version: 4}}, Edit[rules.JobState]{b, &rules.JobState{ID: 2, JobID: 2, Version: 4}}); !Retryable(err) {
			t.Fatalf("want a lost race, got %v", err)
		}
		states, err := Get(t.Context(), s, func(c *Conn) ([]*rules.JobState, error) { return c.JobStates([]int64{1, 2}) })
		ok(t, err)
		slices.SortFunc(states, func(a, b *rules.JobState) int { return cmp.Compare(a.JobID, b.JobID) })
		if *states[0] != *a || *states[1] != *winner {
			t.Errorf("stored %+v and %+v", *states[0], *states[1])
		}
	})
}
