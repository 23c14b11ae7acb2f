// Package fakexxl is a very cheap stand-in for a Java 2.4 XXL-JOB executor, on
// loopback, for benchmarks and for faults that a real one cannot be told to
// have. Compatibility is tested against the real ones, in package stock.
//
// It shares no code with the scheduler, and treats every trigger as serial.
package fakexxl

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Trigger is a request to run, as it arrived.
type Trigger struct {
	JobID          int32     `json:"jobId"`
	Handler        string    `json:"executorHandler"`
	Params         string    `json:"executorParams"`
	TimeoutSeconds int       `json:"executorTimeout"`
	LogID          int64     `json:"logId"`
	LogTime        int64     `json:"logDateTime"`
	GlueType       string    `json:"glueType"`
	GlueSource     string    `json:"glueSource"`
	GlueUpdated    int64     `json:"glueUpdatetime"`
	ShardIndex     int       `json:"broadcastIndex"`
	ShardTotal     int       `json:"broadcastTotal"`
	Arrived        time.Time `json:"-"` // before any wait in the job's queue
}

// Config describes an executor.
type Config struct {
	Centres []string // each the URL before /api/; every call tries them in order
	AppName string
	Token   string // empty accepts every call
	Port    int    // zero picks a free one

	// OnRun is the body of every job, and returns 200 for success. Its context
	// ends on a kill, timeout, stop or crash. Nil succeeds at once.
	OnRun func(ctx context.Context, t Trigger) (code int, message string)

	// LogsEnd marks the end of each run's log as Java does, which tells a centre that a result is to come.
	LogsEnd bool

	// UserAgent is how it names itself to the centres. The default is Java's.
	UserAgent string

	Heartbeat time.Duration // default 30 s
	Retry     time.Duration // after a heartbeat or callback that no centre took; default 100 ms
	Faults    Faults        // those to start with
}

// Faults are ways to misbehave.
type Faults struct {
	// Hang holds every incoming call until it is switched off. A call whose
	// caller gives up first has no effect.
	Hang bool
	// SwallowReply takes each trigger, then closes the connection without a reply.
	SwallowReply bool
	// WithholdReply takes each trigger, then says nothing until the caller gives up.
	WithholdReply bool
	// NeverRegister sends no heartbeat and no goodbye.
	NeverRegister bool
	// DropResults forgets the result of each run that ends.
	DropResults bool
}

// An Executor keeps one address through crashes and restarts. Its methods are
// safe for concurrent use.
type Executor struct {
	config Config
	listen string
	faults atomic.Pointer[Faults]

	triggers, kills, reported atomic.Int64

	mu      sync.Mutex
	process *process // nil while it is down
}

// Start starts an executor, which registers in the background.
func Start(c Config) (*Executor, error) {
	c.UserAgent = cmp.Or(c.UserAgent, "Java/17")
	c.Heartbeat = cmp.Or(c.Heartbeat, 30*time.Second)
	c.Retry = cmp.Or(c.Retry, 100*time.Millisecond)
	if c.OnRun == nil {
		c.OnRun = func(context.Context, Trigger) (int, string) { return codeSuccess, "" }
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", c.Port))
	if err != nil {
		return nil, err
	}
	e := &Executor{config: c, listen: listener.Addr().String()}
	e.SetFaults(c.Faults)
	e.process = startProcess(e, listener)
	return e, nil
}

// Address is the URL that it registers.
func (e *Executor) Address() string { return "http://" + e.listen + "/" }

// SetFaults replaces the faults. They last through a restart.
func (e *Executor) SetFaults(f Faults) { e.faults.Store(&f) }

// Triggers counts the triggers it has accepted.
func (e *Executor) Triggers() int64 { return e.triggers.Load() }

// Kills counts the kill calls it has served.
func (e *Executor) Kills() int64 { return e.kills.Load() }

// Reported counts the results that a centre has acknowledged.
func (e *Executor) Reported() int64 { return e.reported.Load() }

// Crash closes every connection without a goodbye, and loses all runs, logs and
// unsent results. It does not wait for OnRun, which may therefore call it.
func (e *Executor) Crash() {
	if p := e.takeProcess(); p != nil {
		p.halt()
	}
}

// Stop says goodbye, kills what is running or queued, waits for OnRun to
// return, and tries once more to send the results.
func (e *Executor) Stop() {
	if p := e.takeProcess(); p != nil {
		p.stop()
	}
}

// Restart starts it again on the same address, after a Crash if it is up.
func (e *Executor) Restart() error {
	e.Crash()
	e.mu.Lock()
	defer e.mu.Unlock()
	listener, err := net.Listen("tcp", e.listen)
	if err != nil {
		return err
	}
	e.process = startProcess(e, listener)
	return nil
}

func (e *Executor) takeProcess() *process {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.process
	e.process = nil
	return p
}
