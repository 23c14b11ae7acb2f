package budget

import (
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestSharesThatGrowAtOnceAllFinishAndKeepToTheBudget(t *testing.T) {
	b := New(Least)
	var inFlight atomic.Int64
	handler := b.Calls(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var size int64
		for range 1 + rand.IntN(32) {
			step := rand.Int64N(1 << 20)
			err := Hold(r.Context(), size+step)
			if err != nil {
				t.Error(err)
				break
			}
			size += step
			if inFlight.Add(step) > Least {
				t.Error("the budget has been passed")
			}
		}
		inFlight.Add(-size)
	}))
	var requests sync.WaitGroup
	for range 2000 {
		requests.Go(func() { handler.ServeHTTP(nil, httptest.NewRequest(http.MethodPost, "/", nil)) })
	}
	requests.Wait()
	whole := New(Least)
	if b.calls != whole.calls || b.shared != whole.shared || b.reserved != nil || len(b.waiting) > 0 {
		t.Errorf("not all has been given back: %d, %d", b.calls, b.shared)
	}
}

func TestAnHTTP2BodyIsRefusedRatherThanLeftUnread(t *testing.T) {
	b := New(Least)
	b.shared, b.reserved = 0, &Share{}
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", 1<<20)))
	req.ProtoMajor = 2
	b.Calls(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		if !errors.Is(err, job.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	})).ServeHTTP(nil, req)
}
