package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"
	"strings"

	"gorm.io/gorm"
)

// A pipeline is the connection of a transaction on PostgreSQL. A statement whose answer nobody needs waits for the next that
// is sent. So the common batch takes two round trips: BEGIN goes with its locking read, and its writes go with COMMIT.
//
// That needs pgx's batches, which are reached by reflection. With another driver, or behind a pooler, only statements without arguments can wait.
type pipeline struct {
	gorm.ConnPool
	conn *sql.Conn
	// batches says that pgx's batches can be used, and holdsWrites that writes may wait.
	batches, holdsWrites bool
	waiting              []condition
	// bytes is about the size of what waits.
	bytes int
}

func (s *Store) newPipeline(conn *sql.Conn, pool gorm.ConnPool) *pipeline {
	p := &pipeline{ConnPool: pool, conn: conn}
	_ = conn.Raw(func(driverConn any) error {
		p.batches = s.unprepared.Load() == nil && pgxConn(driverConn).IsValid()
		return nil
	})
	return p
}

// pgxConn returns the zero Value for a connection of another driver's.
func pgxConn(driverConn any) reflect.Value {
	conn := callMethod(reflect.ValueOf(driverConn), "Conn")
	if !conn.IsValid() || conn.Type().String() != "*pgx.Conn" {
		return reflect.Value{}
	}
	return conn
}

func (p *pipeline) add(text string, args ...any) {
	p.waiting = append(p.waiting, condition{text, args})
	p.bytes += statementSize(text, args)
}

// flush sends what waits.
func (p *pipeline) flush(ctx context.Context) error {
	if len(p.waiting) == 0 {
		return nil
	}
	if p.batches {
		return p.send(ctx, func(pgxResults) error { return nil })
	}
	texts := each(p.waiting, func(statement condition) string { return statement.text })
	p.waiting = nil
	_, err := p.ConnPool.ExecContext(ctx, strings.Join(texts, "; "))
	return err
}

// pipelineBytes fits into a socket's buffer. The server has no timer between the statements of one round
// trip, so a node that froze after sending half of a longer one would keep its locks.
const pipelineBytes = 32 << 10

// hold is for a write whose failure may show later.
func (p *pipeline) hold(ctx context.Context, text string, args []any) error {
	size := statementSize(text, args)
	if p.bytes+size > pipelineBytes {
		if err := p.flush(ctx); err != nil {
			return err
		}
	}
	p.add(text, args...)
	if size > pipelineBytes {
		return p.flush(ctx)
	}
	return nil
}

// commit's error is [ErrInDoubt] unless the server has refused an earlier statement.
func (p *pipeline) commit(ctx context.Context) error {
	var reached bool
	err := p.send(ctx, func(results pgxResults) error {
		reached = true
		_, err := results.exec()
		return err
	}, condition{text: "COMMIT"})
	_, refused := errors.AsType[sqlStateError](err)
	if err == nil || refused && !reached {
		return err
	}
	return inDoubt(err)
}

// ExecContext implements gorm.ConnPool.
func (p *pipeline) ExecContext(ctx context.Context, text string, args ...any) (result sql.Result, err error) {
	if p.batches && len(p.waiting) > 0 && len(args) > 0 {
		err = p.send(ctx, func(results pgxResults) (err error) {
			result, err = results.exec()
			return err
		}, condition{text, args})
		return result, err
	}
	if err := p.flush(ctx); err != nil {
		return nil, err
	}
	return p.ConnPool.ExecContext(ctx, text, args...)
}

// QueryContext implements gorm.ConnPool.
func (p *pipeline) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	if err := p.flush(ctx); err != nil {
		return nil, err
	}
	return p.ConnPool.QueryContext(ctx, text, args...)
}

// QueryRowContext implements gorm.ConnPool.
func (p *pipeline) QueryRowContext(ctx context.Context, text string, args ...any) *sql.Row {
	_ = p.flush(ctx) // after a failure the query fails too
	return p.ConnPool.QueryRowContext(ctx, text, args...)
}

// query sends a query together with what waits.
func (p *pipeline) query(ctx context.Context, query condition, read rowReader) error {
	return p.send(ctx, func(results pgxResults) error { return results.query(read) }, query)
}

// send makes one round trip for what waits and any more statements, whose results it leaves to read.
func (p *pipeline) send(ctx context.Context, read func(pgxResults) error, more ...condition) error {
	waiting := p.waiting
	p.waiting = nil
	p.bytes = 0
	return p.conn.Raw(func(driverConn any) (err error) {
		results := sendBatch(ctx, pgxConn(driverConn), append(waiting, more...))
		defer func() { err = cmp.Or(err, results.close()) }()
		for range waiting {
			if _, err := results.exec(); err != nil {
				return err
			}
		}
		return read(results)
	})
}

// pgxResults is a pgx.BatchResults.
type pgxResults struct{ reflect.Value }

func sendBatch(ctx context.Context, conn reflect.Value, statements []condition) pgxResults {
	send := conn.MethodByName("SendBatch")
	batch := reflect.New(send.Type().In(1).Elem())
	queue := batch.MethodByName("Queue")
	for _, statement := range statements {
		queue.CallSlice([]reflect.Value{reflect.ValueOf(statement.text), reflect.ValueOf(statement.args)})
	}
	return pgxResults{send.Call([]reflect.Value{reflect.ValueOf(ctx), batch})[0]}
}

func (r pgxResults) exec() (sql.Result, error) {
	tag, err := valueAndError(r.MethodByName("Exec").Call(nil))
	if err != nil {
		return nil, err
	}
	return driver.RowsAffected(tag.Interface().(interface{ RowsAffected() int64 }).RowsAffected()), nil
}

func (r pgxResults) query(read rowReader) error {
	value, err := valueAndError(r.MethodByName("Query").Call(nil))
	if err != nil {
		return err
	}
	rows := value.Interface().(interface {
		rows
		Close()
	})
	defer rows.Close()
	var names []string
	for _, description := range callMethod(value, "FieldDescriptions").Seq2() {
		names = append(names, fieldOf(description, "Name").String())
	}
	if len(names) == 0 { // the query has failed
		rows.Close()
		return rows.Err()
	}
	return read(names, rows)
}

func (r pgxResults) close() error { return r.Interface().(io.Closer).Close() }
