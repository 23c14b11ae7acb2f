package xxlmap

import (
	"cmp"
	"net/mail"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/cron"
	"github.com/belfryhq/belfry/module/internal/timetable"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// XXL-JOB's words, other than those in the tables below.
const (
	bean      = "BEAN"
	noTime    = "NONE"
	cronTime  = "CRON"
	fixedRate = "FIX_RATE"
	doNothing = "DO_NOTHING"
	fireOnce  = "FIRE_ONCE_NOW"
	broadcast = "SHARDING_BROADCAST"
	serial    = "SERIAL_EXECUTION"
)

var routes = map[string]job.Routing{
	"FIRST": job.RouteFirst, "LAST": job.RouteLast, "ROUND": job.RouteRoundRobin, "RANDOM": job.RouteRandom,
	"CONSISTENT_HASH": job.RouteConsistentHash, "FAILOVER": job.RouteFailover, "BUSYOVER": job.RouteBusyover,
	"LEAST_FREQUENTLY_USED": job.RouteLeastFrequent, "LEAST_RECENTLY_USED": job.RouteLeastRecent,
}

var blocks = map[string]job.Overlap{serial: job.OverlapQueue, "DISCARD_LATER": job.OverlapSkip, "COVER_EARLY": job.OverlapReplace}

// retryWait is how often XXL-JOB looks for failed runs to try again.
const retryWait = job.Duration(10 * time.Second)

// Definition returns a job without its name and its children. It has no target if the row has none that could run.
func Definition(x job.XXLInfo, zone string) (job.Definition, Remarks) {
	m := mapping{x: x, Definition: job.Definition{Description: text(x.Description), Owner: text(x.Author), Params: x.Params}}
	m.target()
	m.schedule(zone)
	m.placement()
	m.limits()
	m.alarms()
	return m.Definition, m.Remarks
}

type mapping struct {
	x job.XXLInfo
	job.Definition
	Remarks
}

// text is for what only people read.
func text(s string) string { return strings.ReplaceAll(s, "\x00", "\uFFFD") }

func (m *mapping) target() {
	script := Script(m.x.GlueType, m.x.GlueSource)
	switch handler := strings.TrimSpace(m.x.Handler); {
	case m.x.GlueType == bean && handler == "":
		m.add(Broken, "A BEAN job needs a handler.", "")
	case m.x.GlueType == bean:
		m.Handler = handler
	case script == nil:
		m.add(Broken, "The GLUE type is not known.", "%.60q", m.x.GlueType)
	default:
		m.Script = script
	}
	m.VerbatimParams = hasVariables(m.Params) // XXL-JOB fills in nothing
}

func hasVariables(params string) bool { return job.Escape(params) != params }

// Script returns nil for a type that is not that of a script.
func Script(glueType, source string) *job.Script {
	switch language := xxljob.Language(glueType); language {
	case "":
		return nil
	case job.Shell: // its executors are never sent one
		return &job.Script{Language: language, Source: strings.ReplaceAll(source, "\r", "")}
	default:
		return &job.Script{Language: language, Source: source}
	}
}

func (m *mapping) schedule(zone string) {
	schedules, remarks := Schedules(m.x.ScheduleType, m.x.ScheduleConf, zone)
	m.Schedules, m.Late = schedules, job.LateSkip
	m.Remarks = append(m.Remarks, remarks...)
	switch m.x.Misfire {
	case fireOnce:
		m.Late = job.LateOnce
	case doNothing, "":
	default:
		m.add(Lossy, "The misfire strategy is not known, and counts as DO_NOTHING.", "%.60q", m.x.Misfire)
	}
}

// Schedules returns one schedule, or none.
func Schedules(kind, conf, zone string) (_ []job.Schedule, remarks Remarks) {
	switch kind {
	case noTime:
	case cronTime:
		expr, err := readCron(conf)
		if err != nil {
			remarks.add(Broken, "The cron expression cannot be read.", "%.128q: %s", conf, strings.TrimPrefix(err.Error(), "cron: "))
			break
		}
		if expr != strings.TrimSpace(conf) {
			remarks.add(Differs, "XXL-JOB passes over part of the cron expression, so it is saved as what it means there.", "%q is now %q", conf, expr)
		}
		s := job.Cron(expr).In(zone)
		s.Dialect, _ = timetable.DialectOf(s) // Quartz, where that needs saying
		return []job.Schedule{s}, remarks
	case fixedRate:
		if seconds, err := strconv.ParseInt(strings.TrimSpace(conf), 10, 32); err == nil && seconds > 0 {
			return []job.Schedule{job.Every(time.Duration(seconds) * time.Second).In(zone)}, nil
		}
		remarks.add(Broken, "A fixed rate must be a whole number of seconds above zero.", "%.60q", conf)
	default:
		remarks.add(Broken, "The schedule type is neither CRON nor FIX_RATE nor NONE.", "%.60q", kind)
	}
	return nil, remarks
}

func (m *mapping) placement() {
	m.Routing, m.Shards.PerInstance = routes[m.x.Route], m.x.Route == broadcast
	if m.Routing == "" && !m.Shards.PerInstance {
		m.Routing = job.RouteFirst
		m.add(Broken, "The routing strategy is missing or not known, so XXL-JOB could not send the job anywhere.", "%.60q", m.x.Route)
	}
	m.Overlap = blocks[m.x.Block]
	if m.Overlap == "" {
		m.Overlap = job.OverlapQueue
		m.add(Lossy, "The blocking strategy is missing or not known, and counts as SERIAL_EXECUTION.", "%.60q", m.x.Block)
	}
	// XXL-JOB's strategies hold for each instance. For a job which keeps to one, that is the same as for the whole job.
	switch {
	case m.Routing.KeepsToOne():
	case m.Overlap == job.OverlapQueue:
		m.Overlap = job.OverlapAllow
		m.add(Differs, "Serial jobs that were spread over instances have overlap: allow, and each XXL-JOB instance still takes one run at a time. "+
			"Set max_running before such a job moves to a Go executor.", "")
	default:
		m.OverlapPer = job.OverlapPerInstance
	}
}

func (m *mapping) limits() {
	switch timeout := job.Duration(time.Duration(m.x.TimeoutSeconds) * time.Second); {
	case timeout > job.MaxDuration:
		m.add(Lossy, "A timeout is over ten years, and counts as none.", "%d s", m.x.TimeoutSeconds)
	case timeout > 0:
		m.Timeout = timeout
	}
	if m.x.Retries > job.MaxRetries {
		m.add(Lossy, "A job has 100 retries at most.", "%d", m.x.Retries)
	}
	if m.x.Retries > 0 {
		m.Retry = job.Retry{Times: min(m.x.Retries, job.MaxRetries), Backoff: retryWait, MaxBackoff: retryWait}
		m.add(Differs, "A retry comes after 10 s and is part of the same run. Only the last failure alerts, and a discarded or cancelled run is not retried.", "")
	}
}

func (m *mapping) alarms() {
	for _, item := range splitList(m.x.AlarmEmails) {
		switch parsed, err := mail.ParseAddress(item); {
		case err != nil:
			m.add(Lossy, "An alarm address is not an e-mail address.", "%.60q", item)
		case slices.Contains(m.Alerts.Emails, parsed.Address):
		case len(m.Alerts.Emails) == job.MaxRecipients:
			m.add(Lossy, "A job has 20 alarm addresses at most.", "%.60q", item)
		default:
			m.Alerts.Emails = append(m.Alerts.Emails, parsed.Address)
		}
	}
}

// Info returns as much of a definition as XXL-JOB has words for, and the nearest word for the rest.
func Info(d job.Definition) job.XXLInfo {
	x := job.XXLInfo{
		Description: cmp.Or(d.Description, d.Name), Author: d.Owner, AlarmEmails: strings.Join(d.Alerts.Emails, ","),
		ScheduleType: noTime, Misfire: fireOnce, Route: wordFor(routes, d.Routing, "RANDOM"), Block: wordFor(blocks, d.Overlap, serial),
		GlueType: bean, Handler: d.Handler, Params: d.Params,
		TimeoutSeconds: seconds(d.Timeout), Retries: d.Retry.Times,
	}
	if d.Script != nil {
		x.GlueType, x.GlueSource = xxljob.GlueType(d.Script.Language), d.Script.Source
	}
	if d.Late == job.LateSkip {
		x.Misfire = doNothing
	}
	if d.Shards.PerInstance {
		x.Route = broadcast
	}
	for _, s := range slices.Backward(d.Schedules) {
		if s.Cron != "" {
			x.ScheduleType, x.ScheduleConf = cronTime, inQuartz(s)
		} else if wording.EveryText(s) != "" {
			x.ScheduleType, x.ScheduleConf = fixedRate, strconv.Itoa(seconds(s.Every)+s.EveryDays*24*60*60)
		}
	}
	return x
}

// inQuartz keeps XXL-JOB's clients from reading Spring's weekday numbers as their own.
func inQuartz(s job.Schedule) string {
	expr, err := cron.ParseDialect(s.Cron, cron.Dialect(s.Dialect))
	if err != nil || s.Dialect != job.DialectSpring {
		return s.Cron
	}
	return expr.WithWeekdayNames()
}

func seconds(d job.Duration) int { return int((time.Duration(d) + time.Second - 1) / time.Second) }

func wordFor[V comparable](words map[string]V, meaning V, otherwise string) string {
	for word, v := range words {
		if v == meaning {
			return word
		}
	}
	return otherwise
}
