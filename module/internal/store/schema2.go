package store

import "slices"

// secondSchema extends each table at most once.
func secondSchema(s *Store) []string {
	first := map[string]table{}
	for _, t := range s.firstTables() {
		first[t.name] = t
	}
	return slices.Concat(
		s.createDrains(),
		s.extend(first["gates"], "queued_dues fault:text"),
		s.extend(first["nodes"], "problems:text"),
		s.create(table{name: "log_sizes", key: "attempt_id", columns: "attempt_id job_id space stored_at evicted spared:bool",
			indexes: []index{{name: "age", on: "job_id, spared, stored_at"}}}),
		s.create(table{name: "log_usage", key: "job_id", columns: "job_id space", indexes: []index{{name: "space", on: "space"}}}),
		s.extend(first["jobs"], "author:text former_handlers:text"),
		s.create(table{name: "aliases", key: "executor_key, name_key", columns: "executor_key:key name_key:key job_id"}),
		s.extend(first["inbox"], "repeats", index{name: "key", on: "key_digest", where: "key_digest <> ''"}),
		s.extend(first["tokens"], "maker_removed:bool"),
	)
}
