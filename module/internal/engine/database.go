package engine

import (
	"context"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
)

// Database is what a node needs of its store, where each method is described. The simulation has one in memory.
type Database interface {
	Read(ctx context.Context, fn func(Conn) error) error
	Write(ctx context.Context, fn func(Conn) error) error
	Tx(ctx context.Context, fn func(Conn) error) error
	Lease(ctx context.Context, fn func(Conn) error) error
	Listen(ctx context.Context, nodeID int64, heard func()) error
	LocksAreLocal() bool
}

// Conn is the statements of one connection.
type Conn interface {
	jobStatements
	runStatements
	clusterStatements
	counterStatements
	recoveryStatements
}

type jobStatements interface {
	ClaimDue(now, unreadableBy int64, after store.Position, share store.Share, limit int) ([]*rules.JobState, error)
	ClaimStalled(executorID, lastTriedBy int64, limit int) ([]*rules.JobState, error)
	LockJobStates(jobIDs []int64, mode store.LockMode) ([]*rules.JobState, error)
	LockRunning(executorID int64, mode store.LockMode) (open int64, locked bool, _ error)
	Seize(jobIDs []int64) error
	JobStates(jobIDs []int64) ([]*rules.JobState, error)
	StalledExecutors() ([]rules.JobState, error)
	Jobs(ids []int64) ([]*store.Job, error)
	FindJobs(executorKey string, keys []string) ([]*store.Job, error)
	WriteJobs(added []*store.Job, changed []store.Edit[store.Job]) error
	Calendar(key string) (store.Calendar, error)
}

type runStatements interface {
	Answer(needs []rules.Query, answers map[rules.Query]rules.Answer, readRuns func(ids []int64) ([]*rules.Run, error)) error
	Runs(ids []int64) ([]*rules.Run, error)
	LiveIDs(jobIDs []int64, phases rules.Phases) ([]int64, error)
	FindAttempts(attemptIDs []int64) (map[int64]store.AttemptRef, error)
	OpenAttempts() ([]rules.OpenAttempt, error)
	Backfills(ids []int64) ([]*rules.Backfill, error)
	TriggerKeys(digests []string) ([]rules.TriggerKey, error)
	WriteOutput(out *rules.Output) error
	WriteWithCommit()

	Post(messages ...*rules.Message) error
	PostedWithKey(digest string) (rules.Message, error)
	Addressees(from int64, limit int) ([]int64, error)
	TakeMessages(jobIDs []int64, limit int) ([]*rules.Message, error)
}

type clusterStatements interface {
	Poll(nodeID int64) (store.Poll, error)
	Nodes() ([]store.Node, error)
	AddNode(n *store.Node) error
	RenewNode(n store.Node) (bool, error)
	RemoveNode(id, before int64) (bool, error)
	Nudge(nodeID int64) error

	Executors() ([]store.Executor, error)
	Instances() ([]store.Instance, error)
	ExtendInstances(ids []int64, until int64) ([]int64, error)
	ExpiredInstances(before int64) ([]store.Instance, error)
	RemoveExpired(ids []int64, before int64) error
	RemoveRevoked(i *store.Instance) error
	MarkStateByHandler(executorID int64, identity string) error
}

type counterStatements interface {
	Count(name store.Counter) (int64, error)
	Bump(name store.Counter, by int64) error
	AddToCount(name store.Counter, by int64) error
	RaiseCount(name store.Counter, value int64) error
	EnsureCount(name store.Counter, value int64) error
	SetCounts(values map[store.Counter]int64) error
	TakeIDs(name store.Counter, n int64) (int64, error)
	RaiseIDs(runs, jobs, others int64) error
}

type recoveryStatements interface {
	JobIDs() ([]int64, error)
	UnstartedRows() ([]rules.Unstarted, error)
	AuditEntries(ids []int64, f store.AuditFilter) ([]rules.Audit, error)
	TablesAreNew() (bool, error)
	AdoptTables() error
	ShiftTimers(by, now int64) error
	FreeDueTimes(jobIDs []int64, now int64) error
}

// sqlDatabase is the Database of every node outside the simulation.
type sqlDatabase struct{ *store.Store }

func onSQL(fn func(Conn) error) func(*store.Conn) error {
	return func(c *store.Conn) error { return fn(c) }
}

func (d sqlDatabase) Read(ctx context.Context, fn func(Conn) error) error {
	return d.Store.Read(ctx, onSQL(fn))
}

func (d sqlDatabase) Write(ctx context.Context, fn func(Conn) error) error {
	return d.Store.Write(ctx, onSQL(fn))
}

func (d sqlDatabase) Tx(ctx context.Context, fn func(Conn) error) error {
	return d.Store.Tx(ctx, onSQL(fn))
}

func (d sqlDatabase) Lease(ctx context.Context, fn func(Conn) error) error {
	return d.Store.Lease(ctx, onSQL(fn))
}

// get is Read for a single query.
func get[T any](ctx context.Context, db Database, query func(Conn) (T, error)) (value T, err error) {
	err = db.Read(ctx, func(c Conn) error {
		value, err = query(c)
		return err
	})
	return value, err
}
