package xxlmap

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

// aspects each copy a part of a definition that XXL-JOB's fields decide, with what cannot stay without it.
// Their order is that of a stored Baseline, so new ones go last.
var aspects = []func(to, from *job.Definition){
	func(to, from *job.Definition) { to.Description = from.Description },
	func(to, from *job.Definition) { to.Owner = from.Owner },
	func(to, from *job.Definition) { to.Handler, to.Script = from.Handler, from.Script },
	copyParams,
	func(to, from *job.Definition) { to.Schedules = from.Schedules },
	func(to, from *job.Definition) { to.Late = from.Late },
	func(to, from *job.Definition) {
		to.Routing = from.Routing
		to.Shards.PerInstance, to.Shards.Allocation = false, ""
		if from.Shards.PerInstance {
			to.Shards = from.Shards
		}
	},
	func(to, from *job.Definition) {
		to.Overlap, to.OverlapPer, to.MaxRunning = from.Overlap, from.OverlapPer, from.MaxRunning
	},
	func(to, from *job.Definition) { to.Timeout = from.Timeout },
	func(to, from *job.Definition) { to.Retry = from.Retry },
	func(to, from *job.Definition) { to.Alerts.Emails = from.Alerts.Emails },
	func(to, from *job.Definition) { to.Then = from.Then },
}

// copyParams leaves a job that uses variables as one that does. The mark also covers the parameters of its schedules.
func copyParams(to, from *job.Definition) {
	inSchedule := func(s job.Schedule) bool { return s.Params != nil && hasVariables(*s.Params) }
	if !hasVariables(to.Params) && !slices.ContainsFunc(to.Schedules, inSchedule) {
		to.VerbatimParams = to.VerbatimParams || from.VerbatimParams
	}
	to.Params = from.Params
}

// Baseline returns a digest of each aspect of a definition, by which [Merge] tells what has changed since.
func Baseline(d job.Definition) string {
	// What only restates XXL-JOB's reading of a field is no change of that field.
	d.VerbatimParams, d.Schedules = false, slices.Clone(d.Schedules)
	for i, s := range d.Schedules {
		if s.Dialect == job.DialectQuartz {
			d.Schedules[i].Dialect = ""
		}
	}
	digests := make([]string, len(aspects))
	for i, copyAspect := range aspects {
		var alone job.Definition
		copyAspect(&alone, &d)
		encoded, _ := json.Marshal(alone) // our own type
		sum := sha256.Sum256(encoded)
		digests[i] = fmt.Sprintf("%x", sum[:6])
	}
	return strings.Join(digests, " ")
}

// Merge gives ours the aspects of theirs that have changed since a baseline of theirs. So what has been
// set here stays, unless it has been changed there too, and so does all that XXL-JOB has no word for.
func Merge(ours, theirs job.Definition, baseline string) job.Definition {
	was, now := strings.Fields(baseline), strings.Fields(Baseline(theirs))
	for i, copyAspect := range aspects {
		if i >= len(was) || was[i] != now[i] {
			copyAspect(&ours, &theirs)
		}
	}
	if ours.Routing.KeepsToOne() || ours.Shards.Count > 0 {
		ours.OverlapPer = ""
	}
	ours.SharedHandler = ours.SharedHandler && ours.Handler != ""
	return ours
}
