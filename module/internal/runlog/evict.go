package runlog

import (
	"context"
	"slices"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
)

// The most that one transaction deals with.
const (
	stretchesPerCount = 2000
	jobsPerEviction   = 50
	logsPerEviction   = 500
)

// evict deletes logs until they fit the budget, from the jobs that use the most of it.
func (l *Logs) evict(ctx context.Context) (err error) {
	if l.fitted.Swap(true) {
		return engine.ErrIdle
	}
	defer func() { l.fitted.CompareAndSwap(true, err == nil) }()
	return engine.Throttle(ctx, func() (bool, error) {
		used, err := store.Get(ctx, l.engine.Store, (*store.Conn).LogBytes)
		if err != nil || used <= l.budget/2 { // counting begins early, to be up to date when it is needed
			return false, err
		}
		var more bool
		err = l.engine.Tx(ctx, func(c *store.Conn) (err error) {
			more, err = l.evictSome(c)
			return err
		})
		return more, err
	})
}

func (l *Logs) evictSome(c *store.Conn) (more bool, err error) {
	err = c.Bump(store.LogEviction, 0)
	if err != nil {
		return false, err
	}
	used, err := c.LogBytes()
	if err != nil {
		return false, err
	}
	behind, err := c.CountLogs(stretchesPerCount)
	if err != nil || used <= l.budget {
		return behind, err
	}
	users, err := c.LargestLogUsers(jobsPerEviction)
	if err != nil {
		return false, err
	}
	excess := used - l.budget
	if behind { // a larger user may yet be found, so only what has been counted may justify an eviction
		excess, err = c.CountedLogBytes()
		excess -= l.budget
	}
	if err != nil || excess <= 0 {
		return behind, err
	}
	found, err := evictFrom(c, users, excess)
	return found || behind, err
}

// fairShare returns the usage to which the largest users must come down to free so much.
func fairShare(users []store.LogUsage, excess int64) (share int64) {
	var total int64
	for i, user := range users {
		if i > 0 && user.Space <= share {
			return share
		}
		total += user.Space
		share = (total - excess) / int64(i+1)
	}
	if len(users) == jobsPerEviction { // the next, who are not listed, may be as large as the last
		return max(share, users[len(users)-1].Space*9/10)
	}
	return share
}

// evictFrom takes each job's oldest logs of successful runs first, and others only when none of those is left.
func evictFrom(c *store.Conn, users []store.LogUsage, excess int64) (found bool, err error) {
	share := fairShare(users, excess)
	var unjudged, evicted []int64
	for _, user := range users {
		wanted := min(excess, user.Space-share)
		room := logsPerEviction - len(unjudged) - len(evicted)
		if wanted <= 0 || room == 0 {
			break
		}
		logs, err := c.OldestLogs(user.JobID, false, room)
		if err == nil && len(logs) == 0 {
			logs, err = c.OldestLogs(user.JobID, true, room)
		}
		if err != nil {
			return false, err
		}
		for _, log := range logs {
			if wanted <= 0 {
				break
			}
			wanted -= log.Space
			excess -= log.Space
			if log.Spared {
				evicted = append(evicted, log.AttemptID)
			} else {
				unjudged = append(unjudged, log.AttemptID)
			}
		}
	}
	found = len(unjudged)+len(evicted) > 0
	succeeded, err := c.SucceededAttempts(unjudged)
	if err != nil {
		return false, err
	}
	err = c.SpareLogs(slices.DeleteFunc(unjudged, func(id int64) bool { return slices.Contains(succeeded, id) }))
	if err != nil {
		return false, err
	}
	return found, c.EvictLogs(slices.Concat(evicted, succeeded))
}
