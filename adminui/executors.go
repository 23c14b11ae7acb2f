package adminui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

func executorScope(x job.ExecutorInfo) job.Scope { return job.Scope{Executor: x.Executor.Name} }

func (v *view) mayEditExecutor(scope job.Scope) bool {
	return v.may(job.MayEdit, scope) && v.may(job.MayEditExecutors, scope)
}

// listExecutors also asks for the visitor's rights to them. They are in name order.
func (v *view) listExecutors() ([]job.ExecutorInfo, error) {
	all, err := v.API.ListExecutors(v.ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b job.ExecutorInfo) int { return cmp.Compare(fold(a.Executor.Name), fold(b.Executor.Name)) })
	return all, v.askRights(each(all, executorScope)...)
}

// executorsWhere names those in which the visitor has a permission for at least one job.
func (v *view) executorsWhere(p job.Permission) (names []string, _ error) {
	all, err := v.listExecutors()
	for _, x := range all {
		if v.mayIn(p, executorScope(x)) {
			names = append(names, x.Executor.Name)
		}
	}
	return names, optional(err)
}

func (v *view) getExecutor(name string) (job.ExecutorInfo, error) {
	all, err := v.listExecutors()
	if i := slices.IndexFunc(all, func(x job.ExecutorInfo) bool { return strings.EqualFold(x.Executor.Name, name) }); i >= 0 {
		return all[i], err
	}
	return job.ExecutorInfo{}, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no executor %q", name))
}

// load sums up an executor's instances. capacity is zero if it is not known.
func load(x job.ExecutorInfo) (running, capacity, draining int) {
	known := true
	for _, i := range x.Instances {
		running, capacity, draining = running+i.Running, capacity+i.Capacity, draining+choose(i.Draining, 1, 0)
		known = known && i.Capacity > 0
	}
	if limit := x.Executor.MaxRunning; !known || limit > 0 && limit < capacity {
		capacity = limit
	}
	return running, capacity, draining
}

func showExecutors(v *view) error {
	all, err := v.listExecutors()
	if err != nil {
		return err
	}
	// Of the others, the visitor knows only the names.
	return v.render(v.executorsPage(slices.DeleteFunc(all, func(x job.ExecutorInfo) bool { return !v.may(job.MayRead, executorScope(x)) })))
}

func showExecutor(v *view) error {
	x, err := v.getExecutor(v.param("name"))
	if err != nil {
		return err
	}
	if err := v.need(job.MayRead, executorScope(x)); err != nil {
		return err
	}
	return v.render(v.executorPage(x))
}

func executorForm(x *job.Executor) form {
	f := form{
		"name": word(&x.Name), "description": text(&x.Description), "max_running": number(&x.MaxRunning),
		"addresses": list(&x.Addresses, byLine), "labels": exact(&x.Labels, instanceLabels),
	}
	f.alerts(&x.Alerts)
	return f
}

// instanceLabels has a line for each address, followed by its labels with commas between.
func instanceLabels(field *map[string]map[string]string) tie {
	get := func() string {
		return strings.Join(each(slices.Sorted(maps.Keys(*field)), func(address string) string {
			return address + " " + strings.Join(pairLines((*field)[address], "="), ", ")
		}), "\n")
	}
	return tie{get, func(text string) (err error) {
		*field = map[string]map[string]string{}
		for _, line := range items(text, byLine) {
			address, labels, _ := strings.Cut(line, " ")
			if _, twice := (*field)[address]; twice {
				return job.Invalid("", "%.40q is given twice", address)
			}
			if (*field)[address], err = parsePairs(items(labels, byComma), "="); err != nil {
				return err
			}
		}
		return nil
	}}
}

func showExecutorEditor(v *view) (err error) {
	var x job.ExecutorInfo
	if name := v.param("name"); name != "" {
		if x, err = v.getExecutor(name); err != nil {
			return err
		}
	}
	if err := cmp.Or(v.need(job.MayEdit, executorScope(x)), v.need(job.MayEditExecutors, executorScope(x))); err != nil {
		return err
	}
	return v.render(v.executorEditorPage(x))
}

func saveExecutor(v *view) (err error) {
	var x job.ExecutorInfo
	save := v.API.CreateExecutor
	if base := v.param("base"); base != "" {
		if x, err = v.getExecutor(base); err != nil {
			return err
		}
		// One who may not read it has been shown none of its settings, and would clear them.
		if err := cmp.Or(v.need(job.MayRead, executorScope(x)), unchanged(v, x.Executor)); err != nil {
			return err
		}
		save = v.API.UpdateExecutor
	}
	if err = executorForm(&x.Executor).read(v.r.PostForm); err == nil {
		err = save(v.ctx, x.Executor)
	}
	return v.done(err, v.executorURL("/executor", x.Executor.Name), v.T("Saved"))
}

func deleteExecutor(v *view) error {
	return v.done(v.API.DeleteExecutor(v.ctx, v.param("name")), v.url("/executors"), v.T("Deleted"))
}

func drainInstance(v *view) error {
	drain := v.param("drain") != ""
	return v.done(v.API.DrainInstance(v.ctx, id(v.param("id")), drain), "", choose(drain, v.T("It gets no new work"), v.T("It takes work again")))
}

func rotateToken(v *view) error {
	return v.reveal(v.API.RotateExecutorToken(v.ctx, v.param("name"), v.param("token")))
}

func finishRotation(v *view) error {
	return v.done(v.API.FinishRotation(v.ctx, v.param("name")), "", v.T("The old token has ended"))
}

// machineURL guesses the origin from the request if the scheduler has no public URL.
func (v *view) machineURL() string {
	if strings.Contains(v.site.MachineURL, "://") {
		return v.site.MachineURL
	}
	return choose(v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https", "https://", "http://") + v.r.Host + v.site.MachineURL
}

func (v *view) goSnippet(executor string) string {
	return fmt.Sprintf(`worker, err := executor.New(executor.Config{
	URLs:  []string{%q},
	Name:  %q,
	Token: os.Getenv("BELFRY_EXECUTOR_TOKEN"),
})
if err != nil {
	return err
}
worker.Handle("say-hello", sayHello, job.Cron("0 * * * * ?"))
return worker.Run(ctx)`, v.machineURL(), executor)
}

func (v *view) xxlSnippet(executor string) string {
	// A properties file is Latin-1, and takes a backslash as Go does.
	escaped := strings.TrimSuffix(strconv.QuoteToASCII(executor)[1:], `"`)
	return fmt.Sprintf("xxl.job.admin.addresses=%s\nxxl.job.accessToken=${BELFRY_EXECUTOR_TOKEN}\nxxl.job.executor.appname=%s", v.machineURL(), escaped)
}
