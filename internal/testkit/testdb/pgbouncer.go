package testdb

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/proc"
)

// PgBouncer puts a pooler in transaction mode before a PostgreSQL database, and returns the URL through it.
// Its few server connections take turns, so that a client seldom gets the same one twice.
func PgBouncer(t testing.TB, direct string) string {
	t.Helper()
	program, err := findProgram("pgbouncer", "/usr/sbin", "apt-get install pgbouncer")
	check(t, err)
	u, err := url.Parse(direct)
	check(t, err)
	port, err := proc.FreePort()
	check(t, err)
	dir, err := os.MkdirTemp("", "belfry-pooler-")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })

	password, _ := u.User.Password()
	file := filepath.Join(dir, "pgbouncer.ini")
	check(t, os.WriteFile(file, fmt.Appendf(nil, `[databases]
%s = host=%s port=%s user=%s password=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`, u.Path[1:], u.Hostname(), u.Port(), u.User.Username(), password, port), 0o600))
	cmd := exec.Command(program, file)
	cmd.SysProcAttr, err = dropRoot(dir, file)
	check(t, err)
	proc.Serve(t, cmd, "process up")
	u.Host = fmt.Sprintf("127.0.0.1:%d", port)
	return u.String()
}
