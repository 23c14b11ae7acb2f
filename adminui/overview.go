package adminui

import (
	"cmp"
	"slices"
	"time"

	"github.com/belfryhq/belfry/adminui/internal/words"
	"github.com/belfryhq/belfry/module/job"
)

func showOverview(v *view) error {
	if !v.mayAnywhere(job.MayRead) {
		return showAccount(v)
	}
	q := job.OverviewQuery{Executor: v.param("executor")}
	if err := duration(&q.Period).set(v.period()); err != nil {
		return err
	}
	o, err := v.API.GetOverview(v.ctx, q)
	if err != nil {
		return err
	}
	executors, err := v.executorsWhere(job.MayRead)
	if err != nil {
		return err
	}
	empty := false
	if len(o.Next) == 0 {
		some, _, err := v.API.ListJobs(v.ctx, job.Query{Executor: q.Executor, Page: job.Page{Size: 1}})
		if empty = len(some) == 0; err != nil {
			return err
		}
	}
	nodes, err := v.API.ListNodes(v.ctx)
	if optional(err) != nil {
		return err
	}
	v.now = o.At
	return v.render(v.overviewPage(o, v.ailments(nodes), executors, empty))
}

// ailments are what is wrong with the scheduler itself.
func (v *view) ailments(nodes []job.NodeInfo) (ailments []string) {
	for _, node := range nodes {
		if len(node.Unreachable) > 0 {
			ailments = append(ailments, v.T("Node %s cannot reach some instances.", node.Name))
		}
	}
	for _, p := range pluginsOf(nodes) {
		if text := v.T("Plugin %s is failing.", p.Name); p.Problem != "" && !slices.Contains(ailments, text) {
			ailments = append(ailments, text)
		}
	}
	return ailments
}

func (v *view) problemWords(p job.Problem) string { return words.Sentence(v.Fixed(p.Summary)) }

func isCritical(p job.Problem) bool { return p.Critical }

func (v *view) period() string { return cmp.Or(v.param("period"), "1h") }

func (v *view) periods() []choice {
	return []choice{{"1h", v.T("1 hour")}, {"1d", v.T("24 hours")}, {"7d", v.T("7 days")}, {"30d", v.T("30 days")}}
}

// overdue reports whether a due time has passed with no node firing it. Jitter may put a firing off.
func (v *view) overdue(info job.Info) bool {
	grace := 10 * time.Second
	for _, s := range info.Definition.Schedules {
		grace = max(grace, 10*time.Second+time.Duration(s.Jitter))
	}
	return !info.NextAt.IsZero() && v.now.Sub(info.NextAt) > grace
}

// chart is what charts.js draws.
type chart struct {
	// Kind is "bars", which stacks counts, or "lines" of milliseconds.
	Kind string `json:"kind"`
	Zone string `json:"zone"`
	// Times are seconds since the epoch.
	Times  []int64  `json:"times"`
	Series []series `json:"series"`
}

type series struct {
	// Tone names a colour of the style sheet.
	Tone string `json:"tone"`
	// Values are null where nothing was measured.
	Values []*int64 `json:"values"`
	// label and whole, the value for the entire period, are for the legend.
	label, whole string
}

func (v *view) newChart(kind string, history []job.Tally, all ...series) chart {
	return chart{kind, v.zone.String(), each(history, func(t job.Tally) int64 { return t.At.Unix() }), all}
}

func (v *view) outcomesChart(history []job.Tally) chart {
	counts := func(tone, label string, of func(job.Tally) int64) series {
		var sum int64
		values := each(history, func(t job.Tally) *int64 { sum += of(t); return new(of(t)) })
		return series{tone, values, label, count(sum)}
	}
	return v.newChart("bars", history,
		counts("bad", v.T("Failed"), func(t job.Tally) int64 { return t.Failed }),
		counts("idle", v.T("Cancelled, skipped or missed"), func(t job.Tally) int64 { return t.Dropped }),
		counts("good", v.T("Succeeded"), func(t job.Tally) int64 { return t.Succeeded }))
}

func (v *view) latenessChart(history []job.Tally) chart {
	mean, worst := series{Tone: "accent", label: v.T("Mean")}, series{Tone: "warn", label: v.T("Worst")}
	var started, sum, most int64
	for _, t := range history {
		mean.Values = append(mean.Values, choose(t.Started > 0, new(t.MeanLateness.Milliseconds()), nil))
		worst.Values = append(worst.Values, choose(t.Started > 0, new(t.MaxLateness.Milliseconds()), nil))
		started, sum, most = started+t.Started, sum+t.Started*t.MeanLateness.Milliseconds(), max(most, t.MaxLateness.Milliseconds())
	}
	words := func(millis int64) string {
		return choose(started > 0, v.Duration(time.Duration(millis)*time.Millisecond), "–")
	}
	mean.whole, worst.whole = words(sum/max(1, started)), words(most)
	return v.newChart("lines", history, mean, worst)
}
