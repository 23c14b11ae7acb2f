package adminui

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/job"
)

// editor is a job's definition as a form.
type editor struct {
	executor string
	job.Definition
	// version is zero for a new job. base is the job that the form was filled from, if any.
	version    int64
	base, seen string
	source     job.Source

	executors []string
	calendars []job.Calendar
}

// The kinds of target, which are also the paths of their fields.
const (
	targetHandler = "handler"
	targetHTTP    = "http"
	targetScript  = "script"
	targetSteps   = "steps"
)

func targetOf(d job.Definition) string {
	switch {
	case d.HTTP != nil:
		return targetHTTP
	case d.Script != nil:
		return targetScript
	case len(d.Steps) > 0:
		return targetSteps
	}
	return targetHandler
}

// definitionForm ties all but the schedules and the steps. A word, number, duration or flag needs no line here.
func definitionForm(d *job.Definition) form {
	request, script := cmp.Or(d.HTTP, &job.HTTPRequest{}), cmp.Or(d.Script, &job.Script{})
	f := plainFields(d)
	delete(f, "renamed_from") // it has no input, and would be emptied
	maps.Copy(f, form{
		"description": text(&d.Description), "params": text(&d.Params),
		"http.method": word(&request.Method), "http.url": word(&request.URL), "http.headers": pairs(&request.Headers, ": "),
		"http.body": text(&request.Body), "http.success": numbers(&request.Success), "http.async": flag(&request.Async),
		"script.language": word(&script.Language), "script.source": text(&script.Source),
		"causes": ticks(&d.Causes), "then": list(&d.Then, byLine),
		"labels": exact(&d.Labels, labelLines), "shards.params": verbatimLines(&d.Shards.Params),
	})
	f.alerts(&d.Alerts)
	return f
}

// scheduleForm and stepForm name their inputs from a path such as "schedules[0].".
func scheduleForm(path string, s *job.Schedule) form {
	f := form{
		path + "cron": word(&s.Cron), path + "dialect": word(&s.Dialect), path + "every": interval(s), path + "delay": duration(&s.Delay), path + "at": word(&s.At),
		path + "zone": word(&s.Zone), path + "start": word(&s.Start), path + "end": word(&s.End), path + "times": number(&s.Times),
		path + "jitter": duration(&s.Jitter), path + "calendar": word(&s.Calendar),
	}
	f.override(path+"params", &s.Params)
	return f
}

// interval is one input for a fixed length and for whole days.
func interval(s *job.Schedule) tie {
	return tie{func() string { return wording.EveryText(*s) }, func(text string) error {
		parsed, err := wording.ParseEvery(text)
		if err != nil {
			return job.Invalid("", "%v", err)
		}
		s.Every, s.EveryDays = parsed.Every, parsed.EveryDays
		return nil
	}}
}

func stepForm(path string, s *job.Step) form {
	f := form{path + "job": word(&s.Job), path + "name": word(&s.Name), path + "after": list(&s.After, byLine), path + "when": word(&s.When)}
	f.override(path+"params", &s.Params)
	return f
}

func rowPath(list string, i int) string { return fmt.Sprintf("%s[%d].", list, i) }

func kindOf(s job.Schedule) string {
	return cmp.Or(choose(wording.EveryText(s) != "", "every", ""), choose(s.Delay != 0, "delay", ""), choose(s.At != "", "at", ""), "cron")
}

// readRows reads a list whose rows each say, in "was", which of the stored ones they began as.
func readRows[T any](sent url.Values, list string, stored []T, most int, formOf func(string, *T) form) (rows []T, err error) {
	for i := 0; sent.Has(rowPath(list, i)+"was") && i <= most; i++ {
		var row T
		if was, isNew := parseNumber(sent.Get(rowPath(list, i) + "was")); isNew == nil && was >= 0 && was < len(stored) {
			row = stored[was]
		}
		err = cmp.Or(err, formOf(rowPath(list, i), &row).read(sent))
		rows = append(rows, row)
	}
	return rows, err
}

// readDefinition changes d as the form says.
func (v *view) readDefinition(d *job.Definition) error {
	sent, target := v.r.PostForm, v.param("target")
	d.HTTP = choose(target == targetHTTP, cmp.Or(d.HTTP, &job.HTTPRequest{}), nil)
	d.Script = choose(target == targetScript, cmp.Or(d.Script, &job.Script{}), nil)
	var badSchedule, badStep, missing error
	d.Schedules, badSchedule = readRows(sent, "schedules", d.Schedules, job.MaxSchedules, scheduleForm)
	d.Steps, badStep = readRows(sent, "steps", d.Steps, job.MaxSteps, stepForm)
	if target == targetSteps && len(d.Steps) == 0 {
		missing = job.Invalid("steps", "%s", v.T("A workflow needs at least one step."))
	}
	f := definitionForm(d)
	if target == targetHTTP && d.Routing == job.RouteAny { // the one routing that it may have, which has no input
		delete(f, "routing")
	}
	return cmp.Or(f.read(sent), badSchedule, badStep, missing)
}

// edition tells a job from another that has taken its name, too.
func edition(info job.Info) [2]int64 { return [2]int64{info.ID, info.Version} }

