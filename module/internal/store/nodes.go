package store

import (
	"fmt"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// Node is a row of the nodes table.
type Node struct {
	ID         int64 `gorm:"autoIncrement:false"`
	Name       string
	APIOnly    bool
	StartedAt  int64
	LeaseUntil int64
	// SteadySince is when it last began to reach the database without a break.
	SteadySince int64
	// Nudges rises when another node has changed an attempt that this one must act on.
	Nudges int64
	// OutOfReach lists addresses, a line each.
	OutOfReach string
	// Plugins is its job.PluginInfo as JSON.
	Plugins string
	// Problems is its job.Problem list as JSON, or empty.
	Problems string
	// AnyOpen is not stored. It says that the cluster had open attempts when the row was read, which spares an idle node a query.
	AnyOpen bool `gorm:"-"`
}

// Nodes returns every node that has not been declared dead.
func (c *Conn) Nodes() ([]Node, error) {
	return all[Node](c, "SELECT n.*, EXISTS (SELECT 1 FROM "+c.live(rules.OpenPhases)+") AS any_open FROM ~nodes n ORDER BY id")
}

// AddNode stores a node under a new id.
func (c *Conn) AddNode(n *Node) (err error) {
	n.ID, err = c.TakeIDs(otherIDs, 1)
	if err != nil {
		return err
	}
	return c.db.Create(n).Error
}

// RenewNode reports whether the node still exists.
func (c *Conn) RenewNode(n Node) (bool, error) {
	result := c.db.Exec(c.sql("UPDATE ~nodes SET lease_until = ?, steady_since = ?, out_of_reach = ?, plugins = ?, problems = ? WHERE id = ?"),
		n.LeaseUntil, n.SteadySince, n.OutOfReach, n.Plugins, n.Problems, n.ID)
	if result.Error != nil || result.RowsAffected > 0 {
		return result.Error == nil, result.Error
	}
	// MySQL does not count a row whose values stayed the same.
	rows, err := one[int64](c, "SELECT COUNT(*) FROM ~nodes WHERE id = ?", n.ID)
	return rows > 0, err
}

// Nudge asks a node to look now at its open attempts, and for due jobs.
func (c *Conn) Nudge(nodeID int64) error {
	const update = "UPDATE ~nodes SET nudges = nudges + 1 WHERE id = ?"
	if c.traits.nudgeAndNotify == "" {
		return c.do(update, nodeID)
	}
	return c.do(fmt.Sprintf(c.traits.nudgeAndNotify, update), nodeID, c.channel(nodeID))
}

// RemoveNode removes a node, with its in-process instance, if its lease ends before the given time.
func (c *Conn) RemoveNode(id, before int64) (bool, error) {
	if err := c.Bump(Fleet, 1); err != nil {
		return false, err
	}
	result := c.db.Exec(c.sql("DELETE FROM ~nodes WHERE id = ? AND lease_until < ?"), id, before)
	if result.Error != nil || result.RowsAffected == 0 {
		return false, result.Error
	}
	return true, c.do("DELETE FROM ~instances WHERE kind = 'in_process' AND NOT gone AND node_id NOT IN (SELECT id FROM ~nodes)")
}
