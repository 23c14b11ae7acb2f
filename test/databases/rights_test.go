package databases_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module"
)

// account is a database user who may read and write Belfry's tables, and nothing more.
type account struct {
	t         *testing.T
	admin     *gorm.DB
	name, url string
}

func newAccount(t *testing.T, adminURL string) account {
	t.Helper()
	startNode(t, adminURL).stop()
	name, password := "app_"+strings.ToLower(rand.Text()[:10]), rand.Text()
	a := account{t, testdb.Open(t, adminURL), name, changed(t, adminURL, func(u *url.URL) { u.User = url.UserPassword(name, password) })}
	create := "CREATE USER %s IDENTIFIED BY '%s'"
	if a.admin.Name() == "postgres" {
		create = "CREATE USER %s PASSWORD '%s'"
	}
	execute(t, a.admin, fmt.Sprintf(create, name, password))
	for _, table := range tablesOf(t, a.admin) {
		a.grant("SELECT, INSERT, UPDATE, DELETE", table)
	}
	return a
}

func tablesOf(t *testing.T, db *gorm.DB) []string {
	t.Helper()
	tables, err := db.Migrator().GetTables()
	ok(t, err)
	return tables
}

func (a account) grant(right, table string) {
	execute(a.t, a.admin, "GRANT "+right+" ON "+table+" TO "+a.name)
}

func (a account) revoke(right, table string) {
	execute(a.t, a.admin, "REVOKE "+right+" ON "+table+" FROM "+a.name)
}

func skipMigrations(c *module.Config) { c.SkipMigrations = true }

func TestAMissingRightIsRefusedAtStartByName(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, kind testdb.Kind) {
		a := newAccount(t, testdb.URL(t, kind))
		db := testdb.Open(t, a.url)
		for _, table := range tablesOf(t, a.admin) {
			if table == "belfry_migrations" {
				continue
			}
			for _, right := range []string{"SELECT", "INSERT", "UPDATE", "DELETE"} {
				a.revoke(right, table)
				refused(t, newNode(t, db, skipMigrations).Start(t.Context()), right+" on "+table)
				a.grant(right, table)
			}
		}
		a.revoke("INSERT, UPDATE, DELETE", "belfry_migrations")
		startNode(t, a.url, skipMigrations).works()
	})
}
