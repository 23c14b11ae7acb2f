package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// Few channels can say which alert they refuse, or whether they refuse one at all. So a batch that keeps
// failing is halved, and what still fails is offered with less of the users' text. That follows the failure
// at once, so that an outage which has ended in the meantime does not cost an alert its text.
const (
	// triesWhole are made with the same batch, which a receiver can tell for a repeat.
	triesWhole = 2
	// triesAlone are made before an alert on its own is offered without its text.
	triesAlone = 3
	// maxTries is enough halvings to leave any one alert on its own. Alerts that all fail are then taken together again.
	maxTries = triesWhole + 6
	// fallbackLimit keeps a turn's calls within the time for which it is held.
	fallbackLimit = 10 * time.Second
)

// nextBatch returns alerts that have failed equally often: those at the head of the queue, unless new ones may go first.
func nextBatch(due []*store.Alert, newFirst bool) []*store.Alert {
	batch := withTries(due, 0)
	if !newFirst || len(batch) == 0 {
		batch = withTries(due, due[0].Tries)
	}
	n := len(batch)
	if batch[0].Tries >= triesWhole && batch[0].Tries < maxTries {
		n = (n + 1) / 2
	}
	return batch[:min(n, alertsPerMessage)]
}

// withTries leaves out a recovery that would overtake an alert of its job.
func withTries(due []*store.Alert, tries int64) (some []*store.Alert) {
	passedOver := map[int64]bool{}
	for _, row := range due {
		if row.Tries == tries && !passedOver[row.ID] {
			some = append(some, row)
		} else {
			passedOver[recoveryOf(row.ID)] = true
		}
	}
	return some
}

// isolated reports whether halving has done what it can for a batch.
func isolated(batch []*store.Alert) bool {
	return batch[0].Tries == maxTries || batch[0].Tries >= triesAlone && len(batch) == 1
}

func (c *channel) deliver(ctx context.Context, alerts []job.Alert, mayReduce bool) result {
	mayBeRefusal := func(err error) bool { return err != nil && ctx.Err() == nil && !errors.Is(err, job.ErrUnavailable) }
	r := result{calls: 1}
	r.left, r.err = c.offer(ctx, sendLimit, alerts)
	r.suspect = mayBeRefusal(r.err)
	if !r.suspect || !mayReduce {
		r.down = errors.Is(r.err, job.ErrUnavailable)
		return r
	}
	refusal := r.err
	for _, reduce := range []func(job.Alert) job.Alert{withoutText, withoutNames} {
		if !mayBeRefusal(r.err) {
			break
		}
		reduced := make([]job.Alert, len(alerts))
		for i, alert := range alerts {
			reduced[i] = reduce(alert)
		}
		r.left, r.err = c.offer(ctx, fallbackLimit, reduced)
		r.calls++
	}
	r.down = r.err != nil
	if !r.down {
		c.log.WithError(refusal).WithField("alert", alerts[0].Title).Warnf("the channel took %d alerts only without the users' text", len(alerts))
	}
	return r
}

func withoutText(a job.Alert) job.Alert {
	a.Text = "The channel refused this alert, so its details are left out."
	if a.Run != 0 {
		a.Text += fmt.Sprintf(" See run %d.", a.Run)
	}
	return a
}

// withoutNames leaves out the link too, as some services refuse hosts that they do not know.
func withoutNames(a job.Alert) job.Alert {
	a = withoutText(a)
	if a.Job != "" {
		a.Title = strings.Replace(a.Title, a.Executor+"/"+a.Job, "A job", 1)
	} else if a.Executor != "" {
		a.Title = strings.Replace(a.Title, "Executor "+a.Executor, "An executor", 1)
	}
	a.Executor = ""
	a.Job = ""
	a.URL = ""
	return a
}
