package adminui

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/linediff"
	"github.com/belfryhq/belfry/internal/listing"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

// getJob also asks for the visitor's rights to it.
func (v *view) getJob(name string) (job.Info, error) {
	ref, err := job.ParseRef(name)
	if err != nil {
		return job.Info{}, err
	}
	info, err := v.API.GetJob(v.ctx, ref)
	if err != nil {
		return info, err
	}
	return info, v.askRights(job.Scope(refOf(info)), job.Scope{Executor: info.Executor})
}

const runsCharted, runsListed = 60, 15

func showJob(v *view) error {
	info, err := v.getJob(v.param("name"))
	if err != nil {
		return err
	}
	runs, _, badRuns := v.API.ListRuns(v.ctx, job.RunQuery{Executor: info.Executor, Job: info.Definition.Name, Page: job.Page{Size: runsCharted}})
	times, err := v.API.ListDueTimes(v.ctx, refOf(info))
	if err = cmp.Or(badRuns, err); err != nil {
		return err
	}
	return v.render(v.jobPage(info, runs, times[:min(len(times), 5)]))
}

// latestFailure finds none while that run is being run again. The page can do without it.
func (v *view) latestFailure(info job.Info) (run job.RunInfo, found bool) {
	if info.FailedRun != 0 {
		run, _ = v.API.GetRun(v.ctx, info.FailedRun)
	}
	return run, run.ID != 0 && run.State.Final() && run.State != job.Succeeded
}

func (v *view) jobFacts(info job.Info) []fact {
	d := info.Definition
	return slices.Concat(v.targetFacts(d), known(fact{v.T("Parameters"), clip(d.Params, 200)}, fact{v.T("Owner"), d.Owner},
		fact{v.T("Renamed from"), d.RenamedFrom}),
		v.failureFacts(d), v.overlapFacts(d), v.placementFacts(d), v.linkFacts(d), v.alertFacts(d.Alerts), v.retentionFacts(d),
		[]fact{{v.T("Defined in"), labelOf(v.sources(), info.Source)}, {v.T("Job id"), itoa(info.ID)}})
}

func (v *view) mayEditJob(info job.Info) bool {
	return v.may(job.MayEdit, job.Scope(refOf(info))) && info.Source != job.SourceCode
}

// bar is a run in the chart of durations, in percent of the chart.
type bar struct {
	job.RunInfo
	x, y, height string
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

// bars puts the latest run at the right. It also returns the longest duration, and the median of those that succeeded.
func (v *view) bars(runs []job.RunInfo) (bars []bar, longest, usual time.Duration) {
	var successes []time.Duration
	for _, run := range runs {
		took := v.took(run.StartedAt, run.EndedAt)
		if longest = max(longest, took); run.State == job.Succeeded {
			successes = append(successes, took)
		}
	}
	for i, run := range runs {
		height := max(0.06, float64(v.took(run.StartedAt, run.EndedAt))/float64(max(longest, 1)))
		bars = append(bars, bar{run, percent(float64(runsCharted-1-i) / runsCharted), percent(1 - height), percent(height)})
	}
	if slices.Sort(successes); len(successes) > 0 {
		usual = successes[len(successes)/2]
	}
	return bars, longest, usual
}

func showYAML(v *view) error {
	info, err := v.getJob(v.param("name"))
	if err != nil {
		return err
	}
	d, err := info.Export()
	if err != nil {
		return err
	}
	yaml, err := jobfile.Format(job.Manifest{Executors: []job.Executor{{Name: info.Executor, Jobs: []job.Definition{d}}}})
	if err != nil {
		return err
	}
	return v.render(v.yamlPage(info, string(yaml)))
}

func showChanges(v *view) error {
	info, err := v.getJob(v.param("name"))
	if err != nil {
		return err
	}
	entries, err := listOf(v.API.ListAudit(v.ctx, job.AuditQuery{Scope: job.Scope(refOf(info)), NoTriggers: true, Page: v.page()}))
	if err != nil {
		return err
	}
	return v.render(v.changesPage(info, entries))
}

// scripts are a job's script versions, newest first, and the one that the page is about.
type scripts struct {
	info     job.Info
	versions []job.ScriptVersion
	shown    int
}

func (v *view) getScripts() (s scripts, err error) {
	if s.info, err = v.getJob(v.param("name")); err != nil {
		return s, err
	}
	wanted, seen := id(v.param("version")), 0
	s.shown = -1
	s.versions, err = listing.All(func(p job.Page) ([]job.ScriptVersion, string, error) {
		versions, next, err := v.API.ListScriptVersionsPage(v.ctx, refOf(s.info), p)
		for i := range versions {
			if s.shown < 0 && (wanted == 0 || versions[i].Version == wanted) {
				s.shown = seen
			}
			if s.shown < 0 || seen > s.shown+1 { // the page needs only the shown text and the one before
				versions[i].Script.Source = ""
			}
			seen++
		}
		return versions, next, err
	})
	if err == nil && s.shown < 0 {
		err = job.Errorf(job.ErrNotFound, "%s", v.T("The job has no such script."))
	}
	return s, err
}

// diff is from the version before to the one that is shown.
func (s scripts) diff() []string {
	if s.shown == len(s.versions)-1 {
		return nil
	}
	return abridged(linediff.Compare(s.versions[s.shown+1].Script.Source, s.versions[s.shown].Script.Source), 2000)
}

func showScript(v *view) error {
	s, err := v.getScripts()
	if err != nil {
		return err
	}
	return v.render(v.scriptPage(s))
}

func restoreScript(v *view) error {
	s, err := v.getScripts()
	if err != nil {
		return err
	}
	s.info.Definition.Script = &s.versions[s.shown].Script
	_, err = v.API.UpdateJob(v.ctx, s.info.Executor, s.info.Definition, id(v.param("over")))
	return v.done(err, v.jobURL("/job/script", refOf(s.info)), v.T("Restored"))
}
