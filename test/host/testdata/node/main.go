// A host with every face that reads a body, whose memory the test measures.
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/database"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func main() {
	url, address, adminToken := os.Args[1], os.Args[2], os.Args[3]
	db, err := database.Open(url)
	check(err)
	sched, err := module.New(module.Config{
		DB: db, Executor: "shop", AdminToken: adminToken, SecretKey: "0123456789abcdef0123456789abcdef", XXLJob: module.XXLJobConfig{AdminAPI: true},
		Console: adminui.New(adminui.Config{}), Access: rbac.New(rbac.Config{}),
		Auth: []job.Authenticator{job.AuthFunc(func(*http.Request) (job.User, error) { return job.User{}, nil })},
	})
	check(err)
	check(sched.Handle("echo", echo, job.OverlapAllow))
	check(sched.Start(context.Background()))
	log.Fatal(http.ListenAndServe(address, sched))
}

func echo(_ context.Context, run *job.Run) error {
	run.SetResult(run.Params)
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
