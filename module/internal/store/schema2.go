package store

import (
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// secondSchema extends each table at most once.
func secondSchema(s *Store) []string {
	first := map[string]table{}
	for _, t := range s.firstTables() {
		first[t.name] = t
	}
	return slices.Concat(
		s.createDrains(),
		s.extend(first["runs"], "eligible_at"),
		s.extend(first["gates"], "queued_dues alert_expiry no_instance_since deadline_at"),
		[]string{s.sql("UPDATE ~gates SET deadline_at = 1, queued_dues = (SELECT COUNT(*) FROM " + (&Conn{Store: s}).liveRuns(rules.Queued.Only()) +
			" AND live_job = ~gates.job_id AND cause = 'schedule' AND redo = 0) WHERE queued + ready > 0")},
		s.extend(first["instances"], "ended_token:text state_by_handler:bool"),
		s.extend(first["nodes"], "problems:text"),
		s.extend(first["alerts"], "streak busy_until tries recipient:key title:text"),
		s.create(table{name: "log_sizes", key: "attempt_id", columns: "attempt_id job_id space stored_at evicted spared:bool",
			indexes: []index{{name: "age", on: "job_id, spared, stored_at"}}}),
		// The column now says that a stretch is included in log_sizes, which none is yet.
		[]string{s.sql("UPDATE ~logs SET spared = FALSE WHERE spared = TRUE")},
		s.create(table{name: "log_usage", key: "job_id", columns: "job_id space", indexes: []index{{name: "space", on: "space"}}}),
		s.extend(first["jobs"], "author:text former_handlers:text"),
		s.create(table{name: "aliases", key: "executor_key, name_key", columns: "executor_key:key name_key:key job_id"}),
		s.extend(first["inbox"], "repeats", index{name: "key", on: "key_digest", where: "key_digest <> ''"}),
		s.extend(first["tokens"], "maker_removed:bool"),
		s.extend(first["bindings"], "granted_at"),
		// With the time in the key, a new row cannot clash with one of a dump that is being loaded.
		s.create(table{name: "revocations", key: "digest, ended_at", columns: "digest:key ended_at"}),
	)
}
