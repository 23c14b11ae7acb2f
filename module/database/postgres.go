package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

func openPostgres(text string) (*gorm.DB, error) {
	u, err := parseServerURL(text)
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(text)
	if err != nil {
		// pgx quotes the URL, and does not promise to mask every password in it.
		if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseErr.ConnString = "postgres://…"
		}
		return nil, badURL(err)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, dialTimeout)
	db, err := connectPostgres(config)
	if err != nil || u.Query().Has("default_query_exec_mode") {
		return db, err
	}
	pool, _ := db.DB() // it was given one
	if !behindPooler(pool) {
		return db, nil
	}
	pool.Close()
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a statement that it prepared would be on another server connection next time
	return connectPostgres(config)
}

func connectPostgres(config *pgx.ConnConfig) (*gorm.DB, error) {
	pool := stdlib.OpenDB(*config)
	name := fmt.Sprintf("PostgreSQL database %q at %s", config.Database, config.Host)
	return connect(name, pool, postgres.New(postgres.Config{Conn: pool}))
}

// behindPooler tells one such as PgBouncer by the process id that it makes up when a client connects.
func behindPooler(pool *sql.DB) bool {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	conn, err := pool.Conn(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	var announced, actual uint32
	err = conn.Raw(func(driverConn any) error {
		client := driverConn.(*stdlib.Conn).Conn()
		announced = client.PgConn().PID()
		return client.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&actual)
	})
	return err == nil && actual != announced
}
