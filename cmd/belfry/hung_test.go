package main

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
)

// Package module tests the same on a clock that takes no time.
func TestServeDropsHungClientsAndKeepsOneThatWaitsForARun(t *testing.T) {
	need.Time(t)
	const token = "token-of-the-admin"
	s := newShell(t).with("BELFRY_ADMIN_TOKEN=" + token)
	_, url := s.serve()
	hung := map[string]net.Conn{}
	for name, start := range map[string]string{
		"slow headers":  "GET /healthz HTTP/1.1\r\nHost: shop\r\n",
		"a slow body":   "POST /signin HTTP/1.1\r\nHost: shop\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 100\r\n\r\nname=",
		"never reading": strings.Repeat("GET /assets/htmx.min.js HTTP/1.1\r\nHost: shop\r\n\r\n", 1000),
	} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		s.ok(err)
		defer conn.Close()
		_, err = io.WriteString(conn, start)
		s.ok(err)
		hung[name] = conn
	}

	call := func(method, body string) string {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/belfry.v1."+method, strings.NewReader(body))
		s.ok(err)
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		res, err := http.DefaultClient.Do(req)
		s.ok(err)
		defer res.Body.Close()
		return res.Status
	}
	s.equal(call("ExecutorService/CreateExecutor", `{"executor":{"name":"shop","jobs":[{"name":"idle","handler":"idle"}]}}`), "200 OK")
	s.equal(call("RunService/Trigger", `{"executor":"shop","job":"idle","wait":"75s"}`), "200 OK")

	for name, conn := range hung {
		s.ok(conn.SetReadDeadline(time.Now().Add(10 * time.Second)))
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a client with %s still has its connection", name)
		}
	}
}
