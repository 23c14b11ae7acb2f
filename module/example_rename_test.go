package module_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
)

// A renamed job still answers to its earlier name.
func Example_rename() {
	db, remove := exampleDB()
	defer remove()
	ctx := context.Background()
	sched, err := module.New(module.Config{DB: db, Executor: "shop"})
	if err != nil {
		log.Panic(err)
	}
	send := func(context.Context, *job.Run) error { return nil }
	sched.Handle("send", send, job.RenamedFrom("mail-out"), job.Every(time.Minute))
	if err := sched.Start(ctx); err != nil {
		log.Panic(err)
	}
	defer sched.Stop(ctx)

	run, err := sched.Trigger(ctx, job.Trigger{Job: job.Ref{Executor: "shop", Job: "mail-out"}})
	fmt.Println(run.Job, err)
	// Output: send <nil>
}
