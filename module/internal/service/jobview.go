package service

import (
	"encoding/json"
	"fmt"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// gatesOf returns the jobs' gates by id, and the zero gate for one that has been purged.
func gatesOf(db *store.Conn, jobIDs []int64) (map[int64]store.Gate, error) {
	rows, err := db.Gates(jobIDs)
	gates := make(map[int64]store.Gate, len(rows))
	for _, gate := range rows {
		gates[gate.JobID] = *gate
	}
	return gates, err
}

func describeJobs(db *store.Conn, rows []*store.Job, recentRuns int) ([]job.Info, error) {
	ids := make([]int64, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	gates, err := gatesOf(db, ids)
	if err != nil {
		return nil, err
	}
	recent, err := db.RecentRuns(ids, recentRuns)
	if err != nil {
		return nil, err
	}
	infos := make([]job.Info, len(rows))
	for i, row := range rows {
		gate := gates[row.ID]
		infos[i] = job.Info{
			ID: row.ID, Executor: row.ExecutorName, Source: row.Source, Version: row.Version,
			Paused: gate.Halt&anyPause != 0, Retired: gate.Halt&store.Retired != 0,
			NextAt: instant(engine.NextDue(&gate)), Running: int(gate.Holding), Waiting: int(gate.Queued), FailedRun: gate.FailedRun,
		}
		for _, r := range recent[row.ID] {
			infos[i].Recent = append(infos[i].Recent, outcomeOf(r))
		}
		// A job that cannot be read must not hide the others.
		d, err := wholeDefinition(row)
		if err == nil {
			d, err = forShow(d)
		} else {
			d, _ = shownDefinition(row)
		}
		infos[i].Definition, infos[i].Unreadable = d, messageOf(err)
		infos[i].SchedulesInWords = wording.Schedules(infos[i].Definition.Schedules...)
		if gate.Halt == store.StartedThere {
			infos[i].PauseReason = "imported, and waiting for the move to end"
		}
		if gate.Halt&store.PausedByFailures != 0 {
			infos[i].PauseReason = fmt.Sprintf("%d runs in a row failed", infos[i].Definition.PauseAfter)
		}
	}
	return infos, nil
}

// shownDefinition decodes a stored job, with its secrets hidden. One that is damaged comes with an error, and only its names.
func shownDefinition(row *store.Job) (d job.Definition, err error) {
	if err := json.Unmarshal([]byte(row.Spec), &d); err != nil {
		return job.Definition{Name: row.Name, Handler: row.Handler}, err
	}
	return forShow(d)
}

func wholeDefinition(row *store.Job) (job.Definition, error) {
	return readWhole[job.Definition]("job "+refOf(row).String(), row.Spec)
}

func forShow(d job.Definition) (job.Definition, error) {
	d.Schedules = withDialects(d.Schedules)
	return httpjob.MapSecrets(d, func(_, _ string) (string, error) { return job.Hidden, nil })
}
