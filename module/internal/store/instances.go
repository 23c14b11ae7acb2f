package store

import (
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// Instance is a row of the instances table.
type Instance struct {
	ID         int64
	ExecutorID int64
	Kind       job.InstanceKind
	// Identity is the key of an attached instance's incarnation, or an XXL-JOB instance's address.
	Identity string
	Address  string
	// NodeID is the node that it is attached to, if any.
	NodeID int64
	// Offer is the work.Offer as JSON, without the jobs, which are in Declared.
	Offer    string
	Declared string
	// TokenHash is that of the token it last presented.
	TokenHash string
	// EndedToken is that token, sealed, once it has ended. It reaches the attempts that an XXL-JOB instance still has.
	EndedToken string
	// Modern says that an XXL-JOB instance speaks the 3.5 dialect.
	Modern bool
	// StateByHandler says that an XXL-JOB instance cannot tell apart the attempts of jobs that share a handler.
	StateByHandler bool
	// Position counts hand-entered addresses from 1.
	Position int64
	// Drained says that its address has a [Drain], which is an operator's doing. Stopping is the instance's own.
	Drained  bool
	Stopping bool
	// Gone says that it left cleanly, so that whatever is still assigned to it never started.
	Gone      bool
	ExpiresAt int64
}

// Via returns the transport that reaches the instance.
func (i *Instance) Via() rules.Via {
	if i.Kind == job.InstanceXXLJob {
		return rules.ViaXXLJob
	}
	return rules.ViaStream
}

// Instances returns every instance, without what it declares.
func (c *Conn) Instances() (rows []Instance, err error) {
	err = c.db.Omit("declared").Order("position, address, id").Find(&rows).Error
	return rows, err
}

// InstancesOf returns an executor's instances, whole.
func (c *Conn) InstancesOf(executorID int64) ([]Instance, error) {
	return all[Instance](c, "SELECT * FROM ~instances WHERE executor_id = ? ORDER BY id", executorID)
}

// Instance returns one instance, or the zero value.
func (c *Conn) Instance(executorID int64, identity string) (Instance, error) {
	return one[Instance](c, "SELECT * FROM ~instances WHERE executor_id = ? AND identity = ?", executorID, identity)
}

// FindInstances returns an executor's instances with the given identities.
func (c *Conn) FindInstances(executorID int64, identities []string) ([]*Instance, error) {
	return allNamed[*Instance](c, "SELECT * FROM ~instances WHERE executor_id = ? AND identity IN ?", identities, executorID)
}

// WriteInstances stores new instances, under new ids, and changed ones. The caller has bumped Fleet.
func (c *Conn) WriteInstances(added []*Instance, changed []Edit[Instance]) error {
	if err := updateRows(c, c.instances, changed, nil); err != nil || len(added) == 0 {
		return err
	}
	if err := c.inheritDrains(added); err != nil {
		return err
	}
	first, err := c.TakeIDs(otherIDs, int64(len(added)))
	if err != nil {
		return err
	}
	for n, i := range added {
		i.ID = first + int64(n)
	}
	return insertRows(c, c.instances, added)
}

// SaveInstance is WriteInstances for one, which is new if was has no id.
func (c *Conn) SaveInstance(was Instance, now *Instance) error {
	if was.ID == 0 {
		return c.WriteInstances([]*Instance{now}, nil)
	}
	return c.WriteInstances(nil, []Edit[Instance]{{&was, now}})
}

// MarkStateByHandler sets an instance's StateByHandler.
func (c *Conn) MarkStateByHandler(executorID int64, identity string) error {
	if err := c.Bump(Fleet, 1); err != nil {
		return err
	}
	return c.do("UPDATE ~instances SET state_by_handler = TRUE WHERE executor_id = ? AND identity = ?", executorID, identity)
}

// RemoveRevoked removes an instance if it still has the token that has ended. A hand-entered one only forgets that token.
func (c *Conn) RemoveRevoked(i *Instance) error {
	if err := c.Bump(Fleet, 1); err != nil {
		return err
	}
	if i.Position > 0 {
		return c.do("UPDATE ~instances SET token_hash = '', ended_token = '' WHERE id = ? AND token_hash = ?", i.ID, i.TokenHash)
	}
	return c.do("DELETE FROM ~instances WHERE id = ? AND token_hash = ?", i.ID, i.TokenHash)
}

// DeleteInstances removes instances. The caller has bumped Fleet.
func (c *Conn) DeleteInstances(ids []int64) error {
	return c.doIn("DELETE FROM ~instances WHERE {id}", ids)
}

// ExtendInstances puts off the instances' expiry, and returns those that still exist.
// It never brings one forward, since it may come late from a node that was frozen or cut off.
func (c *Conn) ExtendInstances(ids []int64, until int64) ([]int64, error) {
	if err := c.doIn("UPDATE ~instances SET expires_at = ? WHERE expires_at < ? AND {id}", ids, until, until); err != nil {
		return nil, err
	}
	return allIn[int64](c, "SELECT id FROM ~instances WHERE {id}", ids)
}

// ExpiredInstances returns the ids and kinds of instances that expire before the given time.
func (c *Conn) ExpiredInstances(before int64) ([]Instance, error) {
	return all[Instance](c, "SELECT id, kind FROM ~instances WHERE expires_at < ?", before)
}

// RemoveExpired removes those of the instances that still expire before the given time.
func (c *Conn) RemoveExpired(ids []int64, before int64) error {
	if err := c.Bump(Fleet, 1); err != nil {
		return err
	}
	return c.doIn("DELETE FROM ~instances WHERE expires_at < ? AND {id}", ids, before)
}
