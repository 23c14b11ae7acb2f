package store

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

const addCatalogAgain = "INSERT INTO belfry_counters (name) VALUES ('catalog')"

// isOnly checks that an error is of one kind and no other, also when it is wrapped or joined.
func isOnly(t *testing.T, err error, want errorKind) {
	t.Helper()
	if err == nil {
		t.Fatal("there was no error")
	}
	for _, form := range []error{err, fmt.Errorf("save: %w", err), fmt.Errorf("%w: %w", ErrInDoubt, err)} {
		for _, kind := range []errorKind{lostRace, lockTimeout, readOnly, denied} {
			found := findError(form, kind) != nil
			if found != (kind == want) {
				t.Errorf("%q is of kind %d: %t", form, kind, found)
			}
		}
	}
}

func TestADuplicateIsALostRace(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		db := testdb.Open(t, url)
		prepared(t, db)
		isOnly(t, db.Exec(addCatalogAgain).Error, lostRace)

		ok(t, db.Exec("INSERT INTO belfry_runs (id, params, output, error, step, late_result) VALUES (1, '', '', '', '', '')").Error)
		isOnly(t, db.Exec("INSERT INTO belfry_runs (id, params, output, error, step, late_result) VALUES (2, '', '', '', '', '')").Error, lostRace)
		isOnly(t, db.Exec("INSERT INTO belfry_counters (name, value) VALUES ('new', NULL)").Error, otherError)
	})
}

func TestADeadlockIsALostRace(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *Store) {
		var haveFirst, ended sync.WaitGroup
		haveFirst.Add(2)
		errs := make([]error, 2)
		for i, order := range [][]Counter{{Catalog, Fleet}, {Fleet, Catalog}} {
			ended.Go(func() {
				errs[i] = s.Tx(t.Context(), func(c *Conn) error {
					err := c.Bump(order[0], 1)
					haveFirst.Done()
					haveFirst.Wait()
					return errors.Join(err, c.Bump(order[1], 1))
				})
			})
		}
		ended.Wait()
		isOnly(t, errors.Join(errs...), lostRace)
	})
}

func TestABusySQLiteIsALostRace(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, testdb.SQLite)
	other, _ := openLimited(t, url, 1)
	ok(t, other.Exec("PRAGMA busy_timeout = 0").Error)
	ok(t, prepared(t, testdb.Open(t, url)).Tx(t.Context(), func(*Conn) error {
		isOnly(t, other.Exec("DELETE FROM belfry_counters").Error, lostRace)
		return nil
	}))
}

func TestAWriteInAReadOnlySessionIsRecognized(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *Store) {
		ok(t, s.Read(t.Context(), func(c *Conn) error {
			ok(t, c.do("START TRANSACTION READ ONLY"))
			isOnly(t, c.Bump(Catalog, 1), readOnly)
			return c.do("ROLLBACK")
		}))
	})
}

func TestAMissingRightIsRecognized(t *testing.T) {
	onEachDB(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		s := prepared(t, db)
		u, err := url.Parse(address)
		ok(t, err)
		switch db.Name() {
		case "mysql":
			ok(t, db.Exec("CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'secret'").Error)
			ok(t, db.Exec("GRANT SELECT ON "+u.Path[1:]+".* TO reader@'127.0.0.1'").Error)
		case "postgres":
			ok(t, db.Exec("CREATE USER reader PASSWORD 'secret'").Error)
		default:
			t.Skip("it has no users")
		}
		u.User = url.UserPassword("reader", "secret")
		err = testdb.Open(t, u.String()).Exec(addCatalogAgain).Error
		isOnly(t, err, denied)
		if !s.isDenial(err) {
			t.Errorf("%q is not taken to be about our tables", err)
		}
	})
}

type hostError int

func (e hostError) Error() string { return "database is locked" }
func (e hostError) Code() int     { return int(e) }

func TestTextDoesNotDecideAnErrorsKind(t *testing.T) {
	isOnly(t, hostError(5), otherError)
	onEachDB(t, func(t *testing.T, url string) {
		db := testdb.Open(t, url)
		for _, text := range []string{"Error 1213", "Error 1205", "Error 1290", "SQLSTATE 40001", "SQLSTATE 42501", "UNIQUE constraint failed"} {
			err := db.Exec("SELECT * FROM " + db.Statement.Quote(text)).Error
			refused(t, err, text)
			isOnly(t, err, otherError)
		}
	})
}

func TestErrorsAreRecognizedInAnyLanguage(t *testing.T) {
	onEachDB(t, func(t *testing.T, url string) {
		db := testdb.Open(t, url)
		if db.Name() != "mysql" {
			t.Skip("only MySQL has other languages without a locale of the system's")
		}
		prepared(t, db)
		err := db.Connection(func(conn *gorm.DB) error {
			ok(t, conn.Exec("SET lc_messages = 'ja_JP'").Error)
			return conn.Exec(addCatalogAgain).Error
		})
		if strings.Contains(fmt.Sprint(err), "Duplicate") {
			t.Skip("this server has no translations")
		}
		isOnly(t, err, lostRace)
	})
}
