package adminui

import (
	"cmp"
	"time"

	"github.com/belfryhq/belfry/adminui/internal/words"
	"github.com/belfryhq/belfry/module/job"
)

// fact is a setting in words. A job's page lists them, and the editor's folded sections sum themselves up with them.
type fact struct{ label, value string }

// known leaves out the facts that have no value.
func known(facts ...fact) (kept []fact) {
	for _, f := range facts {
		if f.value != "" {
			kept = append(kept, f)
		}
	}
	return kept
}

func count[N int | int64](n N) string { return words.Number(int64(n)) }

func countIfAny[N int | int64](n N) string { return choose(n == 0, "", count(n)) }

func (v *view) lasting(d job.Duration) string { return choose(d == 0, "", v.Exact(time.Duration(d))) }

func (v *view) yes(set bool) string { return choose(set, v.T("Yes"), "") }

func (v *view) targetFacts(d job.Definition) []fact {
	switch {
	case d.HTTP != nil:
		return []fact{{v.T("HTTP request"), cmp.Or(d.HTTP.Method, "GET") + " " + d.HTTP.URL}}
	case d.Script != nil:
		return []fact{{v.T("Script"), labelOf(scriptLanguages(), d.Script.Language)}}
	case len(d.Steps) > 0:
		return []fact{{v.T("Workflow"), v.N(int64(len(d.Steps)), "%s step", "%s steps")}}
	}
	return []fact{{choose(d.SharedHandler, v.T("Shared handler"), v.T("Handler")), d.Handler}}
}

func (v *view) failureFacts(d job.Definition) []fact {
	retries := countIfAny(d.Retry.Times)
	if d.Retry.Backoff > 0 {
		retries = v.T("%s, the first after %s", retries, v.lasting(d.Retry.Backoff))
	}
	return known(
		fact{v.T("Timeout"), v.lasting(d.Timeout)}, fact{v.T("Retries"), retries},
		fact{v.T("Failover"), v.yes(d.Failover)}, fact{v.T("Pause after failures"), countIfAny(d.PauseAfter)},
	)
}

func (v *view) overlapFacts(d job.Definition) []fact {
	return known(
		fact{v.T("Overlap"), labelOf(v.overlaps(), d.Overlap)}, fact{v.T("Most running"), countIfAny(d.MaxRunning)},
		fact{v.T("Most waiting"), countIfAny(d.MaxWaiting)}, fact{v.T("Late due times"), labelOf(v.lateRules(), d.Late)},
		fact{v.T("Overlap is judged"), labelOf(v.overlapScopes(), d.OverlapPer)}, fact{v.T("Start within"), v.lasting(d.StartWithin)},
	)
}

func (v *view) placementFacts(d job.Definition) []fact {
	return known(
		fact{v.T("Routing"), labelOf(v.routings(), d.Routing)}, fact{v.T("Labels"), v.List(pairLines(d.Labels, "="))},
		fact{v.T("Shards"), choose(d.Shards.PerInstance, v.T("One for each instance"), countIfAny(d.Shards.Count))},
		fact{v.T("Allocation"), labelOf(v.allocations(), d.Shards.Allocation)},
	)
}

func (v *view) linkFacts(d job.Definition) []fact {
	return known(fact{v.T("Started only by"), v.List(labelsOf(v.causes(), d.Causes))}, fact{v.T("Then starts"), v.List(d.Then)})
}

func (v *view) alertFacts(a job.Alerts) []fact {
	if a.Off {
		return []fact{{v.T("Alerts"), v.T("Off")}}
	}
	return known(
		fact{v.T("Alert on"), v.List(labelsOf(v.alertKinds(true), a.On))},
		fact{v.T("Slow after"), v.lasting(a.SlowAfter)}, fact{v.T("No success for"), v.lasting(a.NoSuccessFor)},
		fact{v.T("Fewer items than"), countIfAny(a.MinItems)}, fact{v.T("Failed items from"), countIfAny(a.FailedItems)},
		fact{v.T("Channels"), v.List(a.Channels)}, fact{v.T("E-mail to"), v.List(a.Emails)},
	)
}

func (v *view) retentionFacts(d job.Definition) []fact {
	return known(fact{v.T("Keep runs for"), v.lasting(d.Retention.Age)}, fact{v.T("Keep at most"), countIfAny(d.Retention.Runs)})
}

func (v *view) progressWords(p job.Progress) string {
	if p == (job.Progress{}) {
		return ""
	}
	done := count(p.Succeeded + p.Failed)
	if p.Total > 0 {
		done = v.T("%s of %s", done, count(p.Total))
	}
	return choose(p.Failed > 0, v.T("%s, %s failed", done, count(p.Failed)), done)
}

// took is how long something has run, so far if it has not ended.
func (v *view) took(started, ended time.Time) time.Duration {
	if started.IsZero() {
		return 0
	}
	return max(0, cmp.Or(ended, v.now).Sub(started))
}

func (v *view) tookWords(started, ended time.Time) string {
	return choose(started.IsZero(), "", v.Duration(v.took(started, ended)))
}

// gist is one short line of how a run went, or why it has not.
func (v *view) gist(run job.RunInfo) string {
	text := firstLine(v.reasonOrResult(run))
	return choose(run.Count > 1, v.T("%s: %s", v.N(run.Count, "%s due time", "%s due times"), text), text)
}

// reasonOrResult leaves alone what a handler has said, which has no phrase.
func (v *view) reasonOrResult(run job.RunInfo) string {
	return cmp.Or(v.Message(run.Reason, run.ReasonPhrase), v.Translate(run.Result, run.ResultPhrase))
}
