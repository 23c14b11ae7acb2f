package store

import "github.com/belfryhq/belfry/module/job"

// Drain is a row of the drains table. It outlasts instances, and every instance at its address is Drained.
type Drain struct {
	ExecutorID int64
	// Address is as [Instance.DrainAddress] gives it.
	Address string
	// InstanceID is the instance that was drained, which may be gone.
	InstanceID int64
	DrainedAt  int64
}

// DrainAddress is what an instance has in common with its next incarnation.
func (i *Instance) DrainAddress() string {
	if i.Kind == job.InstanceXXLJob {
		return i.Identity
	}
	return i.Address
}

// drainAddress is DrainAddress in SQL.
const drainAddress = "CASE WHEN kind = 'xxl_job' THEN identity ELSE address END"

// createDrains also remembers the instances that are drained already.
func (s *Store) createDrains() []string {
	drains := table{name: "drains", key: "executor_id, address", columns: "executor_id instance_id drained_at address:key"}
	fill := "INSERT INTO ~drains (executor_id, instance_id, address) SELECT executor_id, id, " + drainAddress + " FROM ~instances WHERE drained AND NOT gone"
	return append(s.create(drains), s.ignoringDuplicates(s.sql(fill)))
}

// AbsentDrains returns the drains whose address has no instance, newest first.
func (c *Conn) AbsentDrains() ([]Drain, error) {
	return all[Drain](c, "SELECT * FROM ~drains WHERE (executor_id, address) NOT IN "+
		"(SELECT executor_id, "+drainAddress+" FROM ~instances WHERE NOT gone) ORDER BY drained_at DESC, instance_id DESC")
}

// DrainOf returns the drain that was made for an instance, or the zero value.
func (c *Conn) DrainOf(instanceID int64) (Drain, error) {
	return one[Drain](c, "SELECT * FROM ~drains WHERE instance_id = ?", instanceID)
}

// SetDrain begins or ends the drain of an address, and reports whether it had one. The caller has bumped Fleet.
func (c *Conn) SetDrain(d Drain, drained bool) (was bool, err error) {
	err = c.do("UPDATE ~instances SET drained = ? WHERE executor_id = ? AND "+drainAddress+" = ?", drained, d.ExecutorID, d.Address)
	if err != nil {
		return false, err
	}
	removed := c.db.Exec(c.sql("DELETE FROM ~drains WHERE executor_id = ? AND address = ?"), d.ExecutorID, d.Address)
	err = removed.Error
	if err == nil && drained {
		err = c.do("INSERT INTO ~drains (executor_id, instance_id, drained_at, address) VALUES (?, ?, ?, ?)", d.ExecutorID, d.InstanceID, d.DrainedAt, d.Address)
	}
	return removed.RowsAffected > 0, err
}

// inheritDrains marks those of some new instances whose address is drained.
func (c *Conn) inheritDrains(added []*Instance) error {
	executorIDs := each(added, func(i *Instance) int64 { return i.ExecutorID })
	drains, err := allIn[Drain](c, "SELECT executor_id, address FROM ~drains WHERE {executor_id}", executorIDs)
	drained := map[Drain]bool{}
	for _, d := range drains {
		drained[d] = true
	}
	for _, i := range added {
		i.Drained = drained[Drain{ExecutorID: i.ExecutorID, Address: i.DrainAddress()}]
	}
	return err
}
