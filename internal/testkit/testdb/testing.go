package testdb

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module/database"
)

func allKinds() []Kind { return []Kind{SQLite, MariaDB, MySQL, Postgres} }

// shared starts the test binary's server of each kind on first use. Main sets
// it before any test runs.
var shared map[Kind]func() (*Server, error)

// Main runs the tests and then stops the servers they shared. A package that
// calls URL or Each needs it:
//
//	func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }
func Main(m *testing.M) int {
	started := make(chan *Server, len(allKinds()))
	shared = map[Kind]func() (*Server, error){}
	for _, kind := range allKinds() {
		shared[kind] = sync.OnceValues(func() (*Server, error) {
			server, err := Start(kind, Options{})
			if err == nil {
				started <- server
			}
			return server, err
		})
	}
	code := m.Run()
	close(started)
	for server := range started {
		server.Stop()
	}
	return code
}

// URL returns a new, empty database on the test binary's shared server.
func URL(t testing.TB, kind Kind) string {
	t.Helper()
	needServer(t, kind)
	start, ok := shared[kind]
	if !ok {
		t.Fatalf("no shared %q server: call testdb.Main from TestMain, and use one of %v", kind, allKinds())
	}
	server, err := start()
	check(t, err)
	url, err := server.NewDatabase()
	check(t, err)
	return url
}

// Open connects to url until the test ends.
func Open(t testing.TB, url string) *gorm.DB {
	t.Helper()
	db, err := database.Open(url)
	check(t, err)
	pool, err := db.DB()
	check(t, err)
	t.Cleanup(func() { pool.Close() })
	return db
}

// Kinds returns the kinds that BELFRY_TEST_DB lists, or else all four, or SQLite alone if [need.OnlyGo].
func Kinds(t testing.TB) []Kind {
	t.Helper()
	if need.OnlyGo() {
		return []Kind{SQLite}
	}
	list := os.Getenv("BELFRY_TEST_DB")
	if list == "" {
		return allKinds()
	}
	var kinds []Kind
	for name := range strings.SplitSeq(list, ",") {
		kind := Kind(strings.TrimSpace(name))
		if !slices.Contains(allKinds(), kind) {
			t.Fatalf("BELFRY_TEST_DB names %q; list some of %v, with commas between", name, allKinds())
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

// Each runs test on a new database of each of Kinds, in parallel subtests
// named after the kind.
func Each(t *testing.T, test func(t *testing.T, url string)) {
	t.Helper()
	for _, kind := range Kinds(t) {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, URL(t, kind))
		})
	}
}

// Own starts a server for this test alone, and stops it when the test ends.
func Own(t testing.TB, kind Kind, opts Options) *Server {
	t.Helper()
	needServer(t, kind)
	server, err := Start(kind, opts)
	check(t, err)
	t.Cleanup(server.Stop)
	return server
}

func needServer(t testing.TB, kind Kind) {
	t.Helper()
	if kind != SQLite {
		need.MoreThanGo(t, string(kind))
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if missing, ok := errors.AsType[*MissingError](err); ok {
		need.Missing(t, missing.What, missing.HowToInstall)
	}
	if err != nil {
		t.Fatal(err)
	}
}