// getWholeJob is for a job that is to be copied or saved.
func (v *view) getWholeJob(name string) (job.Info, error) {
	info, err := v.getJob(name)
	if err == nil && info.Unreadable != "" {
		err = job.Errorf(job.ErrUnavailable, "%s", info.Unreadable)
	}
	return info, err
}

func showNewJob(v *view) error {
	e := editor{executor: v.param("executor"), Definition: job.Definition{Schedules: []job.Schedule{{}}}}
	if e.base = v.param("copy"); e.base != "" {
		info, err := v.getWholeJob(e.base)
		if err != nil {
			return err
		}
		e.executor, e.Definition, e.Name, e.seen = info.Executor, info.Definition, "", digest(edition(info))
		e.StartPaused = info.Paused || info.Retired
	}
	executors, err := v.executorsWhere(job.MayEdit)
	if err != nil {
		return err
	}
	if !v.mayCreateJobs() {
		return v.lacks(job.MayEdit, job.Scope{Executor: cmp.Or(e.executor, strings.Join(executors, ", "))})
	}
	e.executors = slices.DeleteFunc(executors, func(name string) bool { return !v.may(job.MayEdit, job.Scope{Executor: name}) })
	return v.showEditor(e)
}

func showEditor(v *view) error {
	info, err := v.getJob(v.param("name"))
	if err != nil {
		return err
	}
	if err := v.need(job.MayEdit, job.Scope(refOf(info))); err != nil {
		return err
	}
	if info.Source == job.SourceCode {
		return job.Errorf(job.ErrRefused, "job %s is declared in code, and can be changed only there", refOf(info))
	}
	return v.showEditor(editor{
		executor: info.Executor, Definition: info.Definition, version: info.Version,
		base: refOf(info).String(), seen: digest(edition(info)), source: info.Source,
	})
}

func (v *view) showEditor(e editor) (err error) {
	if e.calendars, err = v.API.ListCalendars(v.ctx); optional(err) != nil {
		return err
	}
	return v.render(v.editorPage(e))
}

func saveJob(v *view) (err error) {
	var info job.Info
	if base := v.param("base"); base != "" {
		if info, err = v.getWholeJob(base); err != nil {
			return err
		}
		if err := unchanged(v, edition(info)); err != nil {
			return err
		}
	}
	if err := v.readDefinition(&info.Definition); err != nil {
		return err
	}
	if version := id(v.param("version")); version > 0 {
		info, err = v.API.UpdateJob(v.ctx, info.Executor, info.Definition, version)
	} else {
		info.Definition.RenamedFrom = "" // a duplicate is another job
		info, err = v.API.CreateJob(v.ctx, v.param("executor"), info.Definition)
	}
	notice := v.T("Saved")
	if len(info.Definition.Schedules) > 0 {
		notice = v.T("%s: %s", notice, v.rhythms(info.Definition))
	}
	return v.done(err, v.jobURL("/job", refOf(info)), notice)
}

// previewSchedule answers as one types, so what is wrong with the schedule is its answer and no failure.
func previewSchedule(v *view) error {
	var s job.Schedule
	var times []time.Time
	err := scheduleForm("", &s).read(v.r.Form)
	if err == nil && s.Cron+string(s.At)+wording.EveryText(s) == "" && s.Delay == 0 {
		return v.render(v.scheduleHint())
	}
	if err == nil {
		times, err = v.API.PreviewSchedule(v.ctx, s)
	}
	return v.render(v.schedulePreview(s, times[:min(len(times), 5)], err))
}

// previewGraph draws the steps as they stand in the form, right or wrong.
func previewGraph(v *view) error {
	steps, _ := readRows(v.r.PostForm, "steps", nil, job.MaxSteps, stepForm) // no input of a step can be refused
	steps = slices.DeleteFunc(steps, func(s job.Step) bool { return s.Job == "" })
	if len(steps) == 0 {
		return nil
	}
	return v.render(v.graph(plannedSteps(job.Info{Executor: v.param("executor"), Definition: job.Definition{Steps: steps}})))
}

// offerHandlers answers with the options of a datalist.
func offerHandlers(v *view) error {
	x, err := v.getExecutor(v.param("executor"))
	if optional(err) != nil {
		return err
	}
	return v.render(options(handlersOf(x)))
}

func handlersOf(x job.ExecutorInfo) []string {
	offered := map[string]bool{}
	for _, instance := range x.Instances {
		for _, handler := range instance.Handlers {
			offered[handler] = true
		}
	}
	return slices.Sorted(maps.Keys(offered))
}

// offerJobs answers with the options of a datalist, for the one input that is sent.
func offerJobs(v *view) error {
	var typed string
	for name := range v.r.Form {
		typed = v.param(name)
	}
	infos, _, _ := v.API.ListJobs(v.ctx, job.Query{Search: typed, Page: job.Page{Size: 20}}) // offering nothing will do
	return v.render(options(each(infos, func(info job.Info) string { return refOf(info).String() })))
}

// summary joins the settings that a folded section holds, or says that it has the defaults.
func (v *view) summary(facts []fact) string {
	parts := each(facts, func(f fact) string { return v.T("%s: %s", f.label, f.value) })
	return cmp.Or(strings.Join(parts, " · "), v.T("Defaults"))
}
