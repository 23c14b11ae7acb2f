package store

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Denial is a statement's failure for want of a right on one of our tables.
type Denial struct {
	Err error
	At  time.Time
}

// LastDenial returns nil if there has been none.
func (s *Store) LastDenial() *Denial { return s.denial.Load() }

// isDenial looks for the prefix, since the code does not say what was denied. A table's name is the same in every language.
func (s *Store) isDenial(err error) bool {
	denial := findError(err, denied)
	return denial != nil && strings.Contains(denial.Error(), s.prefix)
}

// CheckRights fails, naming them, if the database's user lacks rights that Belfry needs.
func (s *Store) CheckRights(ctx context.Context) error {
	if s.traits.embedded {
		return nil
	}
	missing, err := Get(ctx, s, (*Conn).missingRights)
	if err != nil || len(missing) == 0 {
		return err
	}
	const shown = 8
	list := strings.Join(missing[:min(len(missing), shown)], ", ")
	if len(missing) > shown {
		list += fmt.Sprintf(" and %d more", len(missing)-shown)
	}
	return fmt.Errorf("the database user lacks %s; grant SELECT, INSERT, UPDATE and DELETE on all of Belfry's tables", list)
}

// createsTable finds a table's name and its first column.
var createsTable = regexp.MustCompile(`^CREATE TABLE IF NOT EXISTS (\w+) \(\s*(\w+)`)

// missingRights tries each kind of statement on no rows. That is the only way to ask MySQL that takes roles and wildcards into account.
func (c *Conn) missingRights() (missing []string, err error) {
	statements := c.statementsAfter(0, migrations())
	for _, statement := range statements {
		match := createsTable.FindStringSubmatch(statement)
		if match == nil || slices.Contains(statements, "DROP TABLE "+match[1]) {
			continue
		}
		table, column := match[1], match[2]
		trials := []string{
			"SELECT * FROM " + table,
			fmt.Sprintf("INSERT INTO %s SELECT * FROM %[1]s", table),
			fmt.Sprintf("UPDATE %s SET %s = %[2]s", table, column),
			"DELETE FROM " + table,
		}
		if table == c.prefix+"migrations" {
			trials = trials[:1]
		}
		for _, trial := range trials {
			err := c.do(trial + " WHERE 1 = 0")
			if c.isDenial(err) {
				missing = append(missing, strings.Fields(trial)[0]+" on "+table)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return missing, nil
}
