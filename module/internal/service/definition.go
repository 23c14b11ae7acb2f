package service

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/httpjob"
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

// draft is a definition that has passed the checks which need no database.
type draft struct {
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
	imported imported
}

// imported is what a job keeps from XXL-JOB.
type imported struct {
	id int64
	// baseline and scriptAt are store.Job's.
	baseline string
	scriptAt int64
	// earlierVersions counts the scripts that have been stored for a new job.
	earlierVersions int64
}

// drafts checks definitions that belong to one executor. path gives each one's place.
func (s *Service) drafts(definitions []job.Definition, path func(i int) string) ([]draft, error) {
	drafts, seen := make([]draft, len(definitions)), make(map[string]string, len(definitions))
	for i, d := range definitions {
		d = s.tidy(d)
		drafts[i] = draft{Definition: d, key: store.Key(d.Name), path: path(i)}
		err := s.checkDefinition(d)
		if other, twice := seen[drafts[i].key]; err == nil && twice {
			err = nameTaken("name", "job %q is defined twice, the first time as %q; names ignore letter case and outer spaces", d.Name, other)
		}
		if err != nil {
			return nil, job.Within(drafts[i].path, err)
		}
		seen[drafts[i].key] = d.Name
	}
	return drafts, checkRenames(drafts)
}

func nameTaken(field, format string, args ...any) error {
	return job.Within(field, job.Errorf(job.ErrTaken, format, args...))
}

