package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// These are the statements on nodes, instances and counters, and those of a recovery. Package store describes each.

// otherIDs numbers instances and nodes.
const otherIDs store.Counter = "others"

// inOrder returns copies of a table's rows, by key.
func inOrder[Row any](t *table[int64, Row]) []Row {
	keys := slices.AppendSeq(make([]int64, 0, len(t.rows)), maps.Keys(t.rows))
	slices.Sort(keys)
	rows := make([]Row, len(keys))
	for n, key := range keys {
		rows[n] = *t.rows[key]
	}
	return rows
}

// update changes a row, if it exists.
func update[K comparable, Row any](t *table[K, Row], key K, change func(*Row)) (exists bool) {
	row := copyOf(t.rows[key])
	if row != nil {
		change(row)
		t.write(key, row)
	}
	return row != nil
}

// do is exec for a change that cannot fail.
func (c *conn) do(name string, change func()) error {
	return c.exec(name, nil, func() error {
		change()
		return nil
	})
}

func (c *conn) Poll(nodeID int64) (store.Poll, error) {
	db := c.db
	defer db.world.net.travel() // the clock is set by when the reply comes
	return query(c, "Poll", func() store.Poll {
		p := store.Poll{
			NowMicros: db.clock().UnixMicro(), WakeAt: rules.Never, ExpiresAt: rules.Never, Stalled: int64(len(db.stalled)),
			Fleet: db.count(store.Fleet), Runs: db.count(store.RunIDs), Others: db.count(otherIDs), Progress: db.count(store.Progress),
			RolledBackAt: db.count(store.RolledBackAt), FiredUntil: db.count(store.FiredUntil), RewoundFrom: db.count(store.RewoundFrom),
			ClockSeen: db.count(store.ClockSeen), ClockLeap: db.count(store.ClockLeap), ClockSkew: db.count(store.ClockSkew),
		}
		for _, e := range first(db.jobs[byWakeAt], 1) {
			p.WakeAt = e.order
		}
		for _, i := range db.instances.rows {
			p.ExpiresAt = min(p.ExpiresAt, i.ExpiresAt)
		}
		for id := range db.messages.rows {
			p.Mail = min(cmp.Or(p.Mail, id), id)
		}
		if db.nodes.rows[nodeID] != nil {
			p.Nudges = db.nodes.rows[nodeID].Nudges
		}
		return p
	})
}

func (c *conn) Nodes() ([]store.Node, error) {
	return query(c, "Nodes", func() []store.Node {
		nodes := inOrder(&c.db.nodes)
		for n := range nodes {
			nodes[n].AnyOpen = len(c.db.openOnExecutor) > 0
		}
		return nodes
	})
}

func (c *conn) AddNode(n *store.Node) (err error) {
	n.ID, err = c.TakeIDs(otherIDs, 1)
	if err != nil {
		return err
	}
	return c.do("AddNode", func() { c.db.nodes.put(n.ID, *n) })
}

func (c *conn) RenewNode(n store.Node) (exists bool, _ error) {
	err := c.do("RenewNode", func() {
		exists = update(&c.db.nodes, n.ID, func(row *store.Node) {
			row.LeaseUntil, row.SteadySince, row.OutOfReach, row.Problems = n.LeaseUntil, n.SteadySince, n.OutOfReach, n.Problems
		})
	})
	return exists && err == nil, err
}

func (c *conn) RemoveNode(id, before int64) (removed bool, _ error) {
	if err := c.Bump(store.Fleet, 1); err != nil {
		return false, err
	}
	db := c.db
	err := c.exec("RemoveNode", []int64{id}, func() error {
		removed = db.nodes.rows[id] != nil && db.nodes.rows[id].LeaseUntil < before
		if removed {
			db.nodes.remove(id)
			db.removeInstances(func(i store.Instance) bool {
				return i.Kind == job.InstanceInProcess && !i.Gone && db.nodes.rows[i.NodeID] == nil
			})
		}
		return nil
	})
	return removed && err == nil, err
}

func (db *database) removeInstances(chosen func(store.Instance) bool) {
	for _, i := range inOrder(&db.instances) {
		if chosen(i) {
			db.instances.remove(i.ID)
		}
	}
}

func (c *conn) Nudge(nodeID int64) error {
	err := c.do("Nudge", func() { update(&c.db.nodes, nodeID, func(n *store.Node) { n.Nudges++ }) })
	if err == nil && c.db.listeners[nodeID] != nil {
		c.db.listeners[nodeID]()
	}
	return err
}

func (c *conn) Executors() ([]store.Executor, error) {
	return query(c, "Executors", func() []store.Executor { return inOrder(&c.db.executors) })
}

func (c *conn) Instances() ([]store.Instance, error) {
	return query(c, "Instances", func() []store.Instance {
		rows := inOrder(&c.db.instances)
		slices.SortStableFunc(rows, func(a, b store.Instance) int { return cmp.Compare(a.Address, b.Address) })
		return rows
	})
}

