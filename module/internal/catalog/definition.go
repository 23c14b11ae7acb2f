package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/fields"
	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/httpjob"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	maxCount           = 10_000_000
	maxShardParamBytes = 1 << 10
	maxOwnerBytes      = 256
	// maxSpecBytes keeps a job's row within the smallest packet limit of any database.
	maxSpecBytes = 3 << 20
)

// Draft is a definition that has passed the checks which need no database.
type Draft struct {
	job.Definition
	key string
	// path is where it stands in the caller's input.
	path string
	// digests is store.Job's, for a job declared in code.
	digests string
	// A returning definition has been in force before, so its schedules may have run their course.
	returning bool
	// An applied definition is part of a manifest, which is sent again whether or not it has changed.
	applied bool
	// otherKeys and otherHandlers are what other versions of live code call the job and its handler.
	otherKeys, otherHandlers []string
	// imported is zero unless it comes from an import.
	imported Imported
}

// Imported is what a job keeps from XXL-JOB.
type Imported struct {
	ID int64
	// Baseline and ScriptAt are store.Job's.
	Baseline string
	ScriptAt int64
	// EarlierScripts are the first versions of a new job.
	EarlierScripts []*store.Script
}

// ImportedDraft takes a definition that has passed CheckDefinition. path is how errors name it.
func ImportedDraft(c *access.Call, d job.Definition, path string, imported Imported) Draft {
	return Draft{Definition: Normalize(c, d), key: canonical.Key(d.Name), path: path, imported: imported, returning: true}
}

// newDrafts checks definitions that belong to one executor. path gives each one's place.
func newDrafts(c *access.Call, definitions []job.Definition, path func(i int) string) ([]Draft, error) {
	drafts, seen := make([]Draft, len(definitions)), make(map[string]string, len(definitions))
	for i, d := range definitions {
		d = Normalize(c, d)
		drafts[i] = Draft{Definition: d, key: canonical.Key(d.Name), path: path(i)}
		err := CheckDefinition(c, d)
		if other, twice := seen[drafts[i].key]; err == nil && twice {
			err = check.Taken("name", "job %q is defined twice, the first time as %q; names ignore letter case and outer spaces", d.Name, other)
		}
		if err != nil {
			return nil, job.Within(drafts[i].path, err)
		}
		seen[drafts[i].key] = d.Name
	}
	return drafts, checkRenames(drafts)
}

// Normalize returns the form in which a definition is stored, and leaves the caller's own alone.
func Normalize(c *access.Call, d job.Definition) job.Definition {
	d.Name, d.Handler = strings.TrimSpace(d.Name), strings.TrimSpace(d.Handler)
	d.RenamedFrom = strings.TrimSpace(d.RenamedFrom)
	d.Schedules = slices.Clone(d.Schedules)
	for i := range d.Schedules {
		schedule := &d.Schedules[i]
		schedule.Cron, schedule.Calendar = strings.TrimSpace(schedule.Cron), strings.TrimSpace(schedule.Calendar)
		schedule.Zone = cmp.Or(strings.TrimSpace(schedule.Zone), c.Engine.Zone.String())
	}
	if d.HTTP != nil {
		request := *d.HTTP
		request.URL = strings.TrimSpace(request.URL)
		d.HTTP = &request
	}
	if d.Script != nil && d.Script.Language == job.Shell { // a shell takes a carriage return for part of a word
		d.Script = &job.Script{Language: job.Shell, Source: strings.ReplaceAll(d.Script.Source, "\r\n", "\n")}
	}
	return d
}

// CheckDefinition makes the checks of a normalized definition that need no database.
func CheckDefinition(c *access.Call, d job.Definition) error {
	return cmp.Or(
		check.Name("name", d.Name),
		check.Description(d.Description),
		check.Text("owner", d.Owner, maxOwnerBytes),
		checkTarget(c, d),
		checkRanges(d),
		checkPolicies(d),
		checkCauses(d),
		checkThen(d.Then),
		checkAlerts(d.Alerts),
		checkPlacement(c, d),
		checkTemplates(d),
	)
}

func checkTarget(c *access.Call, d job.Definition) error {
	targets := []bool{d.Handler != "", d.HTTP != nil, d.Script != nil, len(d.Steps) > 0}
	first := slices.Index(targets, true)
	switch {
	case first < 0 || slices.Contains(targets[first+1:], true):
		return job.Invalid("", "a job needs exactly one of handler, http, script and steps")
	case d.Handler != "":
		return check.Word("handler", d.Handler, job.MaxNameBytes)
	case d.SharedHandler:
		return job.Invalid("shared_handler", "only a job with a handler can share it")
	case len(d.Steps) > 0:
		return checkWorkflow(d)
	case d.HTTP != nil:
		return job.Within("http", cmp.Or(
			httpjob.Validate(*d.HTTP),
			check.InvalidIf(d.HTTP.Async && c.Engine.PublicURL == "", "async",
				"the target needs a URL to report to; set public_url or Config.PublicURL"),
			check.InvalidIf(d.HTTP.Async && c.Engine.Box == nil, "async",
				"report URLs are signed with the secret key; set BELFRY_SECRET_KEY or Config.SecretKey"),
		))
	case !c.Scripts:
		return job.Within("script", job.Errorf(job.ErrRefused, "script jobs are switched off; set scripts: true or Config.Scripts on the scheduler"))
	}
	return job.Within("script", cmp.Or(
		check.Choice("language", cmp.Or(d.Script.Language, "(none)"), job.Shell, job.Python, job.Python2, job.PHP, job.NodeJS, job.PowerShell, job.Groovy),
		check.InvalidIf(strings.TrimSpace(d.Script.Source) == "", "source", "it must not be empty"),
		check.Text("source", d.Script.Source, job.MaxScriptBytes),
	))
}

