package xxlimport

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// These marks stand for the flags of the last import that do harm if the next forgets them.
const (
	skipUsersMark   = "--skip users"
	skipScriptsMark = "--skip scripts"
	// jdbcZoneMark is followed by the zone. Another would change the scripts' time stamps, and executors would kill their runs.
	jdbcZoneMark = "--jdbc-zone "
)

const maxZoneBytes = 64

// keepFlags refuses an import that is silent about a flag of the last one, and marks its own for the next.
func (m *importer) keepFlags() error {
	var flags []string
	if m.in.SkipUsers {
		flags = append(flags, skipUsersMark)
	}
	if m.in.SkipScripts {
		flags = append(flags, skipScriptsMark)
	}
	if m.in.JDBCZone != "" && m.in.JDBCZone != m.in.Zone {
		flags = append(flags, jdbcZoneMark+m.in.JDBCZone)
	}
	var refusals []string
	for _, mark := range slices.Sorted(maps.Keys(m.earlier)) {
		replacement, given := m.replacementOf(mark)
		switch {
		case replacement == "" || slices.Contains(flags, mark):
		case !given:
			refusals = append(refusals, fmt.Sprintf("an earlier import had %s: give that again, or %s", mark, replacement))
		default:
			if err := m.DeleteImport(mark); err != nil {
				return err
			}
		}
	}
	if len(refusals) > 0 {
		return job.Errorf(job.ErrRefused, "nothing was imported: %s", strings.Join(refusals, "; "))
	}
	for _, flag := range flags {
		m.mark(flag)
	}
	return nil
}

// replacementOf names what takes back a marked flag, and reports whether this import has it. It is empty for other marks.
func (m *importer) replacementOf(mark string) (replacement string, given bool) {
	switch {
	case mark == skipUsersMark:
		return "--include users", m.in.IncludeUsers
	case mark == skipScriptsMark:
		return "--include scripts", m.in.IncludeScripts
	case strings.HasPrefix(mark, jdbcZoneMark):
		return "another zone to correct it", m.in.JDBCZone != ""
	}
	return "", false
}

// A mark stands for something that an import has made. What has one, and is not here, has been deleted here and stays so.
func executorMark(name string) string { return "executor " + canonical.Key(name) }

func accountMark(name string) string { return "account " + canonical.Key(name) }

// jobMark holds for one executor's row, so a job can follow its group, and an executor that is brought back has all its jobs.
func jobMark(j *jobPlan) string { return fmt.Sprintf("job %d of %d", j.ID, j.executor.row.ID) }

func (m *importer) readMarks() error {
	rows, err := m.Imports()
	m.earlier = make(map[string]bool, len(rows))
	for _, row := range rows {
		m.earlier[row.Name] = true
	}
	return err
}

func (m *importer) mark(name string) {
	if !m.earlier[name] {
		m.marks = append(m.marks, &store.Imported{Name: name})
	}
}

func (m *importer) saveMarks() error { return m.AddImports(m.marks) }
