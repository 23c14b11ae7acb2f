package store

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"

	"gorm.io/gorm"
)

// By default pgx prepares a statement once and expects to find it later. Behind a pooler such as PgBouncer,
// the next transaction may get another server connection. So there each query asks pgx not to prepare it.
//
// pgx is reached by reflection, since a host that uses another database must not have to link it.

// noticePooler tells a pooler by the process id that it makes up when a client connects.
func (s *Store) noticePooler(ctx context.Context, conn *sql.Conn) error {
	if s.unprepared.Load() != nil {
		return nil
	}
	var announced uint64
	var mode any
	err := conn.Raw(func(driverConn any) error {
		pgx := pgxConn(driverConn)
		pid, config := callMethod(callMethod(pgx, "PgConn"), "PID"), callMethod(pgx, "Config")
		if pid.CanUint() && config.IsValid() {
			announced, mode = pid.Uint(), execMode(config)
		}
		return nil
	})
	if err != nil || mode == nil {
		return err
	}
	var actual uint64
	err = conn.QueryRowContext(ctx, "SELECT pg_backend_pid()", mode).Scan(&actual)
	if err == nil && actual != announced {
		s.unprepared.Store(mode)
	}
	return err
}

// execMode returns pgx.QueryExecModeExec, given a *pgx.ConnConfig.
func execMode(config reflect.Value) any {
	field := fieldOf(config, "DefaultQueryExecMode")
	if !field.CanInt() {
		return nil
	}
	mode := reflect.New(field.Type()).Elem()
	for n := range int64(10) {
		mode.SetInt(n)
		if fmt.Sprint(mode) == "exec" {
			return mode.Interface()
		}
	}
	return nil
}

// inMode passes pgx a mode with each statement.
type inMode struct {
	gorm.ConnPool
	mode any
}

func (c inMode) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return c.ConnPool.ExecContext(ctx, query, append([]any{c.mode}, args...)...)
}

func (c inMode) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return c.ConnPool.QueryContext(ctx, query, append([]any{c.mode}, args...)...)
}

func (c inMode) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return c.ConnPool.QueryRowContext(ctx, query, append([]any{c.mode}, args...)...)
}
