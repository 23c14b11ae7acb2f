package engine

import (
	"sync"
	"sync/atomic"
	"time"
)

// clock is the database's time, carried forward on the monotonic clock. The
// node's own wall clock only helps to tell whether the database's has leapt.
type clock struct {
	// control, in a test, has the time instead.
	control atomic.Pointer[Control]
	reading atomic.Pointer[reading]
	// skewed says that the node's wall clock has been reported as wrong.
	skewed atomic.Bool
	// leap is how many milliseconds the database's clock is ahead while it is not followed, and otherwise zero.
	leap atomic.Int64

	mu sync.Mutex
	// skew is how many milliseconds the database's clock was ahead of the wall clock when it was last followed.
	skew int64
	// inherited is the leap that other nodes had seen when this one started, until it ends.
	inherited int64
	// readAt is when the database's time was last read.
	readAt time.Time
}

// reading says that the database's clock showed at least micros at a moment of ours.
type reading struct {
	micros int64
	at     time.Time
}

func (r *reading) microsAt(t time.Time) int64 { return r.micros + t.Sub(r.at).Microseconds() }

// observe takes the database's time as read between sent and received, and
// returns how far that moves the clock. It keeps the greatest lower
// bound, so a slow reply never makes a job early, nor the clock go back.
func (c *clock) observe(micros int64, sent, received time.Time) (jump time.Duration) {
	if known := c.reading.Load(); known != nil {
		behind, ahead := micros-known.microsAt(received), known.microsAt(sent)-micros
		if behind <= 0 && ahead <= 0 {
			return 0
		}
		jump = time.Duration(behind) * time.Microsecond
		if ahead > 0 {
			jump = -time.Duration(ahead) * time.Microsecond
		}
	}
	c.reading.Store(&reading{micros, received})
	return jump
}

func (c *clock) micros() int64 {
	if control := c.control.Load(); control != nil {
		return control.Now().UnixMicro()
	}
	if known := c.reading.Load(); known != nil {
		return known.microsAt(time.Now())
	}
	return 0
}

// until returns the wait for an instant, up to a limit.
func (c *clock) until(millis int64, limit time.Duration) time.Duration {
	now := c.micros()
	return time.Duration(min(millis, now/1000+limit.Milliseconds())*1000-now) * time.Microsecond
}

// Now returns the database's time in milliseconds.
func (e *Engine) Now() int64 { return e.clock.micros() / 1000 }
