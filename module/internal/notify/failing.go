package notify

import (
	"context"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

const (
	// failingFor outlasts a channel's first few tries.
	failingFor    = time.Minute
	cannotDeliver = "cannot deliver alerts"
)

// channelWatch makes a problem of the channels that keep failing, so that the others tell of it.
type channelWatch struct {
	*Alerts
	failingSince map[*channel]time.Time
}

// WatchChannels returns the step that looks for them.
func (a *Alerts) WatchChannels() func(context.Context) error {
	return new(channelWatch{a, map[*channel]time.Time{}}).step
}

func (w *channelWatch) step(context.Context) error {
	var causes []string
	for _, c := range w.channels {
		problem := c.health().Problem
		switch {
		case problem == "":
			delete(w.failingSince, c)
		case w.failingSince[c].IsZero():
			w.failingSince[c] = time.Now()
		case time.Since(w.failingSince[c]) >= failingFor:
			causes = append(causes, "channel "+c.name+": "+problem)
		}
	}
	if len(causes) == 0 {
		w.engine.ClearProblem(cannotDeliver)
	} else {
		w.engine.ReportProblem(job.Problem{Summary: cannotDeliver, Cause: strings.Join(causes, "; ")})
	}
	return nil
}
