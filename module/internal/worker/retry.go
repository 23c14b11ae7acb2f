package worker

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/job"
)

const maxBackoff = time.Second

// IsRefusal reports whether the scheduler answered, and said no.
func IsRefusal(err error) bool {
	kinds := []error{job.ErrInvalid, job.ErrTaken, job.ErrDenied, job.ErrUnauthenticated, job.ErrRefused, job.ErrNotFound}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// newBackoff spaces out retries from 50 ms to maxBackoff. Each wait is up to half shorter, so that instances do not come back together.
func newBackoff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond * 3 / 4, MaxInterval: maxBackoff * 3 / 4, Multiplier: 2, RandomizationFactor: 1.0 / 3}
}

// activity is a kind of call that a session keeps making.
type activity int

const (
	attaching activity = iota
	beating
	reporting
	activities
)

// outage logs when calls begin to fail and when they all work again.
type outage struct {
	log logrus.FieldLogger

	mu     sync.Mutex
	errors [activities]error
	// A refusal needs someone to act, so it is logged even during an outage.
	loggedFailure, loggedRefusal bool
}

func (o *outage) note(a activity, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.errors[a] = err
	switch {
	case err == nil:
		if o.loggedFailure && o.first() == nil {
			o.loggedFailure, o.loggedRefusal = false, false
			o.log.Info("in touch with the scheduler again")
		}
	case a != beating && IsRefusal(err) && !o.loggedRefusal:
		o.loggedFailure, o.loggedRefusal = true, true
		o.log.WithError(err).Error("the scheduler refuses this instance; keeping results and trying again")
	case !o.loggedFailure:
		o.loggedFailure = true
		o.log.WithError(err).Warn("cannot reach the scheduler; keeping results and trying again")
	}
}

// cause returns why calls are failing, or nil.
func (o *outage) cause() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.first()
}

func (o *outage) first() error { return cmp.Or(o.errors[:]...) }
