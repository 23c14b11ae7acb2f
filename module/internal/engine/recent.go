package engine

import "maps"

// recentMost is the size of each half of a recent. Both together take under 10 MB.
const recentMost = 100_000

// recent is a map from ids that keeps at least the entries that were put last.
type recent[V any] struct{ newer, older map[int64]V }

func (r *recent[V]) put(id int64, value V) {
	if r.newer == nil || len(r.newer) >= recentMost {
		r.newer, r.older = map[int64]V{}, r.newer
	}
	r.newer[id] = value
	delete(r.older, id)
}

func (r *recent[V]) get(id int64) (V, bool) {
	value, known := r.newer[id]
	if !known {
		value, known = r.older[id]
	}
	return value, known
}

func (r *recent[V]) remove(id int64) {
	delete(r.newer, id)
	delete(r.older, id)
}

func (r *recent[V]) all() map[int64]V {
	all := map[int64]V{}
	maps.Copy(all, r.older)
	maps.Copy(all, r.newer)
	return all
}
