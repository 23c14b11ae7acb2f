package group_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/belfryhq/belfry/module/internal/group"
)

// A rig is a running queue whose commits last until the test ends them. It lives in a synctest bubble.
type rig struct {
	*testing.T
	queue   *group.Queue[int]
	stop    context.CancelFunc
	batches chan []int
	results chan error
}

func withRig(t *testing.T, limit int, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		r := &rig{T: t, stop: stop, batches: make(chan []int, 100), results: make(chan error)}
		r.queue = group.New(limit, func(ctx context.Context, items []int) error {
			r.batches <- items
			select {
			case err := <-r.results:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		go r.queue.Run(ctx)
		test(r)
		if synctest.Wait(); len(r.batches) > 0 {
			t.Errorf("%v was committed too", <-r.batches)
		}
	})
}

// do calls Do, and returns once that has ended or is waiting.
func (r *rig) do(ctx context.Context, items ...int) <-chan error {
	done := make(chan error, 1)
	go func() { done <- r.queue.Do(ctx, items...) }()
	synctest.Wait()
	return done
}

func (r *rig) commit(result error, want ...int) {
	r.Helper()
	if got := <-r.batches; !slices.Equal(got, want) {
		r.Fatalf("committing %v, want %v", got, want)
	}
	r.results <- result
	synctest.Wait()
}

func (r *rig) want(want error, calls ...<-chan error) {
	r.Helper()
	for i, done := range calls {
		if err := <-done; !errors.Is(err, want) {
			r.Errorf("call %d returned %v, want %v", i, err, want)
		}
	}
}

func TestCallersShareTheNextCommit(t *testing.T) {
	withRig(t, 10, func(r *rig) {
		lone, a, b := r.do(r.Context(), 1), r.do(r.Context(), 2, 3), r.do(r.Context(), 4)
		r.commit(nil, 1)
		r.want(nil, lone)
		if len(a)+len(b) > 0 {
			r.Error("a call returned before its commit")
		}
		full := errors.New("disk full")
		later := r.do(r.Context(), 5)
		r.commit(full, 2, 3, 4)
		r.commit(nil, 5)
		r.want(full, a, b)
		r.want(nil, later, r.do(r.Context()))
	})
}

func TestLargeCallTakesTurns(t *testing.T) {
	withRig(t, 3, func(r *rig) {
		large, a, b := r.do(r.Context(), 1, 2, 3, 4, 5, 6, 7), r.do(r.Context(), 10, 11), r.do(r.Context(), 12)
		r.commit(nil, 1, 2, 3)
		r.commit(nil, 10, 11, 12)
		r.want(nil, a, b)
		full := errors.New("disk full")
		r.commit(full, 4, 5, 6)
		r.want(full, large)
	})
}

func TestCallerGivesUp(t *testing.T) {
	withRig(t, 10, func(r *rig) {
		ctx, giveUp := context.WithCancel(r.Context())
		committing, waiting, patient := r.do(ctx, 1), r.do(ctx, 2), r.do(r.Context(), 3)
		giveUp()
		r.want(context.Canceled, committing, waiting, r.do(ctx, 4))
		r.commit(nil, 1)
		r.commit(nil, 3)
		r.want(nil, patient)
	})
}

func TestAHungCommitKeepsNothingOfCallersWhoGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := group.New(1, func(ctx context.Context, _ []*[64]byte) error {
			<-ctx.Done()
			return ctx.Err()
		})
		go queue.Run(t.Context())
		abandon := func() weak.Pointer[[64]byte] {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			item := new([64]byte)
			_ = queue.Do(ctx, item)
			return weak.Make(item)
		}
		abandon() // the commit has this one
		item := abandon()
		if runtime.GC(); item.Value() != nil {
			t.Error("the queue still holds the item")
		}
	})
}

func TestStopAnswersEveryone(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		committing, a, b := r.do(r.Context(), 1), r.do(r.Context(), 2), r.do(r.Context(), 3)
		<-r.batches
		r.stop()
		r.want(group.ErrClosed, committing, a, b, r.do(r.Context(), 4))
	})
}

func TestPanicFailsOnlyItsCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := group.New(10, func(_ context.Context, items []int) error {
			if items[0] == 1 {
				panic("a bug")
			}
			return nil
		})
		go q.Run(t.Context())
		if err := q.Do(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "panic: a bug") {
			t.Errorf("got %v", err)
		}
		if err := q.Do(t.Context(), 2); err != nil {
			t.Error(err)
		}
	})
}

// A crowd calls from before Run begins until after it ends.
func TestAcknowledgedMeansCommittedOnce(t *testing.T) {
	const callers, limit, stopAfter = 20, 8, 5000
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var committed []int
	q := group.New(limit, func(_ context.Context, items []int) error {
		if len(items) > limit {
			t.Errorf("a commit of %d items", len(items))
		}
		if committed = append(committed, items...); len(committed) >= stopAfter {
			stop()
		}
		return nil
	})
	acknowledged := make([][]int, callers)
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for n := caller * stopAfter * 2; ; n += 3 {
				if err := q.Do(t.Context(), n, n+1, n+2); err != nil {
					if !errors.Is(err, group.ErrClosed) {
						t.Error(err)
					}
					return
				}
				acknowledged[caller] = append(acknowledged[caller], n, n+1, n+2)
			}
		})
	}
	q.Run(ctx)
	wg.Wait()
	slices.Sort(committed)
	if all := slices.Concat(acknowledged...); !slices.Equal(all, committed) {
		t.Errorf("%d items were acknowledged and %d committed, or they differ", len(all), len(committed))
	}
}

func TestACommitTakesNoMoreCallersOnceItIsLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var commits [][]int
		q := group.New(10, func(_ context.Context, megabytes []int) error {
			commits = append(commits, megabytes)
			return nil
		})
		q.Bytes = func(megabytes int) int { return megabytes << 20 }
		for _, call := range [][]int{{3}, {2}, {5, 5}, {1}} {
			go func() { _ = q.Do(t.Context(), call...) }()
			synctest.Wait()
		}
		go q.Run(t.Context())
		synctest.Wait()
		if want := [][]int{{3, 2}, {5, 5}, {1}}; !slices.EqualFunc(commits, want, slices.Equal) {
			t.Errorf("committed %v, want %v", commits, want)
		}
	})
}
