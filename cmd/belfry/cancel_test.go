package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestCancellingByJob(t *testing.T) {
	s := newShell(t)
	s.serve()
	s.apply(`executors: [{name: shop, jobs: [{name: mail, handler: mail}]}]`)
	keyed := []string{"trigger", "shop/mail", "--key", "k", "--delay", "1h"}
	id := s.run(keyed...)
	s.run("trigger", "shop/mail")

	s.fails(2, "--job", "cancel")
	s.fails(2, "--job", "cancel", id, "--job", "shop/mail")
	s.fails(2, "--job", "cancel", id, "--state", "waiting")
	s.fails(1, "waiting", "cancel", "--job", "shop/mail", "--state", "failed")
	s.equal(s.run("cancel", "--job", "shop/mail", "--state", "running"), "cancelled 0 runs of shop/mail")
	s.equal(s.run("cancel", "--job", "shop/mail", "--state", "waiting"), "cancelled 2 runs of shop/mail")
	s.fails(1, "run "+id+", which was cancelled", keyed...)
}

func TestACutResultIsNotPrintedAsAResult(t *testing.T) {
	s := newShell(t)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("x", job.MaxResultBytes+1))
	}))
	defer target.Close()
	s.write("belfry.yaml", "http_jobs: {allow: [127.0.0.1]}\n")
	s.serve("--config", "belfry.yaml")
	s.apply(`executors: [{name: web, jobs: [{name: call, http: {url: "` + target.URL + `"}}]}]`)

	stdout, stderr := s.exits(0, "trigger", "web/call", "--wait")
	s.match(stderr, `succeeded: its result is not whole: .* 65536 bytes\n$`)
	s.match(s.run("run", strings.TrimSpace(stdout)), `Result +its result is not whole: .* 65536 bytes`)
	s.match(s.run("runs", "--json"), `"cut_reason":"[^"]* 65536 bytes"`)
}
