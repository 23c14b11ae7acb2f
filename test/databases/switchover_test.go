package databases_test

import (
	"database/sql"
	"net/http"
	"net/url"
	"testing"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/relay"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// mySQLStandby starts a second server for an account. The function returned makes the
// first read-only, copies its rows to the second, and returns that one's address.
func mySQLStandby(t *testing.T, kind testdb.Kind, a account) (switchOver func() string) {
	t.Helper()
	server := testdb.Own(t, kind, testdb.Options{})
	adminURL, err := server.NewDatabase()
	ok(t, err)
	startNode(t, adminURL).stop()
	standby := testdb.Open(t, adminURL)
	u, err := url.Parse(a.url)
	ok(t, err)
	password, _ := u.User.Password()
	execute(t, standby, "CREATE USER "+a.name+" IDENTIFIED BY '"+password+"'", "GRANT ALL ON "+u.Path[1:]+".* TO "+a.name)
	return func() string {
		execute(t, a.admin, "SET GLOBAL read_only = 1")
		for _, table := range tablesOf(t, a.admin) {
			var rows []map[string]any
			ok(t, a.admin.Table(table).Find(&rows).Error)
			execute(t, standby, "DELETE FROM "+table)
			for _, row := range rows {
				ok(t, standby.Table(table).Create(row).Error)
			}
		}
		return server.Addr()
	}
}

// fillPool leaves idle connections, as a host's peak of load does.
func fillPool(t *testing.T, db *gorm.DB, size int) {
	t.Helper()
	pool, err := db.DB()
	ok(t, err)
	pool.SetMaxOpenConns(2 * size)
	pool.SetMaxIdleConns(2 * size)
	conns := make([]*sql.Conn, size)
	for i := range conns {
		conns[i], err = pool.Conn(t.Context())
		ok(t, err)
	}
	for _, conn := range conns {
		ok(t, conn.Close())
	}
}

func TestASwitchoverMovesEveryConnection(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, kind testdb.Kind) {
		old := testdb.Own(t, kind, testdb.Options{})
		adminURL, err := old.NewDatabase()
		ok(t, err)
		a := newAccount(t, adminURL)
		var switchOver func() string
		if kind == testdb.Postgres {
			switchOver = old.NewReplica(t).SwitchOver
		} else {
			switchOver = mySQLStandby(t, kind, a)
		}
		address, err := relay.Start(old.Addr())
		ok(t, err)
		t.Cleanup(address.Close)
		at := func(addr string) string { return changed(t, a.url, func(u *url.URL) { u.Host = addr }) }
		n := startNode(t, at(address.Addr()), skipMigrations)
		fillPool(t, n.db, 100)

		promoted := switchOver()
		address.Retarget(promoted)
		other := startNode(t, at(promoted), skipMigrations, apiOnly)
		other.define("after")
		eventually(t, "the old primary has no connection left", func() bool {
			query := "SELECT COUNT(*) FROM information_schema.processlist WHERE user = ?"
			if kind == testdb.Postgres {
				query = "SELECT COUNT(*) FROM pg_stat_activity WHERE usename = ?"
			}
			var left int
			ok(t, a.admin.Raw(query, a.name).Scan(&left).Error)
			return left == 0
		})
		// A node that has dialled the old primary before the address moved waits a moment before it dials again.
		eventually(t, "the node reads from the new primary", func() bool {
			_, err := n.GetJob(t.Context(), shop("after"))
			return err == nil
		})
		n.answersReadiness(http.StatusOK, "ok")
		for range 20 {
			run, err := n.Trigger(t.Context(), job.Trigger{Job: shop("after")})
			ok(t, err)
			other.succeeds(run.ID)
		}
	})
}

// A user with every right can write to a read-only MySQL, and what it wrote would be on no other server.
func TestAReadOnlyServerIsNotUsedEvenByOneWhoCouldWrite(t *testing.T) {
	t.Parallel()
	server := testdb.Own(t, testdb.MariaDB, testdb.Options{})
	url, err := server.NewDatabase()
	ok(t, err)
	n, admin := startNode(t, url), testdb.Open(t, url)
	execute(t, admin, "SET GLOBAL read_only = 1")
	n.answersReadiness(http.StatusServiceUnavailable, "database")
	refused(t, newNode(t, admin).Start(t.Context()), "read-only")
	n.alerts(job.AlertDatabase, "read-only")
	execute(t, admin, "SET GLOBAL read_only = 0")
	n.answersReadiness(http.StatusOK, "ok")
}
