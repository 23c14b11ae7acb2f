package host_test

import (
	"context"
	"database/sql"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// crowd repeats step in sixteen goroutines until stop is called.
func crowd(t *testing.T, step func(ctx context.Context) error) (stop func()) {
	var stopped atomic.Bool
	var members sync.WaitGroup
	for range 16 {
		members.Go(func() {
			for !stopped.Load() {
				ctx, cancel := context.WithTimeout(context.Background(), patience)
				err := step(ctx)
				if cancel(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	return func() {
		stopped.Store(true)
		members.Wait()
	}
}

func TestABlockedSchedulerLeavesTheHostHalfOfAPoolOfFour(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t, oneKind(t))
	s := openShop(t, url, 4)
	locker := testdb.Open(t, url).Begin()
	ok(t, locker.Exec("UPDATE belfry_states SET halt = halt").Error)
	// Each of these calls would keep a connection while it waits for the lock.
	var begun atomic.Int64
	defer crowd(t, func(ctx context.Context) error {
		begun.Add(1)
		return s.ResumeJob(ctx, workTrigger().Job)
	})()
	defer locker.Rollback()
	eventually(t, "the scheduler has its calls", func() bool { return begun.Load() >= 16 && s.pool.Stats().InUse > 0 })

	ctx, cancel := context.WithTimeout(t.Context(), patience/3) // MySQL ends a wait for a lock after 50 s
	defer cancel()
	for range 20 {
		time.Sleep(10 * time.Millisecond)
		var held [2]*sql.Conn
		for i := range held {
			var err error
			held[i], err = s.pool.Conn(ctx)
			ok(t, err)
			ok(t, held[i].PingContext(ctx))
		}
		for _, conn := range held {
			ok(t, conn.Close())
		}
	}
}

func TestAGreedyHostLeavesTheSchedulerEnoughOfAPoolOfFour(t *testing.T) {
	t.Parallel()
	kind := oneKind(t)
	if kind == testdb.SQLite {
		t.Skip("SQLite has one writer, and gives no turn to those who wait")
	}
	s := openShop(t, testdb.URL(t, kind), 4)
	var committed sync.Map
	var transactions atomic.Int64
	stop := sync.OnceFunc(crowd(t, func(ctx context.Context) error {
		return s.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
			if time.Sleep(10 * time.Millisecond); transactions.Add(1) > 100 {
				return nil
			}
			id, err := s.TriggerTx(tx, workTrigger()) // it would never return if it needed a second connection
			committed.Store(id, true)
			return err
		})
	}))
	defer stop()

	_, err := s.CreateJob(t.Context(), "shop", workJob("tick", job.Every(time.Second)))
	ok(t, err)
	eventually(t, "a due time has run", func() bool {
		runs, _, err := s.ListRuns(t.Context(), job.RunQuery{Executor: "shop", Job: "tick", State: job.Succeeded})
		ok(t, err)
		return len(runs) > 0 && transactions.Load() > 100
	})
	eventually(t, "the node is ready", func() bool { return s.get("/jobs/readyz") == http.StatusOK })
	stop()

	if s.pool.Stats().WaitCount == 0 {
		t.Error("the pool was never short")
	}
	for id := range committed.Range {
		ends(t, s, id.(int64), job.Succeeded)
	}
}