// checkRanges bounds every duration, and the definition's own counts. Those of its parts have limits of their own.
func checkRanges(d job.Definition) (err error) {
	fields.Each(&d, func(path string, field any) {
		switch field := field.(type) {
		case *job.Duration:
			err = cmp.Or(err, check.Duration(path, *field))
		case *int:
			if !strings.Contains(path, ".") {
				err = cmp.Or(err, check.Count(path, *field, maxCount))
			}
		}
	})
	return err
}

func checkPolicies(d job.Definition) error {
	return cmp.Or(
		check.InvalidIf(len(d.Schedules) > job.MaxSchedules, "schedules", "a job may have at most %d", job.MaxSchedules),
		check.Choice("late", d.Late, job.LateOnce, job.LateSkip, job.LateAll),
		check.Choice("overlap", d.Overlap, job.OverlapQueue, job.OverlapSkip, job.OverlapReplace, job.OverlapAllow),
		check.Choice("overlap_per", d.OverlapPer, job.OverlapPerJob, job.OverlapPerInstance),
		checkOverlapPerInstance(d),
		check.InvalidIf(0 < d.StartWithin && d.StartWithin < job.Duration(time.Second), "start_within", "it must be at least 1s"),
		check.InvalidIf(d.MaxRunning > 1 && d.Overlap != job.OverlapAllow && d.OverlapPer != job.OverlapPerInstance, "max_running", "several runs at once need overlap: allow"),
		check.Count("retry.times", d.Retry.Times, job.MaxRetries),
		check.InvalidIf(d.Retry.Times == 0 && d.Retry != job.Retry{}, "retry.times", "say how many more tries there are after the first"),
		check.Count("retention.runs", d.Retention.Runs, 100*maxCount),
	)
}

func checkOverlapPerInstance(d job.Definition) error {
	if d.OverlapPer != job.OverlapPerInstance {
		return nil
	}
	const field = "overlap_per"
	return cmp.Or(
		check.InvalidIf(d.HTTP != nil || len(d.Steps) > 0, field, "only a job with a handler or a script has instances"),
		check.InvalidIf(d.Overlap == job.OverlapAllow, field, "with overlap: allow there is no rule to hold; leave one out"),
		check.InvalidIf(d.Shards.Count > 0, field, "several of a count of shards may go to one instance; use shards: {per_instance: true}"),
		check.InvalidIf(d.Routing.KeepsToOne(), field, "the job's routing keeps it on one instance; leave overlap_per out"),
	)
}

// checkPlacement is about where attempts go.
func checkPlacement(c *access.Call, d job.Definition) error {
	shards, routed := d.Shards, d.Routing != "" && d.Routing != job.RouteAny
	return cmp.Or(
		check.Choice("routing", d.Routing, job.RouteAny, job.RouteFirst, job.RouteLast, job.RouteRoundRobin, job.RouteRandom,
			job.RouteConsistentHash, job.RouteLeastFrequent, job.RouteLeastRecent, job.RouteFailover, job.RouteBusyover),
		check.Labels("labels", d.Labels),
		check.Count("shards.count", shards.Count, job.MaxShards),
		check.InvalidIf(shards.Count > 0 && shards.PerInstance, "shards", "choose count or per_instance, not both"),
		check.InvalidIf(len(shards.Params) > 0 && len(shards.Params) != shards.Count, "shards.params",
			"there are %d for a count of %d; give one for each shard", len(shards.Params), shards.Count),
		check.InvalidIf(shards.Allocation != "" && shards.Count == 0, "shards.allocation", "it needs a count of shards"),
		check.InvalidIf(c.Engine.Allocator(shards.Allocation) == nil, "shards.allocation",
			"%.40q is not known; choose even, odevity, rotate or a name in Config.Allocators", shards.Allocation),
		check.InvalidIf(routed && shards.PerInstance, "routing", "per_instance gives every instance a shard; leave routing out"),
		check.InvalidIf(routed && shards.Allocation != "", "routing", "shards are placed by routing or by an allocation; leave one out"),
		check.InvalidIf(d.HTTP != nil && routed, "routing", "an HTTP job has no instances to choose from"),
		check.InvalidIf(d.HTTP != nil && len(d.Labels) > 0, "labels", "an HTTP job has no instances to choose from"),
		check.InvalidIf(d.HTTP != nil && shards.PerInstance, "shards.per_instance", "an HTTP job has no instances; give a count"),
	)
}

// checkTemplates is about the texts in which variables are filled in.
func checkTemplates(d job.Definition) (err error) {
	var longest string
	for i, param := range d.Shards.Params {
		err = cmp.Or(err, check.Text(fmt.Sprintf("shards.params[%d]", i), param, maxShardParamBytes))
		if len(param) > len(longest) {
			longest = param
		}
	}
	checkTemplate := func(field, text string, verbatim bool) {
		err = cmp.Or(err, check.Text(field, text, job.MaxParamsBytes))
		if err == nil && !verbatim {
			err = job.Within(field, rules.CheckVariables(text, longest))
		}
	}
	checkTemplate("params", d.Params, d.VerbatimParams)
	for i, schedule := range d.Schedules {
		if schedule.Params != nil {
			checkTemplate(fmt.Sprintf("schedules[%d].params", i), *schedule.Params, d.VerbatimParams)
		}
	}
	if d.HTTP != nil {
		checkTemplate("http.url", d.HTTP.URL, false)
		checkTemplate("http.body", d.HTTP.Body, false)
	}
	return err
}
