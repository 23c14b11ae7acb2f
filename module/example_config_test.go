package module_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

// The host's own users get the console, and roles say what each may do.
func ExampleScheduler_As() {
	db, remove := exampleDB()
	defer remove()
	currentUser := func(*http.Request) (job.User, error) { return job.User{}, nil } // from the host's session

	sched, err := module.New(module.Config{
		DB: db, Prefix: "/jobs", Console: adminui.New(adminui.Config{}),
		Auth:     []job.Authenticator{job.AuthFunc(currentUser)},
		LoginURL: "/login",
		Access: rbac.New(rbac.Config{Bindings: []job.Binding{
			{Subject: "user:alice", Role: rbac.Admin},
			{Subject: "group:billing", Role: rbac.Operator, Scope: job.Scope{Executor: "billing"}},
		}}),
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	if err := sched.Start(ctx); err != nil {
		log.Fatal(err)
	}
	defer sched.Stop(ctx)

	for _, user := range []job.User{{ID: "bob", Groups: []string{"billing"}}, {ID: "alice"}} {
		err := sched.As(user).CreateExecutor(ctx, job.Executor{Name: "billing"})
		fmt.Println(user.ID, "is denied:", errors.Is(err, job.ErrDenied))
	}
	// Output:
	// bob is denied: true
	// alice is denied: false
}

// A function of the host's gets a copy of what happens.
func ExampleConfig_sinks() {
	db, remove := exampleDB()
	defer remove()
	cfg := module.Config{DB: db, Executor: "shop"}
	cfg.Sinks = map[string]job.Sink{
		"mine": job.SinkFunc(func(ctx context.Context, events []job.Event) error {
			for _, e := range events {
				if e.Kind == job.EventRun && e.State.Final() {
					fmt.Println(e.Job, e.State)
				}
			}
			return nil
		}),
	}
	runOnce(cfg, func(context.Context, *job.Run) error { return nil })
	// Output: report succeeded
}

// The host decides which instance runs which shard.
func ExampleConfig_allocators() {
	db, remove := exampleDB()
	defer remove()
	cfg := module.Config{DB: db, Executor: "shop"}
	cfg.Allocators = map[job.Allocation]job.Allocator{
		"spread": func(_ job.Ref, instances []string, shards int) []int {
			owners := make([]int, shards)
			for shard := range owners {
				owners[shard] = shard % len(instances)
			}
			return owners
		},
	}
	runOnce(cfg, func(_ context.Context, run *job.Run) error {
		fmt.Println("shard", run.Shard, "of", run.Shards)
		return nil
	}, job.Shards{Count: 2, Allocation: "spread"})
	// Unordered output:
	// shard 0 of 2
	// shard 1 of 2
}

// The metrics join those of the host.
func ExampleScheduler_Metrics() {
	db, remove := exampleDB()
	defer remove()
	sched, err := module.New(module.Config{DB: db})
	if err != nil {
		log.Fatal(err)
	}
	registry := prometheus.NewRegistry() // the host's own
	registry.MustRegister(sched.Metrics())

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		fmt.Println(family.GetName(), family.GetMetric()[0].GetGauge().GetValue()) // it has not started
	}
	// Output:
	// belfry_problems 0
	// belfry_ready 0
}

// runOnce starts a scheduler, runs its job shop/report, and stops it.
func runOnce(cfg module.Config, handler job.Handler, options ...job.Option) {
	sched, err := module.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	sched.Handle("report", handler, options...)
	if err := sched.Start(ctx); err != nil {
		log.Fatal(err)
	}
	defer sched.Stop(ctx)
	run, err := sched.Trigger(ctx, job.Trigger{Job: job.Ref{Executor: "shop", Job: "report"}})
	if err == nil {
		_, err = sched.WaitRun(ctx, run.ID)
	}
	if err != nil {
		log.Fatal(err)
	}
}
