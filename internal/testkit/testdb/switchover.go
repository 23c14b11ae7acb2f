package testdb

// SwitchOver makes the primary read-only and promotes the replica. Both go on serving, the replica at the address returned.
func (r *Replica) SwitchOver() (addr string) {
	r.t.Helper()
	primary := Open(r.t, r.primary.url("postgres"))
	check(r.t, primary.Exec("ALTER SYSTEM SET default_transaction_read_only = on").Error)
	check(r.t, primary.Exec("SELECT pg_reload_conf()").Error)
	check(r.t, primary.Exec("SELECT pg_sleep(0.5)").Error) // for transactions that had begun
	r.Stall()
	check(r.t, Open(r.t, r.server.url("postgres")).Exec("SELECT pg_promote()").Error)
	return r.server.Addr()
}
