package recovery_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

func onPostgres(t *testing.T, run func(*site)) {
	onEach(t, []testdb.Kind{testdb.Postgres}, func(t *testing.T, kind testdb.Kind) {
		need.Program(t, "pg_dump", "apt-get install postgresql-client")
		run(newSite(t, testdb.URL(t, kind)))
	})
}

func (s *site) dump() []byte { return s.pipe(nil, "pg_dump", "--format=custom", s.database) }

// restore loads a dump into a new database, which later nodes use.
func (s *site) restore(dump []byte, database string) {
	s.database = database
	s.pipe(dump, "pg_restore", "--no-owner", "--single-transaction", "--dbname", database)
}

func TestARestoredDumpFiresNothingUntilTheOperatorSaysSo(t *testing.T) {
	onPostgres(t, func(s *site) {
		old := s.startNode()
		old.applyRemote(job.Definition{Name: "unserved", Handler: "unserved"})
		before := old.trigger("remote", "unserved")
		dump := s.dump()
		s.awaitMore("tick", 4)
		old.stop()
		s.restore(dump, testdb.URL(s, testdb.Postgres))

		first, second := s.startNode(), s.startNode()
		s.wantNothingTwice()
		first.wantHeld("belfry restored --nothing-lost")
		s.awaitAlert("belfry restored")
		during := second.trigger("app", "tick")
		output, err := first.belfry("restored")
		s.ok(err)
		if !slices.Contains(strings.Fields(output), strconv.FormatInt(before, 10)) {
			s.Errorf("run %d is not among the cancelled: %s", before, output)
		}

		first.awaitState(during, job.Succeeded)
		s.awaitMore("tick", 3)
		second.awaitHealth(true)
		s.wantNothingTwice()
		_, err = first.belfry("restored")
		if err == nil || !strings.Contains(err.Error(), "is running") {
			s.Errorf("want a refusal while nodes fire, got %v", err)
		}
	})
}

func TestAMoveToANewDatabaseLosesNothing(t *testing.T) {
	onPostgres(t, func(s *site) {
		old := s.startNode()
		old.applyRemote(job.Definition{Name: "unserved", Handler: "unserved"})
		waiting := old.trigger("remote", "unserved")
		s.awaitMore("tick", 2)
		old.stop()
		s.restore(s.dump(), testdb.URL(s, testdb.Postgres))

		n := s.startNode()
		n.wantHeld("belfry restored --nothing-lost")
		_, err := n.belfry("restored", "--nothing-lost")
		s.ok(err)
		s.awaitMore("tick", 3)
		n.awaitHealth(true)
		n.awaitState(waiting, job.Waiting)
		if slices.ContainsFunc(n.runs("tick"), func(r job.RunInfo) bool { return r.State == job.Skipped }) {
			s.Errorf("due times were skipped: %+v", n.runs("tick"))
		}
		s.wantNothingTwice()
	})
}

// Two new servers that load a dump number its tables alike.
func TestASecondRestoreOnANewServerIsHeldToo(t *testing.T) {
	onPostgres(t, func(s *site) {
		n := s.startNode()
		for range 2 {
			s.awaitMore("tick", 1)
			n.stop()
			database, err := testdb.Own(s, testdb.Postgres, testdb.Options{}).NewDatabase()
			s.ok(err)
			s.restore(s.dump(), database)
			n = s.startNode()
			n.wantHeld("belfry restored")
			_, err = n.belfry("restored", "--nothing-lost")
			s.ok(err)
		}
	})
}

func TestRewritingTheTablesHoldsNothing(t *testing.T) {
	onPostgres(t, func(s *site) {
		s.startNode().stop()
		s.ok(testdb.Open(s, s.database).Exec("VACUUM (FULL, FREEZE)").Error)
		s.startNode()
		s.awaitMore("tick", 3)
	})
}
