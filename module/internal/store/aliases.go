package store

// Alias is a row of the aliases table: one name of a job that has been renamed. Its present name has
// a row too, so that a reader finds the job by any name while it is being renamed.
type Alias struct {
	ExecutorKey, NameKey string
	JobID                int64
}

// Aliases returns those of all jobs.
func (c *Conn) Aliases() ([]Alias, error) {
	return all[Alias](c, "SELECT * FROM ~aliases ORDER BY executor_key, name_key")
}

// AliasesOf returns the ids of an executor's renamed jobs, by the keys of all their names.
func (c *Conn) AliasesOf(executorKey string) (map[string]int64, error) {
	rows, err := all[Alias](c, "SELECT * FROM ~aliases WHERE executor_key = ?", executorKey)
	ids := make(map[string]int64, len(rows))
	for _, row := range rows {
		ids[row.NameKey] = row.JobID
	}
	return ids, err
}

// JobsByAlias reads the job that has an alias, if there is one.
func (c *Conn) JobsByAlias(executorKey, key string) ([]*Job, error) {
	return all[*Job](c, "SELECT j.* FROM ~aliases a JOIN ~jobs j ON j.id = a.job_id WHERE a.executor_key = ? AND a.name_key = ?", executorKey, key)
}

// AddAlias stores an alias.
func (c *Conn) AddAlias(a Alias) error {
	return c.do("INSERT INTO ~aliases (executor_key, name_key, job_id) VALUES (?, ?, ?)", a.ExecutorKey, a.NameKey, a.JobID)
}

// DeleteAlias frees a name.
func (c *Conn) DeleteAlias(executorKey, key string) error {
	return c.do("DELETE FROM ~aliases WHERE executor_key = ? AND name_key = ?", executorKey, key)
}
