package adminui

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func (v *view) runID() int64 { return id(v.r.PathValue("id")) }

// shownRun is a run with what its page offers.
type shownRun struct {
	job.RunInfo
	// rerunID is the run that a rerun repeats: this one, or the workflow that it is a step of. It is zero if none may be.
	rerunID int64
	// whole and failedParts say which reruns are offered.
	whole, failedParts bool
}

func showRun(v *view) error {
	run, err := v.API.GetRun(v.ctx, v.runID())
	if err != nil {
		return err
	}
	if run.Job == "" {
		return job.Errorf(job.ErrNotFound, "the job has been deleted")
	}
	shown, repeated := shownRun{RunInfo: run}, run
	if run.Cause == job.CauseStep {
		if repeated, err = v.API.GetRun(v.ctx, run.Origin); optional(err) != nil {
			return err
		}
	}
	if err := v.askRights(job.Scope(jobOf(run)), job.Scope(jobOf(repeated))); err != nil {
		return err
	}
	if repeated.ID != 0 && repeated.State.Final() && repeated.Count == 0 && repeated.Cause != job.CauseStep && v.may(job.MayRerun, job.Scope(jobOf(repeated))) {
		info, err := v.API.GetJob(v.ctx, jobOf(repeated))
		if optional(err) != nil {
			return err
		}
		if admitsConsole(info) {
			shown.rerunID, shown.whole = repeated.ID, repeated.ID == run.ID
			shown.failedParts = repeated.State != job.Succeeded && (repeated.Shards > 1 || len(repeated.Steps) > 0) && (shown.whole || run.State != job.Succeeded)
		}
	}
	return v.render(v.runPage(shown))
}

func cancelRun(v *view) error {
	if v.param("force") != "" {
		_, err := v.API.ForceCancelRun(v.ctx, v.runID())
		return v.done(err, "", v.T("Its place is free"))
	}
	_, err := v.API.CancelRun(v.ctx, v.runID())
	return v.done(err, "", v.T("Cancelled"))
}

func rerun(v *view) error {
	_, err := v.API.Rerun(v.ctx, v.runID(), job.RerunPart(v.param("part")))
	return v.done(err, v.runURL(v.runID(), ""), v.T("Running again"))
}

// culprit returns the step whose failure a workflow's error tells of.
func culprit(run job.RunInfo) (step job.StepInfo, found bool) {
	if i := slices.IndexFunc(run.Steps, func(s job.StepInfo) bool { return s.State == run.State && s.State.Bad() && s.RunID != 0 }); i >= 0 {
		return run.Steps[i], true
	}
	return step, false
}

// manyShards are shown as a grid, and their attempts listed only if they went badly.
const manyShards, attemptsListed = 16, 40

// attemptRow is an attempt with its place on the run's timeline, in percent.
type attemptRow struct {
	job.AttemptInfo
	x, width string
}

// attemptRows keeps to those that did not succeed if there are too many.
func (v *view) attemptRows(run job.RunInfo) (rows []attemptRow) {
	var first, last time.Time
	for _, a := range run.Attempts {
		if a.StartedAt.IsZero() {
			continue
		}
		if first.IsZero() || a.StartedAt.Before(first) {
			first = a.StartedAt
		}
		if end := cmp.Or(a.EndedAt, v.now); end.After(last) {
			last = end
		}
	}
	attempts := slices.Clone(run.Attempts)
	if run.Shards > manyShards {
		attempts = slices.DeleteFunc(attempts, func(a job.AttemptInfo) bool { return !a.State.Bad() && a.LateResult == "" })
	}
	if len(attempts) > attemptsListed {
		slices.SortStableFunc(attempts, func(a, b job.AttemptInfo) int { return cmp.Compare(urgency(a.State), urgency(b.State)) })
	}
	whole := float64(max(1, last.Sub(first)))
	for _, a := range attempts[:min(len(attempts), attemptsListed)] {
		width := max(0.02, float64(v.took(a.StartedAt, a.EndedAt))/whole)
		rows = append(rows, attemptRow{a, percent(min(1-width, float64(a.StartedAt.Sub(first))/whole)), percent(width)})
	}
	return rows
}

func urgency(s job.State) int { return choose(s.Bad(), 0, choose(s == job.Succeeded, 2, 1)) }

// shardsOf returns each shard's latest attempt.
func shardsOf(run job.RunInfo) (latest []job.AttemptInfo) {
	for i, a := range run.Attempts {
		if i == len(run.Attempts)-1 || run.Attempts[i+1].Shard != a.Shard {
			latest = append(latest, a)
		}
	}
	return latest
}

// failedShard is the one whose log a run's page opens on.
func failedShard(run job.RunInfo) (a job.AttemptInfo, found bool) {
	latest := shardsOf(run)
	if i := slices.IndexFunc(latest, func(a job.AttemptInfo) bool { return a.State.Bad() }); i >= 0 && run.Shards > 1 {
		return latest[i], true
	}
	return a, false
}

func (v *view) runFacts(run job.RunInfo) []fact {
	return known(
		fact{v.T("Started by"), labelOf(v.causes(), run.Cause)}, fact{v.T("Who"), string(run.Actor)},
		fact{v.T("Progress"), v.progressWords(run.Progress)}, fact{v.T("Shards"), countIfAny(run.Shards)},
	)
}

func (v *view) attemptWords(shard, number int, sharded bool) string {
	return choose(sharded, v.T("Shard %d, attempt %d", shard, number), v.T("Attempt %d", number))
}

// logPage is what log.js reads.
type logPage struct {
	Parts    []logPart `json:"parts"`
	Token    string    `json:"token"`
	Complete bool      `json:"complete"`
}

type logPart struct {
	Shard   int    `json:"shard"`
	Attempt int    `json:"attempt"`
	Label   string `json:"label"`
	Text    string `json:"text"`
}

func sendLog(v *view) error {
	page, err := v.API.ReadLog(v.ctx, job.LogQuery{RunID: v.runID(), Token: v.param("token")})
	if err != nil {
		return err
	}
	sendJSON(v, http.StatusOK, logPage{each(page.Parts, func(p job.LogPart) logPart {
		return logPart{p.Shard, p.Attempt, v.attemptWords(p.Shard, p.Attempt, v.param("sharded") != ""), p.Text}
	}), page.Token, page.Complete})
	return nil
}

// downloadLog sends what there is so far, a page at a time.
func downloadLog(v *view) error {
	run, err := v.API.GetRun(v.ctx, v.runID())
	if err != nil {
		return err
	}
	page, err := v.API.ReadLog(v.ctx, job.LogQuery{RunID: run.ID})
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="run-%d.log"`, run.ID))
	for heading := ""; len(page.Parts) > 0; {
		for _, p := range page.Parts {
			if next := v.attemptWords(p.Shard, p.Attempt, run.Shards > 0); next != heading && len(run.Attempts) > 1 {
				heading = next
				_, _ = fmt.Fprintf(v.w, "== %s\n", heading)
			}
			_, _ = io.WriteString(v.w, p.Text)
		}
		if page, err = v.API.ReadLog(v.ctx, job.LogQuery{RunID: run.ID, Token: page.Token}); err != nil {
			_, _ = fmt.Fprintf(v.w, "== %s\n", v.T("The rest of the log could not be read: %s", v.problemOf(err).Message))
		}
	}
	return nil
}
