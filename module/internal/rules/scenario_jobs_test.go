package rules_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/sim"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

// The commands that define and change jobs and instances.

// manifest reads a command's body as part of a jobs file, below the given lines.
func (a *args) manifest(head, indent string) job.Manifest {
	text := head + "\n"
	for _, line := range a.body {
		text += indent + line + "\n"
	}
	a.body = nil
	file, err := jobfile.Parse("body", []byte(text))
	if err != nil {
		a.fail(err)
		return job.Manifest{Calendars: []job.Calendar{{}}, Executors: []job.Executor{{Jobs: []job.Definition{{}}}}}
	}
	return file.Manifest
}

func (w *world) defineExecutor(a *args) func() error {
	x := a.manifest("executors:\n- name: "+executorName, "").Executors[0]
	return func() error {
		w.executor.MaxRunning = int64(x.MaxRunning)
		w.alerts = x.Alerts
		return w.Revisit(w.executor.ID)
	}
}

func (w *world) defineCalendar(a *args) func() error {
	spec := a.manifest("calendars:\n- name: "+a.next(), "").Calendars[0]
	return func() error { return w.Store.SaveCalendar(spec) }
}

func (w *world) defineJob(a *args) func() error {
	d := a.manifest("executors:\n- name: "+executorName+"\n  jobs:\n  - name: "+a.next(), "  ").Executors[0].Jobs[0]
	if d.HTTP == nil && d.Script == nil && d.Steps == nil {
		d.Handler = cmp.Or(d.Handler, d.Name)
	}
	plan := &rules.Plan{
		Settings: w.Settings, Ref: job.Ref{Executor: executorName, Job: d.Name}, ExecutorID: w.executor.ID,
		FormerHandlers: a.list("former-handlers"),
	}
	if a.flag("undeclared") {
		plan.UndeclaredAt = w.Now
	}
	links := w.links(a, d)
	return func() error {
		if err := checkVariables(d); err != nil {
			return err
		}
		if err := plan.Compile(d, links, w.alerts, w.Store.Calendar); err != nil {
			return job.Errorf(job.ErrInvalid, "%v", err)
		}
		if w.jobID(d.Name) == 0 {
			w.jobs = append(w.jobs, &namedJob{id: int64(len(w.jobs) + 1), definition: d})
		}
		j := w.jobs[w.jobID(d.Name)-1]
		j.definition = d
		w.offerHandlers()
		return w.Define(j.id, sim.Definition{Plan: plan, Schedules: d.Schedules})
	}
}

// links returns the ids of the jobs that a definition names.
func (w *world) links(a *args, d job.Definition) (ids []int64) {
	names := slices.Clone(d.Then)
	for _, s := range d.Steps {
		names = append(names, s.Job)
	}
	for _, name := range names {
		if w.jobID(name) == 0 {
			a.fail(fmt.Errorf("there is no job %s", name))
		}
		ids = append(ids, w.jobID(name))
	}
	return ids
}

// checkVariables makes the only checks of a definition that are among the rules.
func checkVariables(d job.Definition) (err error) {
	if !d.VerbatimParams {
		err = rules.CheckVariables(d.Params, "")
	}
	for _, s := range d.Steps {
		_, badStep := rules.StepsUsed(*cmp.Or(s.Params, new("")))
		err = errors.Join(err, badStep)
	}
	return err
}

func onJob(action rules.Action) command {
	return func(w *world, a *args) func() error { return w.action(w.jobArg(a).id, action) }
}

func (w *world) action(jobID int64, action rules.Action) func() error {
	return func() error {
		_, err := w.Do(jobID, action)
		return err
	}
}

func (w *world) takeOver(a *args) func() error {
	j := w.jobArg(a)
	millis := func(name string) int64 { return max(0, a.timeOfDay(name).UnixMilli()) }
	if a.flag("stopped") {
		return w.action(j.id, rules.TakeOverStopped{QuietFrom: millis("quiet-from")})
	}
	return w.action(j.id, rules.TakeOver{Due: millis("due")})
}

func (w *world) nextDueTimes(a *args) func() error {
	j := w.jobArg(a)
	return func() error {
		var texts []string
		for _, at := range rules.NextDueTimes(w.Store.Definition(j.id).Plan.Tables, w.Store.State(j.id), w.Now, 3) {
			texts = append(texts, clock(at.UnixMilli()))
		}
		w.say("next due: %s", cmp.Or(strings.Join(texts, ", "), "never"))
		return nil
	}
}

func (w *world) purge(a *args) func() error {
	j := w.jobArg(a)
	return func() error { return w.Purge(j.id) }
}

func (w *world) addInstance(a *args) func() error {
	offer := &work.Offer{Address: a.next(), Capacity: a.number("capacity", 100), Handlers: a.list("handlers"), Labels: map[string]string{}}
	for _, label := range a.list("labels") {
		key, value, _ := strings.Cut(label, ":")
		offer.Labels[key] = value
	}
	for _, language := range a.list("languages") {
		offer.Languages = append(offer.Languages, job.Language(language))
	}
	slices.Sort(offer.Handlers)
	via := rules.ViaStream
	if a.flag("xxl-job") {
		via = rules.ViaXXLJob
	}
	remote, byHandler := a.flag("remote"), a.flag("state-by-handler")
	return func() error {
		i := w.Fleet.AddInstance(w.executor, via, offer)
		i.StateByHandler = byHandler
		i.Remote = remote
		i.NodeID = w.Facts.ID
		if remote {
			i.NodeID = otherNodeID
		}
		if len(offer.Handlers) == 0 {
			w.offerAll = append(w.offerAll, i)
			w.offerHandlers()
		}
		return w.Revisit(w.executor.ID)
	}
}

func (w *world) offerHandlers() {
	var handlers []string
	for _, j := range w.jobs {
		handlers = append(handlers, j.definition.Handler)
	}
	slices.Sort(handlers)
	for _, i := range w.offerAll {
		i.Offer.Handlers = handlers
	}
}

func (w *world) limitHost(a *args) func() error {
	name, capacity := a.next(), a.number("capacity", 1)
	return func() error {
		w.Fleet.Host(name).Offer.Capacity = capacity
		return nil
	}
}

func onInstance(change func(*world, *rules.Instance)) command {
	return func(w *world, a *args) func() error {
		i := w.instanceArg(a)
		return func() error {
			change(w, i)
			return w.Revisit(w.executor.ID)
		}
	}
}
