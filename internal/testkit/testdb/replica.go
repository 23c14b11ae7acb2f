package testdb

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/proc"
)

// Replica is a PostgreSQL server that streams from another.
type Replica struct {
	t               testing.TB
	server, primary *Server
}

// NewReplica starts a streaming replica of a PostgreSQL server, and stops it when the test ends.
func (s *Server) NewReplica(t testing.TB) *Replica {
	t.Helper()
	dir, err := os.MkdirTemp("", "belfry-db-")
	check(t, err)
	server := &Server{kind: Postgres, dir: dir, password: s.password}
	t.Cleanup(server.Stop)
	server.product, err = postgres(dir, s.password, Options{})
	check(t, err)
	server.product.readyText = "ready to accept read-only connections"

	backUp := server.product.install
	backUp.Path, err = findProgram("pg_basebackup", "/usr/lib/postgresql/*/bin", "apt-get install postgresql")
	check(t, err)
	backUp.Args = []string{backUp.Path, "--dbname", s.url("postgres"), "--pgdata", filepath.Join(dir, "data"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"}
	output, err := backUp.CombinedOutput()
	if err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, output)
	}
	check(t, server.serve(proc.FreePort))
	return &Replica{t, server, s}
}

// Stall lets the replica catch up, and then keeps everything later from it.
func (r *Replica) Stall() {
	r.t.Helper()
	var position string
	check(r.t, Open(r.t, r.primary.url("postgres")).Raw("SELECT pg_current_wal_flush_lsn()").Scan(&position).Error)
	replica := Open(r.t, r.server.url("postgres"))
	await := func(query string, args ...any) {
		for done := false; !done; time.Sleep(10 * time.Millisecond) {
			check(r.t, replica.Raw(query, args...).Scan(&done).Error)
		}
	}
	await("SELECT pg_last_wal_replay_lsn() >= CAST(? AS pg_lsn)", position)
	check(r.t, replica.Exec("ALTER SYSTEM SET primary_conninfo = ''").Error)
	check(r.t, replica.Exec("SELECT pg_reload_conf()").Error)
	await("SELECT COUNT(*) = 0 FROM pg_stat_wal_receiver")
}

// Promote kills the primary, promotes the replica and gives it the primary's address.
func (r *Replica) Promote() {
	r.t.Helper()
	r.primary.Kill()
	check(r.t, Open(r.t, r.server.url("postgres")).Exec("SELECT pg_promote()").Error)
	r.server.port, r.server.product.readyText = r.primary.port, r.primary.product.readyText
	check(r.t, r.server.Restart())
}
