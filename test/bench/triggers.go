package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/client"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

// backlog is how far callers may get ahead of the handlers, so that the rate is one that could go on.
const backlog = 5000

// calls is callers who trigger jobs with overlap allow as fast as they are answered. Lateness is the time from a call
// to the handler. With one trigger a call, the size is the number of callers of one job. With many, it is the number
// of jobs, which two callers take in turn.
type calls struct {
	each int
	// remote callers use HTTP and a token, and so make an audit entry for each run.
	remote bool
	// inTx callers use TriggerTx, each time in a transaction of their own.
	inTx bool
	// paced is one caller, and the size is its triggers a second.
	paced bool
	// elsewhere callers use one more node, which has no handler or instance. With apiOnly it does not fire either.
	elsewhere, apiOnly bool
}

func (c calls) run(ctx context.Context, r *rig, define define) (outcome, error) {
	callers, jobs := 2, r.size
	if c.each == 1 {
		callers, jobs = r.size, 1
	}
	if c.paced {
		callers = 1
	}
	r.purged = true
	x := job.Executor{Name: r.name}
	for n := range jobs {
		d := define(n, "0")
		d.Name, d.Overlap = fmt.Sprint("job-", n), job.OverlapAllow
		x.Jobs = append(x.Jobs, d)
	}
	_, badJobs := r.schedulers[0].Apply(ctx, job.Manifest{Executors: []job.Executor{x}})
	apis, badCallers := c.connect(ctx, r, callers)
	first := time.Now()
	end, noProfile := r.begin(first)
	if err := errors.Join(badJobs, badCallers, noProfile); err != nil {
		return outcome{}, err
	}

	var mu sync.Mutex
	var due []firing
	// next returns the triggers of one call, or none while the handlers are behind.
	next := func() (triggers []job.Trigger) {
		mu.Lock()
		defer mu.Unlock()
		early := c.paced && time.Since(first) < time.Duration(len(due))*time.Second/time.Duration(r.size)
		if early || len(due)-r.count() >= backlog {
			return nil
		}
		now, ref := time.Now().UnixMicro(), job.Ref{Executor: r.name, Job: x.Jobs[len(due)/c.each%jobs].Name}
		triggers, rest := make([]job.Trigger, c.each), fmt.Sprint("-0-", now)
		for i := range triggers {
			triggers[i] = job.Trigger{Job: ref, Params: new(strconv.Itoa(len(due)) + rest)}
			due = append(due, firing{int64(len(due)), 0, now})
		}
		return triggers
	}
	failures := make([]error, callers)
	var calling sync.WaitGroup
	for n, api := range apis {
		calling.Go(func() { failures[n] = call(ctx, api, first.Add(r.length), next) })
	}
	calling.Wait()
	await(ctx, r.count, len(due), time.Now())
	spent, unstored := end(), r.unstored(ctx, len(due))
	o := r.outcome(due, first, r.length, spent)
	o.unstored = unstored
	return o, errors.Join(slices.Compact(failures)...)
}

func (c calls) connect(ctx context.Context, r *rig, callers int) (apis []job.API, err error) {
	if c.elsewhere {
		err := r.startNode(ctx, c.apiOnly)
		time.Sleep(2 * time.Second) // until the nodes know of each other
		return slices.Repeat([]job.API{r.schedulers[len(r.schedulers)-1]}, callers), err
	}
	_, token, err := r.schedulers[0].CreateToken(ctx, job.TokenRequest{Name: r.name, Role: rbac.Caller})
	for n := 0; n < callers && err == nil; n++ {
		if c.inTx {
			apis = append(apis, txCaller{r.schedulers[n%r.nodes], r.pools[n%r.nodes]})
			continue
		}
		if !c.remote {
			apis = append(apis, r.schedulers[n%r.nodes])
			continue
		}
		var remote *client.Client
		if remote, err = client.New(client.Config{URLs: r.urls[n%r.nodes:], Token: token}); err == nil {
			apis = append(apis, remote)
			r.atEnd(remote.Close)
		}
	}
	return apis, err
}

// txCaller triggers in the host's transaction.
type txCaller struct {
	*module.Scheduler
	db *gorm.DB
}

func (c txCaller) Trigger(ctx context.Context, t job.Trigger) (run job.RunInfo, err error) {
	err = c.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		run.ID, err = c.TriggerTx(tx, t)
		return err
	})
	return run, err
}

func call(ctx context.Context, api job.API, until time.Time, next func() []job.Trigger) (err error) {
	for err == nil && time.Now().Before(until) {
		switch triggers := next(); len(triggers) {
		case 0:
			time.Sleep(time.Millisecond)
		case 1:
			_, err = api.Trigger(ctx, triggers[0])
		default:
			_, err = api.TriggerMany(ctx, triggers) // one that is refused shows as a miss
		}
	}
	return err
}
