package store

import "slices"

// secondSchema extends each table at most once.
func secondSchema(s *Store) []string {
	first := map[string]table{}
	for _, t := range s.firstTables() {
		first[t.name] = t
	}
	return slices.Concat(
		s.extend(first["gates"], "queued_dues fault:text"),
		s.extend(first["nodes"], "problems:text"),
	)
}
