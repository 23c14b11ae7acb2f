package store

import (
	"github.com/belfryhq/belfry/module/job"
)

// Executor is a row of the executors table.
type Executor struct {
	ID      int64 `gorm:"autoIncrement:false"`
	Name    string
	NameKey string
	Source  job.Source
	// Spec is the job.Executor as JSON, without token and jobs.
	Spec        string
	TokenHash   string
	TokenSealed string
	// OldHash and OldSealed are those of the previous token, during a rotation.
	OldHash, OldSealed string
	// EndedHashes are those of the tokens that rotations have ended, each with a space after it.
	EndedHashes string
	// XXLGroups has the job.XXLGroups that it was imported from as JSON, or is empty.
	XXLGroups string
}

// Accepts reports whether a token with that hash is valid.
func (e *Executor) Accepts(hash string) bool {
	return hash != "" && (hash == e.TokenHash || hash == e.OldHash)
}

// Executors returns every executor, by name.
func (c *Conn) Executors() ([]Executor, error) {
	return all[Executor](c, "SELECT * FROM ~executors ORDER BY name_key")
}

// Executor returns the executor with that key, or the zero value.
func (c *Conn) Executor(key string) (Executor, error) {
	return one[Executor](c, "SELECT * FROM ~executors WHERE name_key = ?", key)
}

// SaveExecutor stores an executor, under a new id if it has none.
func (c *Conn) SaveExecutor(e *Executor) (err error) {
	if e.ID != 0 {
		return c.db.Select("*").Updates(e).Error
	}
	e.ID, err = c.TakeIDs(otherIDs, 1)
	if err != nil {
		return err
	}
	return c.db.Create(e).Error
}

// DeleteExecutor removes an executor, with its instances and drains.
func (c *Conn) DeleteExecutor(id int64) error {
	if err := c.do("DELETE FROM ~instances WHERE executor_id = ?", id); err != nil {
		return err
	}
	if err := c.do("DELETE FROM ~drains WHERE executor_id = ?", id); err != nil {
		return err
	}
	return c.do("DELETE FROM ~executors WHERE id = ?", id)
}
