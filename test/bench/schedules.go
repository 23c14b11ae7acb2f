package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

// A work has handlers called, and returns what they saw.
type work func(context.Context, *rig, define) (outcome, error)

// For schedules, the size is about the firings a second. Except in mixed, all fall due at the start of the second.
func works() map[string]work {
	return map[string]work{
		"second": pattern{}.run, "burst": pattern{everySeconds: 5}.run, "spread": pattern{spread: 10}.run,
		"mixed": pattern{vary: mix}.run, "purged": pattern{vary: keepFew}.run,
		"slow": pattern{behave: dawdle}.run, "logs": pattern{behave: chatter}.run,
		"retries":   pattern{parts: 2, vary: retry, behave: failFirst()}.run,
		"shards":    pattern{parts: 8, vary: shard}.run,
		"workflows": pattern{parts: 4, vary: flow}.run,
		"queue":     calls{each: 1000}.run, "queue-rpc": calls{each: 1000, remote: true}.run, "trigger": calls{each: 1, remote: true}.run,
		"tx": calls{each: 1, inTx: true}.run, "paced-tx": calls{each: 1, inTx: true, paced: true}.run,
		"paced-other": calls{each: 1, paced: true, elsewhere: true}.run, "paced-api": calls{each: 1, paced: true, elsewhere: true, apiOnly: true}.run,
	}
}

// pattern is jobs on schedules. Its zero value has default policies, and is due every second.
type pattern struct {
	everySeconds int
	// spread has that many times the jobs take turns, a second each.
	spread int
	// parts is the number of firings in a run.
	parts  int
	vary   func(n int, p *plan)
	behave func(*firing, *job.Run) error
}

// plan is one scheduled job, with the jobs that are its steps.
type plan struct {
	job.Definition
	define       define
	steps        []job.Definition
	offset, rate time.Duration
}

func (p pattern) period() time.Duration {
	return time.Duration(max(1, p.everySeconds, p.spread)) * time.Second
}

// soon returns a start that leaves time to save that many jobs.
func (p pattern) soon(jobs int) time.Time {
	return time.Now().Add(2*time.Second + time.Duration(jobs)*250*time.Microsecond + p.period()).Truncate(p.period())
}

func (p pattern) run(ctx context.Context, r *rig, define define) (outcome, error) {
	r.behave = p.behave
	parts := max(1, p.parts)
	jobs := max(1, r.size*max(1, p.spread)/parts)
	first := p.soon(jobs * parts)
	last := first.Add(r.length - time.Millisecond)
	var all []job.Definition
	var due []firing
	var runs int
	for n := range jobs {
		j := plan{Definition: define(n, "0"), define: define, rate: p.period(), offset: time.Duration(n%max(1, p.spread)) * time.Second}
		j.Name, j.Schedules = fmt.Sprint("job-", n), []job.Schedule{job.Cron(fmt.Sprintf("%d/%d * * * * ?", j.offset/time.Second, j.rate/time.Second))}
		if p.vary != nil {
			p.vary(n, &j)
		}
		j.Schedules[0].Start, j.Schedules[0].End = moment(first.Add(j.offset)), moment(last)
		for at := first.Add(j.offset); !at.After(last); at = at.Add(j.rate) {
			for part := range int64(parts) {
				due = append(due, firing{int64(n), part, at.UnixMicro()})
			}
			runs += 1 + len(j.steps)
		}
		r.purged = j.Retention.Runs > 0
		all = append(append(all, j.steps...), j.Definition)
	}
	for some := range slices.Chunk(all, 5000) {
		if _, err := r.schedulers[0].Apply(ctx, job.Manifest{Executors: []job.Executor{{Name: r.name, Jobs: some}}}); err != nil {
			return outcome{}, err
		}
	}
	return r.watch(ctx, due, first, func() int { return r.unstored(ctx, runs) })
}

// watch times the firings that are due from first on.
func (r *rig) watch(ctx context.Context, due []firing, first time.Time, countUnstored func() int) (outcome, error) {
	if time.Now().After(first) {
		return outcome{}, errors.New("the jobs were not saved before their first due time")
	}
	end, err := r.begin(first)
	if err != nil {
		return outcome{}, err
	}
	await(ctx, r.count, len(due), first.Add(r.length))
	time.Sleep(300 * time.Millisecond) // storing the last results is part of the cost
	spent, unstored := end(), countUnstored()
	o := r.outcome(due, first, r.length, spent)
	o.unstored = unstored
	return o, ctx.Err()
}

func moment(t time.Time) job.Moment { return job.Moment(t.UTC().Format(time.RFC3339Nano)) }

// mix gives each job a rate and a phase of its own, and one of several policies.
func mix(n int, p *plan) {
	p.rate, p.offset = time.Duration(600+rand.N(900))*time.Millisecond, time.Duration(rand.N(1000))*time.Millisecond
	p.Schedules = []job.Schedule{job.Every(p.rate).In([]string{"UTC", "Asia/Shanghai", "Europe/Berlin"}[n%3])}
	p.Timeout, p.Overlap = job.Duration(time.Duration(n%4)*time.Minute), []job.Overlap{job.OverlapQueue, job.OverlapAllow}[n%2]
	if p.HTTP == nil {
		p.Routing = []job.Routing{job.RouteAny, job.RouteRoundRobin, job.RouteConsistentHash, job.RouteLeastRecent, job.RouteRandom}[n%5]
	}
}

// keepFew has retention remove as many runs as are made.
func keepFew(_ int, p *plan) { p.Retention.Runs = 3 }

func retry(_ int, p *plan) { p.Retry.Times = 1 }

func shard(n int, p *plan) {
	d := p.define(n, "${belfry.shard}")
	p.Params, p.HTTP, p.Shards.Count = d.Params, d.HTTP, 8
}

// flow makes a diamond of four steps.
func flow(n int, p *plan) {
	p.Definition = job.Definition{Name: p.Name, Schedules: p.Schedules}
	for part, after := range [][]string{nil, {"0"}, {"0"}, {"1", "2"}} {
		name := strconv.Itoa(part)
		d := p.define(n, name)
		d.Name = p.Name + "-" + name
		p.steps, p.Steps = append(p.steps, d), append(p.Steps, job.Step{Name: name, Job: d.Name, After: after})
	}
}

func dawdle(*firing, *job.Run) error {
	time.Sleep(rand.N(800 * time.Millisecond))
	return nil
}

func chatter(f *firing, run *job.Run) error {
	for line := 0; run != nil && line < 20; line++ {
		run.Log.Info("copied a page of the ledger", "tenant", f.job, "page", line)
	}
	return nil
}

func failFirst() func(*firing, *job.Run) error {
	var failed sync.Map
	return func(f *firing, _ *job.Run) error {
		if _, again := failed.LoadOrStore(*f, true); !again {
			return errors.New("the ledger's server said: try again")
		}
		f.part = 1
		return nil
	}
}
