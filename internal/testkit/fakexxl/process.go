package fakexxl

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	codeSuccess = 200
	codeFailure = 500
	codeTimeout = 502

	tokenHeader = "Xxl-Job-Access-Token"
)

// process is one life of an executor: everything that a crash loses.
type process struct {
	*Executor
	jobs   *jobs
	server http.Server
	client http.Client

	endLoops context.CancelFunc
	loops    sync.WaitGroup

	resultsMu sync.Mutex
	results   []result
	wake      chan struct{}
}

type result struct {
	LogID   int64  `json:"logId"`
	LogTime int64  `json:"logDateTim"`
	Code    int    `json:"handleCode"`
	Message string `json:"handleMsg,omitempty"`
}

func startProcess(e *Executor, listener net.Listener) *process {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{
		Executor: e,
		client:   http.Client{Transport: &http.Transport{DisableCompression: true}, Timeout: 3 * time.Second},
		endLoops: cancel,
		wake:     make(chan struct{}, 1),
	}
	p.jobs = newJobs(e.config.OnRun, p.addResult)
	p.server.Handler = p
	p.loops.Go(func() { _ = p.server.Serve(listener) })
	p.loops.Go(func() { p.sendHeartbeats(ctx) })
	p.loops.Go(func() { p.sendResults(ctx) })
	return p
}

// halt ends all traffic, and only then the runs, so that none is reported.
func (p *process) halt() {
	_ = p.server.Close()
	p.endLoops()
	p.loops.Wait()
	p.jobs.close()
	p.client.CloseIdleConnections()
}

// stop says goodbye before it reports the runs it killed, as Java does.
func (p *process) stop() {
	p.halt()
	p.register(context.Background(), "registryRemove")
	p.jobs.workers.Wait()
	p.flush(context.Background())
	p.client.CloseIdleConnections()
}

func (p *process) sendHeartbeats(ctx context.Context) {
	for ctx.Err() == nil {
		if p.register(ctx, "registry") {
			pause(ctx, p.config.Heartbeat)
		} else {
			pause(ctx, p.config.Retry)
		}
	}
}

func (p *process) register(ctx context.Context, call string) bool {
	body, _ := json.Marshal(map[string]string{
		"registryGroup": "EXECUTOR", "registryKey": p.config.AppName, "registryValue": p.Address(),
	})
	return !p.faults.Load().NeverRegister && p.callCentres(ctx, call, body)
}

func (p *process) addResult(r result) {
	if p.faults.Load().DropResults {
		return
	}
	p.resultsMu.Lock()
	p.results = append(p.results, r)
	p.resultsMu.Unlock()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *process) sendResults(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		for !p.flush(ctx) && ctx.Err() == nil {
			pause(ctx, p.config.Retry)
		}
	}
}

// flush sends the whole backlog as one batch, and keeps it if that fails.
func (p *process) flush(ctx context.Context) bool {
	p.resultsMu.Lock()
	batch := p.results
	p.resultsMu.Unlock()
	if len(batch) == 0 {
		return true
	}
	body, _ := json.Marshal(batch)
	if !p.callCentres(ctx, "callback", body) {
		return false
	}
	p.resultsMu.Lock()
	p.results = p.results[len(batch):]
	p.resultsMu.Unlock()
	p.reported.Add(int64(len(batch)))
	return true
}

func (p *process) callCentres(ctx context.Context, call string, body []byte) bool {
	for _, centre := range p.config.Centres {
		if p.post(ctx, strings.TrimSuffix(centre, "/")+"/api/"+call, body) {
			return true
		}
	}
	return false
}

func (p *process) post(ctx context.Context, url string, body []byte) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return false
	}
	req.Header.Set("Content-Type", "application/json;charset=UTF-8")
	req.Header.Set("User-Agent", p.config.UserAgent)
	req.Header.Set(tokenHeader, p.config.Token)
	resp, err := p.client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	var answer reply
	return decode(resp.Body, &answer) == nil && resp.StatusCode == http.StatusOK && answer.Code == codeSuccess
}

// decode reads to the end, which keeps the connection reusable.
func decode[T any](r io.Reader, into *T) error {
	body, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
