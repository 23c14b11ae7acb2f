package notify

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// awayFor is how long the database must be lost before that is told.
	awayFor = 30 * time.Second
	// tellAfter lets the nodes notice a problem that they share, so that one alert names them all.
	tellAfter = 5 * time.Second
	// endedAfter is long enough for a node that has restarted to find its problem again.
	endedAfter = 20 * time.Second
	// Every node tries a channel that fails, so their waits grow, or together they would use up its rate limit.
	firstRetryAfter, lastRetryAfter = 10 * time.Second, 80 * time.Second
)

// problemWatch tells one channel of the nodes' problems and their ends. It
// works from memory, since the problem may be that nothing can be stored.
type problemWatch struct {
	*Alerts
	*channel
	known      map[subject]*sighting
	retryAfter backoff.BackOff
}

// subject is what one alert is about, however many nodes report it.
type subject struct{ summary, executor, job string }

type sighting struct {
	// reports has an entry for each node, and is empty once none reports it.
	reports     []job.Problem
	first, last time.Time
	// firstAt is first on the database's clock.
	firstAt time.Time
	told    bool
}

func newProblemWatch(a *Alerts, c *channel) *problemWatch {
	return &problemWatch{a, c, map[subject]*sighting{}, doubling(firstRetryAfter, lastRetryAfter)}
}

func (w *problemWatch) step(ctx context.Context) error {
	now := time.UnixMilli(w.engine.Now()).UTC()
	w.look(now)
	var alerts []job.Alert
	var begun, ended []subject
	for about, s := range w.known {
		switch {
		case len(alerts) == alertsPerMessage:
		case len(s.reports) == 0 && !s.told:
			delete(w.known, about)
		case len(s.reports) == 0 && w.hasEnded(about, s):
			alerts = append(alerts, w.alertOfEnd(about, now))
			ended = append(ended, about)
		case len(s.reports) > 0 && !s.told && w.isDue(about, s, now):
			alerts = append(alerts, w.alertOf(about, s, now))
			begun = append(begun, about)
		}
	}
	if len(alerts) == 0 {
		return nil
	}
	err := w.tell(ctx, w.channel, alerts)
	if err != nil {
		_ = wait.Sleep(ctx, w.retryAfter.NextBackOff())
		return engine.ErrIdle // the channel has logged why
	}
	w.retryAfter.Reset()
	for _, about := range begun {
		w.known[about].told = true
	}
	for _, about := range ended {
		delete(w.known, about)
	}
	_ = wait.Sleep(ctx, paceEvery)
	return nil
}

func (w *problemWatch) look(now time.Time) {
	for _, s := range w.known {
		s.reports = nil
	}
	for _, p := range w.engine.AllProblems() {
		if p.Summary == engine.NoDatabase && p.Node != w.engine.Name {
			p.Summary = "a node " + p.Summary // its lease holds, and it may have no channel
		}
		about := subject{p.Summary, p.Executor, p.Job}
		if w.known[about] == nil {
			w.known[about] = &sighting{first: time.Now(), firstAt: now}
		}
		s := w.known[about]
		s.reports = append(s.reports, p)
		s.last = time.Now()
	}
}

func (w *problemWatch) isDue(about subject, s *sighting, now time.Time) bool {
	if about.summary == engine.NoDatabase {
		return now.Sub(s.firstAt) >= awayFor
	}
	return time.Since(s.first) >= tellAfter && !slices.ContainsFunc(w.engine.Peers(), w.tellsInstead)
}

// tellsInstead reports whether another node speaks on this channel: the oldest does, of those where it works.
func (w *problemWatch) tellsInstead(peer store.Node) bool {
	var plugins []job.PluginInfo
	_ = json.Unmarshal([]byte(peer.Plugins), &plugins) // without them this node speaks
	works := func(p job.PluginInfo) bool { return p.Kind == job.PluginChannel && p.Name == w.name && p.Problem == "" }
	// A node that cannot read the others' rows tells only of itself.
	return peer.ID < w.engine.Lease() && slices.ContainsFunc(plugins, works) && !slices.ContainsFunc(w.engine.ProblemsOf(peer), isBlind)
}

func isBlind(p job.Problem) bool {
	return p.Summary == "cannot "+engine.StepWatch || p.Summary == engine.NoDatabase
}

// hasEnded is false while this node cannot see whether a problem is still there.
func (w *problemWatch) hasEnded(about subject, s *sighting) bool {
	if about.summary == engine.NoDatabase {
		return true
	}
	return time.Since(s.last) >= endedAfter && w.engine.SteadyFor(endedAfter) && !slices.ContainsFunc(w.engine.Problems(), isBlind)
}

func (w *problemWatch) alertOf(about subject, s *sighting, now time.Time) job.Alert {
	alert := job.Alert{Kind: job.AlertProblem, Executor: about.executor, Job: about.job, Count: 1, FirstAt: s.firstAt, LastAt: now}
	if about.summary == engine.NoDatabase {
		alert.Kind = job.AlertDatabase
		alert.Title = "Node " + w.engine.Name + " " + engine.NoDatabase
		alert.Text = strings.TrimSpace("It fires nothing until it can. " + s.reports[0].Cause)
		return alert
	}
	var lines []string
	for _, p := range s.reports {
		lines = append(lines, "Node "+p.Node+": "+p.Cause)
	}
	alert.Title = about.owner() + " has a problem: " + about.summary
	alert.Text = work.Clip(strings.Join(lines, "\n"), 2<<10)
	if w.publicURL != "" {
		alert.URL = w.publicURL + "/"
	}
	return alert
}

func (w *problemWatch) alertOfEnd(about subject, now time.Time) job.Alert {
	alert := job.Alert{Kind: job.AlertRecovered, Executor: about.executor, Job: about.job, Count: 1, FirstAt: now, LastAt: now}
	alert.Title = about.owner() + " no longer reports a problem: " + about.summary
	if about.summary == engine.NoDatabase {
		alert.Title = "Node " + w.engine.Name + " has its database back"
	}
	return alert
}

func (s subject) owner() string {
	if s.job == "" {
		return "Belfry"
	}
	return s.executor + "/" + s.job
}
