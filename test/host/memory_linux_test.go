package host_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/proc"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/client"
	"github.com/belfryhq/belfry/module/job"
)

// memoryLimit leaves a host that has 1 GiB a quarter of it.
const memoryLimit = 768 << 20

// measured is a host in a process of its own.
type measured struct {
	*proc.Process
	t   *testing.T
	url string
}

func startMeasured(t *testing.T) measured {
	program := filepath.Join(t.TempDir(), "node")
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", program, "./testdata/node").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	port, err := proc.FreePort()
	ok(t, err)
	address := fmt.Sprint("127.0.0.1:", port)
	process, err := proc.Start(exec.Command(program, testdb.URL(t, oneKind(t)), address, adminToken))
	ok(t, err)
	t.Cleanup(process.Kill)
	m := measured{process, t, "http://" + address}
	eventually(t, "the host is ready", func() bool { return m.send(http.MethodGet, "/readyz", nil) == http.StatusOK })
	return m
}

// send returns a reply's status, or zero if there was none.
func (m measured) send(method, path string, body []byte, headers ...string) int {
	req, err := http.NewRequestWithContext(m.t.Context(), method, m.url+path, bytes.NewReader(body))
	if err != nil {
		return 0
	}
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+adminToken)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode
}

// peak is the most memory that the process has had, in bytes.
func (m measured) peak() (size int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.Pid())) // a process that has gone gives zero
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &size)
	return size << 10
}

// withstands makes many requests at once, and returns how many got each status. It ends a host that passes the limit, as a container would.
func (m measured) withstands(what string, count int, request func() int) map[int]int {
	m.t.Helper()
	answers, statuses := make(chan int, count), map[int]int{}
	var requests sync.WaitGroup
	defer requests.Wait()
	for range count {
		requests.Go(func() { answers <- request() })
	}
	for count > 0 {
		select {
		case status := <-answers:
			statuses[status]++
			count--
		case <-time.After(10 * time.Millisecond):
		}
		peak := m.peak()
		if peak == 0 || peak > memoryLimit {
			m.Kill()
			m.t.Fatalf("%s took the host to %d MiB", what, peak>>20)
		}
	}
	m.t.Logf("after %s (%v) the peak is %d MiB", what, statuses, m.peak()>>20)
	return statuses
}

func zipped(t *testing.T, text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	ok(t, err)
	ok(t, w.Close())
	return packed.Bytes()
}

func TestNoNumberOfLargeBodiesTakesTheHostsMemory(t *testing.T) {
	t.Parallel()
	m := startMeasured(t)
	api, err := client.New(client.Config{URLs: []string{m.url}, Token: adminToken})
	ok(t, err)
	defer api.Close()
	const executorToken = "token-of-billing"
	ok(t, api.CreateExecutor(t.Context(), job.Executor{Name: "billing", Token: executorToken}))

	padding := strings.Repeat("x", 31<<20)
	post := func(path string, body []byte, headers ...string) func() int {
		return func() int { return m.send(http.MethodPost, path, body, headers...) }
	}
	trigger := `{"executor":"shop","job":"echo","params":"` + padding + `"}`
	form := []string{"Content-Type", "application/x-www-form-urlencoded"}
	m.withstands("gzipped triggers", 64, post("/belfry.v1.RunService/Trigger", zipped(t, trigger), "Content-Encoding", "gzip"))
	statuses := m.withstands("gzipped lists of triggers", 24,
		post("/belfry.v1.RunService/TriggerMany", zipped(t, `{"triggers":[`+trigger+`]}`), "Content-Encoding", "gzip"))
	if statuses[http.StatusOK] == 0 {
		t.Fatal("none of the lists was answered")
	}
	m.withstands("lists of empty items", 64, post("/belfry.v1.RunService/TriggerMany", bytes.Repeat([]byte("\x0a\x00"), job.MaxRequestItems), "Content-Type", "application/proto"))
	m.withstands("callbacks", 24, post("/api/callback", []byte(`[{"logId":1,"handleCode":200,"handleMsg":"`+padding+`"}]`), "XXL-JOB-ACCESS-TOKEN", executorToken))
	m.withstands("reports", 32, post("/belfry.v1.InstanceService/Report", []byte(`{"unknown":"`+padding+`"}`), "Authorization", "Bearer "+executorToken))
	m.withstands("console forms", 32, post("/job/save", []byte("description="+padding), form...))
	m.withstands("XXL-JOB's forms", 32, post("/jobinfo/add", []byte("jobDesc="+padding), form...))
}

func TestNoNumberOfLargePagesTakesTheHostsMemory(t *testing.T) {
	t.Parallel()
	m := startMeasured(t)
	api, err := client.New(client.Config{URLs: []string{m.url}, Token: adminToken})
	ok(t, err)
	defer api.Close()
	params := strings.Repeat("x", 60_000)
	for range 1000 {
		_, err := api.Trigger(t.Context(), job.Trigger{Job: job.Ref{Executor: "shop", Job: "echo"}, Params: &params})
		ok(t, err)
	}
	statuses := m.withstands("lists of runs", 200, func() int {
		return m.send(http.MethodPost, "/belfry.v1.RunService/ListRuns", []byte(`{"pageSize":1000}`))
	})
	if statuses[http.StatusOK] == 0 {
		t.Fatal("none of the lists was answered")
	}
	m.withstands("the console's lists", 100, func() int { return m.send(http.MethodGet, "/runs", nil) })
	m.withstands("XXL-JOB's lists", 32, func() int { return m.send(http.MethodGet, "/joblog/pageList?length=100", nil) })
}
