package job

import "time"

// Declaration is a handler and the job that code declares for it.
type Declaration struct {
	Definition Definition
	// HandlerOnly declares no job.
	HandlerOnly bool
}

// Declare describes the handler called name, and a job of the same name that runs it.
func Declare(name string, options ...Option) Declaration {
	d := Declaration{Definition: Definition{Name: name, Handler: name}}
	for _, option := range options {
		option.apply(&d)
	}
	return d
}

// Option shapes a job that is declared in code. A [Schedule], [Overlap],
// [OverlapScope], [LateRule], [Routing], [Retry], [Shards], [Retention] or [Alerts] is an Option as it stands.
type Option interface{ apply(*Declaration) }

func (s Schedule) apply(d *Declaration)     { d.Definition.Schedules = append(d.Definition.Schedules, s) }
func (o Overlap) apply(d *Declaration)      { d.Definition.Overlap = o }
func (o OverlapScope) apply(d *Declaration) { d.Definition.OverlapPer = o }
func (l LateRule) apply(d *Declaration)     { d.Definition.Late = l }
func (r Routing) apply(d *Declaration)      { d.Definition.Routing = r }
func (r Retry) apply(d *Declaration)        { d.Definition.Retry = r }
func (s Shards) apply(d *Declaration)       { d.Definition.Shards = s }
func (r Retention) apply(d *Declaration)    { d.Definition.Retention = r }
func (a Alerts) apply(d *Declaration)       { d.Definition.Alerts = a }

// Edit is an Option that may set any field of the definition.
type Edit func(*Definition)

func (e Edit) apply(d *Declaration) { e(&d.Definition) }

// Describe sets the job's description.
func Describe(text string) Option { return Edit(func(d *Definition) { d.Description = text }) }

// RenamedFrom makes the job the same one as that which earlier versions of the code declare by another name.
func RenamedFrom(name string) Option { return Edit(func(d *Definition) { d.RenamedFrom = name }) }

// Params sets the parameters of runs that bring none of their own.
func Params(params string) Option { return Edit(func(d *Definition) { d.Params = params }) }

// Timeout limits each attempt.
func Timeout(limit time.Duration) Option {
	return Edit(func(d *Definition) { d.Timeout = Duration(limit) })
}

// StartWithin records a run as missed if it has waited that long to start.
func StartWithin(limit time.Duration) Option {
	return Edit(func(d *Definition) { d.StartWithin = Duration(limit) })
}

// Retries tries again up to times times, first after backoff and then after twice as long each time.
func Retries(times int, backoff time.Duration) Option {
	return Retry{Times: times, Backoff: Duration(backoff)}
}

// Failover runs a lost or interrupted attempt again.
func Failover() Option { return Edit(func(d *Definition) { d.Failover = true }) }

// Then starts other jobs, named "job" or "executor/job", when a run succeeds.
func Then(jobs ...string) Option {
	return Edit(func(d *Definition) { d.Then = append(d.Then, jobs...) })
}

// OnlyBy lets nothing but the given causes start the job.
func OnlyBy(causes ...Cause) Option { return Edit(func(d *Definition) { d.Causes = causes }) }

// SharedHandler lets other jobs that are marked shared use the handler too.
func SharedHandler() Option { return Edit(func(d *Definition) { d.SharedHandler = true }) }

// HandlerOnly offers the handler without declaring a job, for jobs that are
// defined in a file or through the API.
func HandlerOnly() Option { return handlerOnly{} }

type handlerOnly struct{}

func (handlerOnly) apply(d *Declaration) { d.HandlerOnly = true }