func (c *conn) ExtendInstances(ids []int64, until int64) (alive []int64, _ error) {
	err := c.exec("ExtendInstances", ids, func() error {
		alive = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool {
			return !update(&c.db.instances, id, func(i *store.Instance) { i.ExpiresAt = max(i.ExpiresAt, until) })
		})
		return nil
	})
	return alive, err
}

func (c *conn) ExpiredInstances(before int64) ([]store.Instance, error) {
	return query(c, "ExpiredInstances", func() []store.Instance {
		return slices.DeleteFunc(inOrder(&c.db.instances), func(i store.Instance) bool { return i.ExpiresAt >= before })
	})
}

func (c *conn) RemoveExpired(ids []int64, before int64) error {
	if err := c.Bump(store.Fleet, 1); err != nil {
		return err
	}
	return c.do("RemoveExpired", func() {
		c.db.removeInstances(func(i store.Instance) bool { return i.ExpiresAt < before && slices.Contains(ids, i.ID) })
	})
}

// No simulated instance has a token that ends, or keeps its state by handler.
func (c *conn) RemoveRevoked(*store.Instance) error    { panic("not simulated") }
func (c *conn) MarkStateByHandler(int64, string) error { panic("not simulated") }

func (db *database) count(name store.Counter) int64 {
	value := db.counters.rows[name]
	if value == nil {
		return 0
	}
	return *value
}

func (c *conn) Count(name store.Counter) (int64, error) {
	return query(c, "Count "+string(name), func() int64 { return c.db.count(name) })
}

func (c *conn) Bump(name store.Counter, by int64) error {
	return c.do("Bump "+string(name), func() { c.db.counters.put(name, c.db.count(name)+by) })
}

func (c *conn) AddToCount(name store.Counter, by int64) error {
	return c.do("AddToCount "+string(name), func() { update(&c.db.counters, name, func(value *int64) { *value += by }) })
}

func (c *conn) RaiseCount(name store.Counter, value int64) error {
	return c.do("RaiseCount "+string(name), func() {
		if c.db.count(name) < value {
			update(&c.db.counters, name, func(stored *int64) { *stored = value })
		}
	})
}

func (c *conn) EnsureCount(name store.Counter, value int64) error {
	return c.do("EnsureCount "+string(name), func() { c.db.counters.put(name, max(c.db.count(name), value)) })
}

func (c *conn) SetCounts(values map[store.Counter]int64) error {
	return c.do("SetCounts", func() {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			c.db.counters.put(name, values[name])
		}
	})
}

func (c *conn) TakeIDs(name store.Counter, n int64) (int64, error) {
	if err := c.Bump(name, n); err != nil {
		return 0, err
	}
	end, err := c.Count(name)
	return end - n, err
}

// RaiseIDs leaves out those of jobs, which the world gives out itself.
func (c *conn) RaiseIDs(runs, _, others int64) error {
	if err := c.RaiseCount(otherIDs, others); err != nil {
		return err
	}
	return c.RaiseCount(store.RunIDs, runs)
}

func (c *conn) JobIDs() ([]int64, error) { return query(c, "JobIDs", c.db.jobIDs) }

func (c *conn) UnstartedRows() ([]rules.Unstarted, error) {
	return query(c, "UnstartedRows", func() (rows []rules.Unstarted) {
		for _, jobID := range c.db.jobIDs() {
			for _, id := range c.db.LiveIDs(jobID, rules.UnassignedPhases) {
				r := c.db.Run(id)
				rows = append(rows, rules.Unstarted{ID: r.ID, JobID: r.JobID, ParentID: r.ParentID, AttemptID: r.AttemptID})
			}
		}
		return rows
	})
}

func (c *conn) AuditEntries(ids []int64, _ store.AuditFilter) (entries []rules.Audit, _ error) {
	found, err := queryEach(c, "AuditEntries", ids, func(id int64) *rules.Audit { return c.db.audit.rows[id] })
	for _, entry := range found {
		entries = append(entries, *entry)
	}
	return entries, err
}

// The tables are never a restored copy.
func (c *conn) TablesAreNew() (bool, error) { return false, c.send("TablesAreNew") }
func (c *conn) AdoptTables() error          { return c.send("AdoptTables") }

func (c *conn) ShiftTimers(by, now int64) error {
	db := c.db
	return c.do("ShiftTimers", func() {
		for _, n := range inOrder(&db.nodes) {
			n.StartedAt += by
			n.SteadySince += by
			n.LeaseUntil += by
			db.nodes.put(n.ID, n)
		}
		for _, i := range inOrder(&db.instances) {
			if i.ExpiresAt < rules.Never {
				i.ExpiresAt += by
				db.instances.put(i.ID, i)
			}
		}
		for _, name := range []store.Counter{store.RolledBackAt, store.FiredUntil} {
			if by < 0 && db.count(name) > now {
				db.counters.put(name, db.count(name)+by)
			}
		}
	})
}

func (c *conn) FreeDueTimes(jobIDs []int64, now int64) error {
	return c.do("FreeDueTimes", func() {
		for _, id := range jobIDs {
			c.db.freeDueTimes(id, now)
		}
	})
}