// tidy returns the form in which a definition is stored, and leaves the caller's own alone.
func (s *Service) tidy(d job.Definition) job.Definition {
	d.Name, d.Handler = strings.TrimSpace(d.Name), strings.TrimSpace(d.Handler)
	d.RenamedFrom = strings.TrimSpace(d.RenamedFrom)
	d.Schedules = slices.Clone(d.Schedules)
	for i := range d.Schedules {
		schedule := &d.Schedules[i]
		schedule.Cron, schedule.Calendar = strings.TrimSpace(schedule.Cron), strings.TrimSpace(schedule.Calendar)
		schedule.Zone = cmp.Or(strings.TrimSpace(schedule.Zone), s.engine.Zone.String())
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

func (s *Service) checkDefinition(d job.Definition) error {
	return cmp.Or(
		checkName("name", d.Name),
		checkText("description", d.Description, maxDescriptionBytes),
		checkText("owner", d.Owner, maxOwnerBytes),
		s.checkTarget(d),
		checkPolicies(d),
		checkCauses(d),
		checkThen(d.Then),
		checkAlerts(d.Alerts),
		s.checkPlacement(d),
		checkTemplates(d),
	)
}

func (s *Service) checkTarget(d job.Definition) error {
	targets := []bool{d.Handler != "", d.HTTP != nil, d.Script != nil, len(d.Steps) > 0}
	first := slices.Index(targets, true)
	switch {
	case first < 0 || slices.Contains(targets[first+1:], true):
		return job.Invalid("", "a job needs exactly one of handler, http, script and steps")
	case d.Handler != "":
		return checkWord("handler", d.Handler, job.MaxNameBytes)
	case d.SharedHandler:
		return job.Invalid("shared_handler", "only a job with a handler can share it")
	case len(d.Steps) > 0:
		return checkWorkflow(d)
	case d.HTTP != nil:
		return job.Within("http", cmp.Or(
			httpjob.Validate(*d.HTTP),
			refuseIf(d.HTTP.Async && s.engine.PublicURL == "", "async",
				"the target needs a URL to report to; set public_url or Config.PublicURL"),
			refuseIf(d.HTTP.Async && s.engine.Box == nil, "async",
				"report URLs are signed with the secret key; set BELFRY_SECRET_KEY or Config.SecretKey"),
		))
	case !s.Scripts:
		return job.Within("script", job.Errorf(job.ErrRefused, "script jobs are switched off; set scripts: true or Config.Scripts on the scheduler"))
	}
	return job.Within("script", cmp.Or(
		checkChoice("language", cmp.Or(d.Script.Language, "(none)"), job.Shell, job.Python, job.Python2, job.PHP, job.NodeJS, job.PowerShell, job.Groovy),
		refuseIf(strings.TrimSpace(d.Script.Source) == "", "source", "it must not be empty"),
		checkText("source", d.Script.Source, job.MaxScriptBytes),
	))
}

func checkPolicies(d job.Definition) error {
	return cmp.Or(
		refuseIf(len(d.Schedules) > job.MaxSchedules, "schedules", fmt.Sprintf("a job may have at most %d", job.MaxSchedules)),
		checkChoice("late", d.Late, job.LateOnce, job.LateSkip, job.LateAll),
		checkChoice("overlap", d.Overlap, job.OverlapQueue, job.OverlapSkip, job.OverlapReplace, job.OverlapAllow),
		checkChoice("overlap_per", d.OverlapPer, job.OverlapPerJob, job.OverlapPerInstance),
		checkOverlapPerInstance(d),
		checkDuration("start_within", d.StartWithin),
		refuseIf(0 < d.StartWithin && d.StartWithin < job.Duration(time.Second), "start_within", "it must be at least 1s"),
		checkCount("max_running", d.MaxRunning, maxCount),
		refuseIf(d.MaxRunning > 1 && d.Overlap != job.OverlapAllow && d.OverlapPer != job.OverlapPerInstance, "max_running", "several runs at once need overlap: allow"),
		checkCount("max_waiting", d.MaxWaiting, maxCount),
		checkDuration("timeout", d.Timeout),
		checkCount("retry.times", d.Retry.Times, job.MaxRetries),
		checkDuration("retry.backoff", d.Retry.Backoff),
		checkDuration("retry.max_backoff", d.Retry.MaxBackoff),
		refuseIf(d.Retry.Times == 0 && d.Retry != job.Retry{}, "retry.times", "say how many more tries there are after the first"),
		checkCount("pause_after", d.PauseAfter, maxCount),
		checkDuration("retention.age", d.Retention.Age),
		checkCount("retention.runs", d.Retention.Runs, 100*maxCount),
	)
}

func checkOverlapPerInstance(d job.Definition) error {
	if d.OverlapPer != job.OverlapPerInstance {
		return nil
	}
	const field = "overlap_per"
	return cmp.Or(
		refuseIf(d.HTTP != nil || len(d.Steps) > 0, field, "only a job with a handler or a script has instances"),
		refuseIf(d.Overlap == job.OverlapAllow, field, "with overlap: allow there is no rule to hold; leave one out"),
		refuseIf(d.Shards.Count > 0, field, "several of a count of shards may go to one instance; use shards: {per_instance: true}"),
		refuseIf(d.Routing.KeepsToOne(), field, "the job's routing keeps it on one instance; leave overlap_per out"),
	)
}

// checkPlacement is about where attempts go.
func (s *Service) checkPlacement(d job.Definition) error {
	shards, routed := d.Shards, d.Routing != "" && d.Routing != job.RouteAny
	return cmp.Or(
		checkChoice("routing", d.Routing, job.RouteAny, job.RouteFirst, job.RouteLast, job.RouteRoundRobin, job.RouteRandom,
			job.RouteConsistentHash, job.RouteLeastFrequent, job.RouteLeastRecent, job.RouteFailover, job.RouteBusyover),
		checkLabels("labels", d.Labels),
		checkCount("shards.count", shards.Count, job.MaxShards),
		refuseIf(shards.Count > 0 && shards.PerInstance, "shards", "choose count or per_instance, not both"),
		refuseIf(len(shards.Params) > 0 && len(shards.Params) != shards.Count, "shards.params",
			fmt.Sprintf("there are %d for a count of %d; give one for each shard", len(shards.Params), shards.Count)),
		refuseIf(shards.Allocation != "" && shards.Count == 0, "shards.allocation", "it needs a count of shards"),
		refuseIf(s.engine.Allocator(shards.Allocation) == nil, "shards.allocation",
			fmt.Sprintf("%.40q is not known; choose even, odevity, rotate or a name in Config.Allocators", shards.Allocation)),
		refuseIf(routed && shards.PerInstance, "routing", "per_instance gives every instance a shard; leave routing out"),
		refuseIf(routed && shards.Allocation != "", "routing", "shards are placed by routing or by an allocation; leave one out"),
		refuseIf(d.HTTP != nil && routed, "routing", "an HTTP job has no instances to choose from"),
		refuseIf(d.HTTP != nil && len(d.Labels) > 0, "labels", "an HTTP job has no instances to choose from"),
		refuseIf(d.HTTP != nil && shards.PerInstance, "shards.per_instance", "an HTTP job has no instances; give a count"),
	)
}

// checkTemplates is about the texts in which variables are filled in.
func checkTemplates(d job.Definition) (err error) {
	var longest string
	for i, param := range d.Shards.Params {
		err = cmp.Or(err, checkText(fmt.Sprintf("shards.params[%d]", i), param, maxShardParamBytes))
		if len(param) > len(longest) {
			longest = param
		}
	}
	check := func(field, text string, verbatim bool) {
		err = cmp.Or(err, checkText(field, text, job.MaxParamsBytes))
		if err == nil && !verbatim {
			err = job.Within(field, engine.CheckVariables(text, longest))
		}
	}
	check("params", d.Params, d.VerbatimParams)
	for i, schedule := range d.Schedules {
		if schedule.Params != nil {
			check(fmt.Sprintf("schedules[%d].params", i), *schedule.Params, d.VerbatimParams)
		}
	}
	if d.HTTP != nil {
		check("http.url", d.HTTP.URL, false)
		check("http.body", d.HTTP.Body, false)
	}
	return err
}
