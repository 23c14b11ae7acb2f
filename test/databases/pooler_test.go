package databases_test

import (
	"testing"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, string) *gorm.DB{
		"a URL": func(t *testing.T, url string) *gorm.DB {
			db := testdb.Open(t, url)
			for range 10 { // the host may use this pool too
				ok(t, db.Exec("SELECT CAST(? AS text)", "text").Error, testdb.Open(t, url).Exec("SELECT CAST(? AS text)", "text").Error)
			}
			return db
		},
		"the host's pool": func(t *testing.T, url string) *gorm.DB { return openOwn(t, postgres.Open(url), gorm.Config{}) },
		"the host's pool with the simple protocol": func(t *testing.T, url string) *gorm.DB {
			return openOwn(t, postgres.New(postgres.Config{DSN: url, PreferSimpleProtocol: true}), gorm.Config{})
		},
		"the host's pool that describes each statement": func(t *testing.T, url string) *gorm.DB {
			return openOwn(t, postgres.Open(url+"&default_query_exec_mode=describe_exec"), gorm.Config{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := testdb.PgBouncer(t, testdb.URL(t, testdb.Postgres))
			n, other := newNode(t, open(t, url)), newNode(t, open(t, url))
			ok(t, n.Start(t.Context()), other.Start(t.Context()))
			n.works()
		})
	}
}
