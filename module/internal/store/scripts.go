package store

import (
	"github.com/belfryhq/belfry/module/job"
)

// Script is a row of the scripts table: one version of a job's script.
type Script struct {
	JobID    int64
	Version  int64
	Language job.Language
	Source   string
	SavedAt  int64
}

// AddScripts stores versions of jobs' scripts, and keeps only that many for each job.
func (c *Conn) AddScripts(scripts []*Script, keep int) error {
	err := insertRows(c, c.scripts, scripts)
	for _, s := range scripts {
		if err != nil || s.Version <= int64(keep) { // a job has no more scripts than versions
			continue
		}
		var oldest int64
		oldest, err = one[int64](c, "SELECT version FROM ~scripts WHERE job_id = ? ORDER BY version DESC LIMIT 1 OFFSET ?", s.JobID, keep)
		if oldest != 0 {
			err = c.do("DELETE FROM ~scripts WHERE job_id = ? AND version <= ?", s.JobID, oldest)
		}
	}
	return err
}

// ScriptSizes returns those of a job's scripts before a version, newest first. Their ids are their versions.
func (c *Conn) ScriptSizes(jobID, before int64) ([]Size, error) {
	return all[Size](c, "SELECT version AS id, "+c.bytesOf("source")+" AS bytes FROM ~scripts WHERE job_id = ? AND version < ? ORDER BY version DESC", jobID, before)
}

// Scripts returns some of a job's scripts, newest first.
func (c *Conn) Scripts(jobID int64, versions []int64) ([]Script, error) {
	return allIn[Script](c, "SELECT * FROM ~scripts WHERE job_id = ? AND {version} ORDER BY version DESC", versions, jobID)
}
