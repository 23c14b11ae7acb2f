package store

import (
	"database/sql"
	"os"
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func onEachDB(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	testdb.Each(t, test)
}

// onEachServer leaves out SQLite, which has one writer at a time.
func onEachServer(t *testing.T, test func(t *testing.T, s *Store)) {
	t.Parallel()
	for _, kind := range testdb.Kinds(t) {
		if kind == testdb.SQLite {
			continue
		}
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, prepared(t, testdb.Open(t, testdb.URL(t, kind))))
		})
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%.1000s", err)
	}
}

// refused checks that there is an error, and that its text has each of the parts.
func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Fatalf("want an error with %q, got %v", parts, err)
	}
}

func newStore(t *testing.T, host *gorm.DB) *Store {
	t.Helper()
	s, err := New(host, "belfry_", 8)
	ok(t, err)
	t.Cleanup(s.Close)
	return s
}

func prepared(t *testing.T, host *gorm.DB) *Store {
	t.Helper()
	s := newStore(t, host)
	ok(t, s.Prepare(t.Context(), true))
	return s
}

// openLimited opens a host's pool of a given size, where zero is no limit.
func openLimited(t *testing.T, url string, size int) (*gorm.DB, *sql.DB) {
	t.Helper()
	db := testdb.Open(t, url)
	pool, err := db.DB()
	ok(t, err)
	pool.SetMaxOpenConns(size)
	return db, pool
}

func count(t *testing.T, s *Store, name Counter) int64 {
	t.Helper()
	n, err := Get(t.Context(), s, func(c *Conn) (int64, error) { return c.Count(name) })
	ok(t, err)
	return n
}
