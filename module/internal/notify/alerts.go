package notify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// An alert is raised in the transaction of its cause. A node that has channels
// then folds it into one row for each channel, job and kind, and sends the rows that are due.
const (
	// quietFor is how long after an alert the next of its kind for that job is kept back, and counted.
	quietFor = 15 * time.Minute
	// paceEvery is the least time between two messages on a channel.
	paceEvery        = 5 * time.Second
	alertsPerMessage = 50
	sendLimit        = 30 * time.Second
	giveUpAfter      = 24 * time.Hour
	raisedPerFold    = 900
	// With the pace of alerts, tests keep a channel within 20 messages a minute, the lowest limit of a chat service.
	testsAtOnce = 3
	testEvery   = 30 * time.Second
)

// Alerts sends alerts.
type Alerts struct {
	engine   *engine.Engine
	channels []*channel
	// publicURL is that of the pages, or empty.
	publicURL string
}

type channel struct {
	*plug
	to job.Channel
	// due has a signal when there may be alerts to send.
	due     chan struct{}
	downFor backoff.BackOff
	// sentNew says that the latest batch had never failed. Such batches take turns with the others.
	sentNew bool

	mu sync.Mutex
	// unsent has alerts from memory that a recipient still lacks, until they can be stored.
	unsent    []job.Alert
	retriedAt time.Time
}

// NewAlerts returns Alerts that do nothing until Start.
func NewAlerts(e *engine.Engine, channels map[string]job.Channel, publicURL string) *Alerts {
	return &Alerts{engine: e, publicURL: publicURL, channels: plugIn(job.PluginChannel, channels, e.Log, func(p *plug, to job.Channel) *channel {
		return &channel{plug: p, to: to, due: make(chan struct{}, 1), downFor: doubling(2*paceEvery, 64*paceEvery)}
	})}
}

// Announce has every node raise alerts for the next day, whether or not it has channels itself.
func (a *Alerts) Announce(ctx context.Context) error {
	if len(a.channels) == 0 {
		return nil
	}
	return a.locked(ctx, func(db *store.Conn) error {
		return db.SetCount(store.Alerts, a.engine.Now()+giveUpAfter.Milliseconds())
	})
}

// Start begins the background work, which ends with the engine.
func (a *Alerts) Start() {
	if len(a.channels) == 0 {
		return
	}
	a.engine.Every("ask for alerts", 10*time.Minute, nil, a.Announce)
	a.engine.Every("gather alerts", time.Second, nil, a.gather)
	a.engine.Every("look for executors without instances", time.Second, nil, new(fleetWatch{Alerts: a, emptySince: map[int64]int64{}}).step)
	for _, c := range a.channels {
		a.engine.Every("send alerts", time.Hour, c.due, func(ctx context.Context) error { return a.send(ctx, c) })
		a.engine.Every("store deferred alerts", time.Second, nil, func(ctx context.Context) error { return a.storeUnsent(ctx, c) })
		a.engine.Every("tell of problems", time.Second, nil, newProblemWatch(a, c).step)
	}
}

// Names returns those of this node's channels.
func (a *Alerts) Names() (names []string) {
	for _, c := range a.channels {
		names = append(names, c.name)
	}
	return names
}

// Test sends a test alert through one of the channels that Names returns.
func (a *Alerts) Test(ctx context.Context, name, by string) error {
	err := a.locked(ctx, func(db *store.Conn) error { return countTest(db, name, a.engine.Now()) })
	if err != nil {
		return err
	}
	now := time.UnixMilli(a.engine.Now()).UTC()
	test := job.Alert{Kind: job.AlertTest, Title: "A test from Belfry", Text: "It was sent by " + by + ".", Count: 1, FirstAt: now, LastAt: now}
	c := a.channels[slices.Index(a.Names(), name)]
	return c.call(ctx, sendLimit, func(ctx context.Context) error { return c.to.Send(ctx, []job.Alert{test}) })
}

