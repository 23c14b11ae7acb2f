package xxldb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// reader is one read-only transaction. After an error it runs no more queries, and [DB.view] returns that error.
type reader struct {
	ctx  context.Context
	tx   *sql.Tx
	zone *time.Location
	err  error
}

// row gives values by column name, since the columns differ between versions, and teams add their own. Null reads as zero.
type row struct {
	columns map[string]*sql.NullString
	zone    *time.Location
	// err is the first thing that was asked for and could not be given.
	err error
}

func (r *reader) each(query string, use func(*row)) {
	if r.err == nil {
		r.err = r.query(query, use)
	}
}

func (r *reader) query(query string, use func(*row)) error {
	rows, err := r.tx.QueryContext(r.ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	current, targets := &row{columns: map[string]*sql.NullString{}, zone: r.zone}, make([]any, len(names))
	for i, name := range names {
		value := new(sql.NullString)
		current.columns[strings.ToLower(name)], targets[i] = value, value
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		use(current)
		if current.err != nil {
			return fmt.Errorf("%s: %w", query, current.err)
		}
	}
	return rows.Err()
}

// text returns the first of the columns that the table has.
func (r *row) text(names ...string) string {
	for _, name := range names {
		if value := r.columns[name]; value != nil {
			return strings.ToValidUTF8(value.String, "\uFFFD")
		}
	}
	r.err = cmp.Or(r.err, fmt.Errorf("there is no column %s, so the tables are not those of version 2.2 to 3.5", strings.Join(names, " or ")))
	return ""
}

// textOr is for a column that some versions lack.
func (r *row) textOr(otherwise, name string) string {
	if r.columns[name] == nil {
		return otherwise
	}
	return r.text(name)
}

func (r *row) number(name string) int64 {
	n, err := strconv.ParseInt(cmp.Or(r.text(name), "0"), 10, 64)
	if err != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("column %s: %w", name, err))
	}
	return n
}

// time returns zero also for MySQL's zero date. The driver has given the wall time a zone of its own.
func (r *row) time(name string) time.Time {
	const wallTime = "2006-01-02T15:04:05"
	text := strings.Replace(r.text(name), " ", "T", 1)
	t, err := time.ParseInLocation(wallTime, text[:min(len(text), len(wallTime))], r.zone)
	if err != nil || t.Year() < 1970 {
		return time.Time{}
	}
	return t.UTC()
}
