package module_test

import (
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

// spareStoredLogs marks all logs as release 0.1.0 did those of failed runs, once its budget was full.
func (s site) spareStoredLogs() {
	s.ok(testdb.Open(s, s.url).Exec("UPDATE belfry_logs SET spared = TRUE").Error)
}

func TestLogsThatTheFirstReleaseSparedCanBeEvicted(t *testing.T) {
	onEachDB(t, func(s site) {
		s.loadStored("testdata/stored/1")
		s.spareStoredLogs()
		s.setClock("2030-03-01T09:01:00Z")
		n, _ := s.crewNode(storedConfig, withLogBudget(1))
		failed := n.runs("flaky")[0].ID
		s.eventually("the log is evicted", func() bool { return strings.Contains(n.logSoFar(failed), removedLog) })
	})
}