// countTest refuses a test that comes too soon after the others, whichever nodes sent them.
func countTest(db *store.Conn, channel string, now int64) error {
	counter := store.Counter("tested:" + canonical.Digest(channel))
	busyUntil, err := db.Count(counter)
	if err != nil {
		return err
	}
	wait := time.Duration(busyUntil-now)*time.Millisecond - (testsAtOnce-1)*testEvery
	if wait > 0 {
		return job.Errorf(job.ErrRefused, "too many tests would use up its rate limit; try again in %s", max(time.Second, wait.Round(time.Second)))
	}
	return db.SetCount(counter, max(busyUntil, now)+testEvery.Milliseconds())
}

// locked runs fn while no other node changes the alerts.
func (a *Alerts) locked(ctx context.Context, fn func(*store.Conn) error) error {
	return a.engine.Tx(ctx, func(db *store.Conn) error {
		if err := db.Bump(store.Alerts, 0); err != nil {
			return err
		}
		return fn(db)
	})
}

func (a *Alerts) lockedBriefly(ctx context.Context, fn func(*store.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return a.locked(ctx, fn)
}

func (a *Alerts) gather(ctx context.Context) error {
	due, err := store.Get(ctx, a.engine.Store, func(db *store.Conn) (bool, error) { return db.AlertsDue(a.engine.Now()) })
	if !due {
		return cmp.Or(err, engine.ErrIdle)
	}
	return engine.Throttle(ctx, func() (more bool, err error) {
		var expired []*store.Alert
		err = a.locked(ctx, func(db *store.Conn) (err error) {
			now := a.engine.Now()
			expired, err = db.DropAlerts(now, now-giveUpAfter.Milliseconds())
			if err != nil {
				return err
			}
			raised, err := db.TakeRaised(raisedPerFold)
			more = len(raised) == raisedPerFold
			if err != nil {
				return err
			}
			return a.fold(db, raised)
		})
		if err == nil {
			a.reportExpired(expired)
		}
		for _, c := range a.channels {
			select {
			case c.due <- struct{}{}:
			default:
			}
		}
		return more, err
	})
}

func (a *Alerts) reportExpired(expired []*store.Alert) {
	for _, row := range expired {
		a.engine.Log.WithFields(logrus.Fields{"channel": row.Channel, "recipient": row.Recipient, "alert": a.describe(row).Title, "run": row.RunID}).
			Error("an alert could not be sent for a day, and is dropped")
		i := slices.Index(a.Names(), row.Channel)
		if i >= 0 {
			a.channels[i].dropped.Add(1)
		}
	}
}

// chosen returns the named channels, or all if none of those exists, so that no alert goes nowhere.
func (a *Alerts) chosen(names []string) []string {
	if some := slices.DeleteFunc(a.Names(), func(name string) bool { return !slices.Contains(names, name) }); len(some) > 0 {
		return some
	}
	return a.Names()
}

func (a *Alerts) describe(row *store.Alert) job.Alert {
	alert := job.Alert{
		Kind: row.Kind, Text: row.Text, Executor: row.Executor, Job: row.Job, Run: row.RunID, Count: row.Times, Recipient: row.Recipient,
		FirstAt: time.UnixMilli(row.FirstAt).UTC(), LastAt: time.UnixMilli(row.LastAt).UTC(),
	}
	subject := row.Executor + "/" + row.Job
	if row.Job == "" {
		subject = "Executor " + row.Executor
	}
	alert.Title = subject + " " + map[job.AlertKind]string{
		job.AlertFailed: "failed", job.AlertTimedOut: "timed out", job.AlertLost: "lost a run", job.AlertMissed: "missed a due time",
		job.AlertQueueFull: "had a full queue", job.AlertSlow: "is taking too long", job.AlertNoSuccess: "has not succeeded for too long",
		job.AlertItems: "had too few or failed items", job.AlertNoInstance: "has no instance", job.AlertRecovered: "has recovered",
		job.AlertStuck: "has an attempt that does not stop", job.AlertProblem: "has a problem",
	}[row.Kind]
	alert.Title = cmp.Or(row.Title, alert.Title)
	if row.Times > 1 {
		alert.Title += fmt.Sprintf(" (%d times)", row.Times)
	}
	if row.RunID != 0 && a.publicURL != "" {
		alert.URL = fmt.Sprintf("%s/runs/%d", a.publicURL, row.RunID)
	}
	if row.Emails != "" {
		alert.Emails = strings.Split(row.Emails, "\n")
	}
	return alert
}
