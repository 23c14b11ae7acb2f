package runs

import (
	"cmp"
	"context"
	"slices"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/paging"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/runlog"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

type attempt = runlog.Attempt

// maxAttemptsShown is how many attempts a run is shown with. With more, it has only each shard's latest.
const maxAttemptsShown = 5000

// detail says how much of a run's attempts or steps is read. The zero value is all of them, without their results.
type detail struct {
	resultBytes int
	latestOnly  bool
}

var fullDetail = detail{resultBytes: job.MaxResultBytes}

// detailOf returns the most that fits a page.
func detailOf(db *store.Conn, run *rules.Run) (detail, error) {
	if run.Shards == 0 && run.Number <= 1 {
		return fullDetail, nil
	}
	extent, err := db.ExtentOf(run)
	d := fullDetail
	if extent.Items > maxAttemptsShown {
		d.latestOnly = true
		extent.Items = max(1, run.Shards)
	}
	if extent.Bytes+extent.Items*paging.ItemBytes > paging.MaxBytes {
		d.resultBytes = min(d.resultBytes, int(paging.MaxBytes/(2*extent.Items))) // an attempt may have a late result too
	}
	return d, err
}

// readLimit has one to spare, which shows that a result goes on.
func (d detail) readLimit() int { return d.resultBytes + 1 }

func (d detail) cut(result string) string { return work.Clip(result, d.resultBytes) }

// phrase leaves out a reason whose text is cut.
func (d detail) phrase(reason rules.Reason) *job.Phrase {
	if len(reason.String()) > d.resultBytes {
		return nil
	}
	return reason.Phrase()
}

func (d detail) whyCut(result string) string {
	if len(result) > d.resultBytes {
		return "it was shortened to keep this reply small"
	}
	return work.WhyCut(result)
}

// attemptsOf returns a run's attempts by shard and number.
func attemptsOf(db *store.Conn, run *rules.Run, d detail) (attempts []attempt, err error) {
	rows := []*rules.Run{run}
	if run.Shards > 0 && !run.IsWorkflow {
		rows, err = db.PartsOf(run, d.readLimit())
		if err != nil {
			return nil, err
		}
	}
	var retried []int64
	for _, r := range rows {
		if r.Number > 1 && !d.latestOnly {
			retried = append(retried, r.ID)
		}
	}
	earlier, err := db.EarlierAttempts(retried, d.readLimit())
	return mergeAttempts(rows, earlier), err
}

// mergeAttempts orders the rows' current attempts and their earlier ones, each with its state
// in Outcome. A shard that has not started counts as one, so that all are shown.
func mergeAttempts(rows []*rules.Run, earlier []*rules.Attempt) (attempts []attempt) {
	rowOf := map[int64]*rules.Run{}
	for _, r := range rows {
		rowOf[r.ID] = r
		a := attempt{Attempt: r.CurrentAttempt(), Shard: r.Shard, Open: r.Phase != rules.Done}
		a.Outcome = cmp.Or(a.Outcome, r.State)
		if a.Outcome == job.Waiting {
			a.Error, a.Reason = "", "" // they are the previous attempt's
		}
		if r.AttemptAt != 0 || r.ParentID != 0 {
			attempts = append(attempts, a)
		}
	}
	for _, a := range earlier {
		r := rowOf[a.RunID]
		if r != nil && a.Number < r.Number { // the row may have moved on since it was read
			attempts = append(attempts, attempt{Attempt: *a, Shard: r.Shard})
		}
	}
	slices.SortFunc(attempts, func(a, b attempt) int { return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Number, b.Number)) })
	return attempts
}

func describeAttempt(a attempt, d detail) job.AttemptInfo {
	return job.AttemptInfo{
		ID: a.ID, Shard: int(a.Shard), Number: int(a.Number), State: a.Outcome, Instance: a.Address,
		Result: d.cut(a.Result()), CutReason: d.whyCut(a.Result()), LateResult: d.cut(a.LateResult),
		ResultPhrase: d.phrase(a.Reason), Progress: rules.DecodeProgress(a.Progress),
		StartedAt: service.Time(a.AttemptAt), EndedAt: service.Time(a.EndedAt),
	}
}

func (a API) ListAttempts(ctx context.Context, runID int64, wanted job.Page) ([]job.AttemptInfo, string, error) {
	return access.QueryPage(ctx, a.Caller, func(c *access.Call) (p paging.Page[job.AttemptInfo], err error) {
		size, from, err := paging.Open[[2]int64](wanted)
		if err != nil {
			return p, err
		}
		run, _, err := authorizeRun(ctx, c, runID, job.MayRead)
		if err != nil || run.IsWorkflow {
			return p, err
		}
		err = c.Read(ctx, func(db *store.Conn) error {
			keys, err := db.AttemptKeys(run, from[0], from[1], size+1)
			if len(keys) == 0 {
				return err
			}
			count := paging.Fit(keys, size, func(k store.AttemptKey) int64 { return k.Bytes })
			keys, p.Next = paging.Cut(keys, count, func(k store.AttemptKey) [2]int64 { return [2]int64{k.Shard, k.Number + 1} })
			attempts, err := readAttempts(db, keys)
			for _, a := range attempts {
				p.Items = append(p.Items, describeAttempt(a, fullDetail))
			}
			return err
		})
		return p, err
	})
}

// readAttempts takes keys that follow each other.
func readAttempts(db *store.Conn, keys []store.AttemptKey) ([]attempt, error) {
	first, last := keys[0], keys[len(keys)-1]
	var rowIDs []int64
	for _, key := range keys {
		rowIDs = append(rowIDs, key.RowID)
	}
	rows, err := db.Runs(rowIDs)
	if err != nil {
		return nil, err
	}
	earlier, err := db.AttemptsBetween(rowIDs, first, last)
	return slices.DeleteFunc(mergeAttempts(rows, earlier), func(a attempt) bool { return a.Shard == last.Shard && a.Number > last.Number }), err
}
