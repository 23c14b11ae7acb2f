package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/internal/rules"
)

// Nobody tells the node when the host commits a trigger. So it looks into the inbox often just after the call, and less
// often as time passes, since the transaction may have been rolled back. The poll finds whatever this misses.
const (
	firstLookAfter = 2 * time.Millisecond
	// A later look waits for this part of the time since the call.
	lookShare = 20
	// mostAwaited is enough, since each look finds the older triggers too.
	mostAwaited = 64
)

// awaitedCommits has the latest triggers that this node has posted in the host's transactions, and not seen arrive.
type awaitedCommits struct {
	mu     sync.Mutex
	posted []posting
}

type posting struct {
	messageID int64
	at        time.Time
}

// add reports whether the next look must come sooner than planned.
func (a *awaitedCommits) add(messageID int64) (sooner bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	sooner = a.interval() > firstLookAfter
	a.posted = append(a.posted, posting{messageID, time.Now()})
	a.posted = a.posted[max(0, len(a.posted)-mostAwaited):]
	return sooner
}

func (a *awaitedCommits) remove(arrived []*rules.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.posted = slices.DeleteFunc(a.posted, func(p posting) bool {
		return slices.ContainsFunc(arrived, func(m *rules.Message) bool { return m.ID == p.messageID })
	})
}

func (a *awaitedCommits) interval() time.Duration {
	if len(a.posted) == 0 {
		return pollEvery
	}
	return max(firstLookAfter, time.Since(a.posted[len(a.posted)-1].at)/lookShare)
}

// nextLook returns wait.Forever if the poll is soon enough.
func (a *awaitedCommits) nextLook() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	interval := a.interval()
	if interval >= pollEvery {
		return wait.Forever
	}
	return interval
}
