// Package metrics is a node's Prometheus metrics. They are labelled by executor
// and never by job, so that their number stays bounded.
package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// mostExecutors get a label of their own. The rest share one that is no valid name.
	mostExecutors = 200
	others        = "/other"
)

// Metrics is a prometheus.Collector.
type Metrics struct {
	engine  *engine.Engine
	ready   func() bool
	plugins func() []job.PluginInfo

	lateness, duration *prometheus.HistogramVec
	outcomes           *prometheus.CounterVec

	up, problems, waiting, instances, pluginUp, dropped *prometheus.Desc

	mu       sync.Mutex
	labelled map[string]bool
}

// New returns metrics that count once Observe is one of the engine's observers.
func New(e *engine.Engine, ready func() bool, plugins func() []job.PluginInfo) *Metrics {
	byExecutor := []string{"executor"}
	return &Metrics{
		engine: e, ready: ready, plugins: plugins, labelled: map[string]bool{},
		lateness: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "belfry_run_lateness_seconds", Help: "From a due time to the start of its run, for the runs that this node started.",
			Buckets: []float64{.01, .05, .25, 1, 5, 15, 60, 300, 1800},
		}, byExecutor),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "belfry_run_duration_seconds", Help: "From a run's start to its end, retries included, for the runs that this node ended.",
			Buckets: []float64{.05, .25, 1, 5, 15, 60, 300, 1800, 7200},
		}, byExecutor),
		outcomes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "belfry_runs_total", Help: "The runs that this node ended, by their final state.",
		}, []string{"executor", "state"}),
		up:        prometheus.NewDesc("belfry_ready", "1 while this node is ready.", nil, nil),
		problems:  prometheus.NewDesc("belfry_problems", "The problems that this node reports.", nil, nil),
		waiting:   prometheus.NewDesc("belfry_runs_waiting", "The runs that wait for a place or an instance, in the whole cluster.", byExecutor, nil),
		instances: prometheus.NewDesc("belfry_instances", "The live instances, in the whole cluster.", byExecutor, nil),
		pluginUp:  prometheus.NewDesc("belfry_plugin_up", "1 while a plugin of this node works.", []string{"kind", "name"}, nil),
		dropped:   prometheus.NewDesc("belfry_sink_dropped_total", "The events that a sink of this node has lost.", []string{"name"}, nil),
	}
}

// label needs mu. It begins an executor's series at zero, since Prometheus's increase() does not count a first value.
func (m *Metrics) label(executor string) string {
	if !m.labelled[executor] && len(m.labelled) >= mostExecutors {
		executor = others
	}
	if !m.labelled[executor] {
		m.labelled[executor] = true
		m.lateness.WithLabelValues(executor)
		m.duration.WithLabelValues(executor)
		for _, state := range []job.State{job.Succeeded, job.Failed, job.TimedOut, job.Cancelled, job.Lost, job.Skipped, job.Missed} {
			m.outcomes.WithLabelValues(executor, string(state))
		}
	}
	return executor
}

func (m *Metrics) labelKnownExecutors() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, x := range m.engine.Fleet().Executors {
		m.label(x.Name)
	}
}

// Observe is an engine.Observer.
func (m *Metrics) Observe(_ int64, runs []engine.Change, _ []*rules.Audit) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range runs {
		executor := m.label(r.Ref.Executor)
		if r.Began && r.Cause == job.CauseSchedule {
			m.lateness.WithLabelValues(executor).Observe(float64(r.StartedAt-r.ScheduledAt) / 1000)
		}
		if !r.State.Final() {
			continue
		}
		m.outcomes.WithLabelValues(executor, string(r.State)).Add(float64(r.Count))
		if r.StartedAt != 0 {
			m.duration.WithLabelValues(executor).Observe(float64(r.EndedAt-r.StartedAt) / 1000)
		}
	}
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(to chan<- *prometheus.Desc) {
	m.lateness.Describe(to)
	m.duration.Describe(to)
	m.outcomes.Describe(to)
	for _, d := range []*prometheus.Desc{m.up, m.problems, m.waiting, m.instances, m.pluginUp, m.dropped} {
		to <- d
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(to chan<- prometheus.Metric) {
	m.labelKnownExecutors()
	m.lateness.Collect(to)
	m.duration.Collect(to)
	m.outcomes.Collect(to)
	one := map[bool]float64{true: 1}
	to <- prometheus.MustNewConstMetric(m.up, prometheus.GaugeValue, one[m.ready()])
	to <- prometheus.MustNewConstMetric(m.problems, prometheus.GaugeValue, float64(len(m.engine.Problems())))
	seen := map[job.PluginInfo]bool{}
	for _, p := range m.plugins() {
		if key := (job.PluginInfo{Kind: p.Kind, Name: p.Name}); !seen[key] {
			seen[key] = true
			to <- prometheus.MustNewConstMetric(m.pluginUp, prometheus.GaugeValue, one[p.Problem == ""], string(p.Kind), p.Name)
		}
		if p.Kind == job.PluginSink {
			to <- prometheus.MustNewConstMetric(m.dropped, prometheus.CounterValue, float64(p.Dropped), p.Name)
		}
	}
	instances, waiting := m.cluster()
	for executor, n := range instances {
		to <- prometheus.MustNewConstMetric(m.instances, prometheus.GaugeValue, n, executor)
	}
	for executor, n := range waiting {
		to <- prometheus.MustNewConstMetric(m.waiting, prometheus.GaugeValue, n, executor)
	}
}

// cluster returns nothing while the database is away, which is better than a wrong zero.
func (m *Metrics) cluster() (instances, waiting map[string]float64) {
	if !m.engine.InTouch() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	counts, err := store.Get(ctx, m.engine.Store, (*store.Conn).WaitingRuns)
	if err != nil {
		return nil, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	instances, waiting = map[string]float64{}, map[string]float64{}
	for _, x := range m.engine.Fleet().Executors {
		instances[m.label(x.Name)] += float64(x.LiveInstances())
		waiting[m.label(x.Name)] += float64(counts[x.ID])
	}
	return instances, waiting
}
