package module_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func numbered(format string, n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprintf(format, i))
	}
	return texts
}

// The limits of a definition's main fields are in TestInputAtALimitIsKeptAndPastItIsRefused.
func TestTheLesserLimitsHoldOverTheNetwork(t *testing.T) {
	s := onSQLite(t)
	n := s.node(withRoles(), withAccounts, mayHaveScripts).start()
	api, ctx, text := s.adminClient(n.server.URL), s.Context(), func(n int) string { return strings.Repeat("x", n) }
	n.save(strings.Join(numbered("j%d", job.MaxThen+1), " "), workJob("daily", daily()))
	apply := func(m job.Manifest) error { return second(api.Apply(ctx, m, job.DryRun)) }
	executor := func(x job.Executor) error { return apply(job.Manifest{Executors: []job.Executor{x}}) }
	define := func(options ...job.Option) error { return executor(shopWith(workJob("big", options...))) }
	edit := func(change job.Edit) error { return define(change) }
	call := func(r job.HTTPRequest) error { return executor(shopWith(job.Definition{Name: "call", HTTP: &r})) }
	trigger := func(t job.Trigger) error {
		t.Job = ref("j0")
		return second(api.Trigger(ctx, t))
	}
	const target = "http://shop.example/"
	for _, c := range []struct {
		field string
		limit int
		try   func(n int) error
	}{
		{"description", 4 << 10, func(n int) error { return define(job.Describe(text(n))) }},
		{"owner", 256, func(n int) error { return edit(func(d *job.Definition) { d.Owner = text(n) }) }},
		{"cron", 1024, func(n int) error { return define(job.Cron("* *" + strings.Repeat(" ", n-8) + "* * *")) }},
		{"timeout", 3650, func(n int) error { return define(job.Timeout(time.Duration(n) * 24 * time.Hour)) }},
		{"shards.params[0]", 1 << 10, func(n int) error { return define(job.Shards{Count: 1, Params: []string{text(n)}}) }},
		{"then", job.MaxThen, func(n int) error { return define(job.Then(numbered("j%d", n)...)) }},
		{"alerts", job.MaxRecipients, func(n int) error { return define(job.Alerts{Emails: numbered("p%d@shop.example", n)}) }},
		{"labels", 64, func(n int) error {
			labels := map[string]string{}
			for _, name := range numbered("l%d", n) {
				labels[name] = ""
			}
			return edit(func(d *job.Definition) { d.Labels = labels })
		}},
		{"steps", job.MaxSteps, func(n int) error {
			var steps []job.Step
			for _, text := range numbered("s%d=j0", n) {
				steps = append(steps, step(text))
			}
			return executor(shopWith(workflow("flow", steps)))
		}},
		{"http.url", 8 << 10, func(n int) error { return call(job.HTTPRequest{URL: target + text(n-len(target))}) }},
		{"http.body", 64 << 10, func(n int) error { return call(job.HTTPRequest{URL: target, Method: "POST", Body: text(n)}) }},
		{"http.headers", 64 << 10, func(n int) error {
			return call(job.HTTPRequest{URL: target, Headers: map[string]string{"X": text(n - 1)}})
		}},
		{"token", 512, func(n int) error { return executor(job.Executor{Name: "billing", Token: text(n)}) }},
		{"addresses", 1000, func(n int) error {
			return executor(job.Executor{Name: "billing", Token: billingToken, Addresses: numbered("http://127.0.0.1:9/%d", n)})
		}},
		{"calendars[0]", 5000, func(n int) error {
			return apply(job.Manifest{Calendars: []job.Calendar{{Name: "off", ExcludeDates: slices.Repeat([]string{"12-25"}, n)}}})
		}},
		{"params", job.MaxParamsBytes, func(n int) error { return trigger(job.Trigger{Params: new(text(n))}) }},
		{"idempotency_key", 255, func(n int) error { return trigger(job.Trigger{IdempotencyKey: text(n)}) }},
		{"delay", 3650, func(n int) error { return trigger(job.Trigger{Delay: time.Duration(n) * 24 * time.Hour}) }},
		{"triggers", job.MaxTriggers, func(n int) error { return second(api.TriggerMany(ctx, make([]job.Trigger, n))) }},
		{"parallel", 100, func(n int) error {
			return second(api.PreviewBackfill(ctx, job.Backfill{Job: ref("daily"), From: "2020-01-01", To: "2020-01-03", Parallel: n}))
		}},
		{"page_size", 1000, func(n int) error {
			_, _, err := api.ListRuns(ctx, job.RunQuery{Page: job.Page{Size: n}})
			return err
		}},
		{"password", 1024, func(n int) error { return api.CreateAccount(ctx, fmt.Sprint("user", n), text(n)) }},
	} {
		if err := c.try(c.limit); err != nil {
			s.Errorf("%s at its limit: %.300v", c.field, err)
		}
		s.fails(c.try(c.limit+1), job.ErrInvalid, c.field)
	}
}

// face is one way in for a request's body.
type face struct {
	name, path, contentType string
	headers                 []string
}

func faces() (json, grpc, report, callback, form face) {
	admin, instance := []string{"Authorization", "Bearer " + adminToken}, []string{"Authorization", "Bearer " + billingToken}
	return face{"JSON", "/belfry.v1.RunService/TriggerMany", "application/json", admin},
		face{"gRPC", "/belfry.v1.RunService/TriggerMany", "application/grpc", admin},
		face{"a Go executor's report", "/belfry.v1.InstanceService/Report", "application/proto", instance},
		face{"XXL-JOB's callback", "/api/callback", "application/json", []string{"XXL-JOB-ACCESS-TOKEN", billingToken}},
		face{"the console", "/job/run", "application/x-www-form-urlencoded", []string{"X-User", "root"}}
}

func (f face) with(headers ...string) face {
	f.name, f.headers = fmt.Sprint(f.name, " with ", headers), slices.Concat(f.headers, headers)
	return f
}

func (s site) facesNode() node {
	n := s.node(withRoles(grant("user:root", rbac.Admin, "")), withAccounts, withXXLAdmin).start()
	n.apply(billingWith(plainJob("close")))
	return n
}

// post returns all of the reply, as text.
func (n node) post(f face, body io.Reader) string {
	req, reply := httptest.NewRequestWithContext(n.Context(), http.MethodPost, f.path, body), httptest.NewRecorder()
	req.ProtoMajor = 2
	req.Header.Set("Content-Type", f.contentType)
	for pair := range slices.Chunk(f.headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	n.ServeHTTP(reply, req)
	return fmt.Sprint(reply.Code, reply.Header(), reply.Body)
}

// spaces is a body without end, which counts what is read of it.
type spaces struct{ read int }

func (s *spaces) Read(p []byte) (int, error) {
	n := copy(p, strings.Repeat(" ", min(len(p), 1<<16)))
	s.read += n
	return n, nil
}

func grpcFrame(compressed byte, size int, message io.Reader) io.Reader {
	return io.MultiReader(bytes.NewReader(binary.BigEndian.AppendUint32([]byte{compressed}, uint32(size))), message)
}

func TestEachFaceStopsReadingAnEndlessBodyAndSaysWhy(t *testing.T) {
	s := onSQLite(t)
	n := s.facesNode()
	json, grpc, report, callback, form := faces()
	for _, c := range []struct {
		face
		limit int
		says  string
	}{
		{json, job.MaxRequestBytes, "larger than configured max 33554432"},
		{grpc, job.MaxRequestBytes, "larger than configured max 33554432"},
		{report, 8 << 20, "resource_exhausted"},
		{callback, job.MaxRequestBytes, "limit of 32 MiB"},
		{form, 4 << 20, "too large"},
		{face{"XXL-JOB's admin", "/jobinfo/add", form.contentType, json.headers}, 8 << 20, "too large"},
		{face{"signing in", "/signin", form.contentType, nil}, 16 << 10, "too large"},
		{face{"an HTTP job's report", "/report/1/token", json.contentType, nil}, 0, "no such attempt"},
	} {
		endless := &spaces{}
		body := io.Reader(endless)
		if c.name == grpc.name {
			body = grpcFrame(0, 1<<31-1, endless)
		}
		s.wantText(c.name, n.post(c.face, body), c.says)
		if endless.read < c.limit || endless.read > c.limit+64<<10 {
			s.Errorf("%s read %d bytes, with a limit of %d", c.name, endless.read, c.limit)
		}
	}
}

func TestARequestMayHave32MiBHoweverItIsPacked(t *testing.T) {
	s := onSQLite(t)
	n := s.facesNode()
	json, grpc, _, _, _ := faces()
	// A gzip stream may have many parts, so this one is cheap to make at any size.
	pack := func(start string, mebibytes int) []byte {
		part := func(text string) []byte {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = io.WriteString(w, text+strings.Repeat(" ", 1<<20-len(text)))
			s.ok(w.Close())
			return packed.Bytes()
		}
		return append(part(start), bytes.Repeat(part(""), mebibytes-1)...)
	}
	json = json.with("Content-Encoding", "gzip")
	s.wantText("32 MiB", n.post(json, bytes.NewReader(pack(`{"triggers":[{"executor":"billing","job":"close"}]}`, 32))), `"waiting"`)
	bomb := pack("", 8<<10)
	s.wantText("8 GiB as JSON", n.post(json, bytes.NewReader(bomb)), "larger than configured max")
	s.wantText("8 GiB as gRPC", n.post(grpc.with("Grpc-Encoding", "gzip"), grpcFrame(1, len(bomb), bytes.NewReader(bomb))), "larger than configured max")
}

func TestAFloodOfEmptyItemsIsRefusedBeforeItIsDecoded(t *testing.T) {
	s := onSQLite(t)
	n := s.facesNode()
	json, grpc, report, callback, _ := faces()
	const over, refusal = job.MaxRequestItems + 1, "limit of 250000 items"
	array := "[" + strings.Repeat("{},", over-1) + "{}]"
	triggers := func(count int) io.Reader {
		return grpcFrame(0, 2*count, strings.NewReader(strings.Repeat("\x0a\x00", count)))
	}
	s.wantText("at the limit", n.post(grpc, triggers(job.MaxRequestItems)), "250000 is over the limit of 1000")
	s.wantText(grpc.name, n.post(grpc, triggers(over)), refusal)
	s.wantText(json.name, n.post(json, strings.NewReader(`{"triggers":`+array+`}`)), refusal)
	s.wantText(report.name, n.post(report, strings.NewReader(strings.Repeat("\x22\x00", over))), refusal)
	s.wantText(callback.name, n.post(callback, strings.NewReader(array)), refusal)

	object := "{" + strings.Join(numbered(`"%d":""`, over+100), ",") + "}"
	jobAPI := face{"XXL-JOB's job API", "/api/addJob", callback.contentType, callback.headers}.with("XXL-JOB-APPNAME", "billing")
	s.wantText(jobAPI.name, n.post(jobAPI, strings.NewReader(object)), refusal)
	json.path = "/belfry.v1.JobService/CreateJob"
	s.wantText("a map", n.post(json, strings.NewReader(`{"definition":{"labels":`+object+`}}`)), refusal)
}

func TestHungHTTPTargetsHoldOnlyTheirShareOfConnections(t *testing.T) {
	s := onSQLite(t)
	const share = 256
	var open atomic.Int64
	hung := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count := open.Add(1)
		defer open.Add(-1)
		if count > share {
			s.Errorf("%d requests are open", count)
		}
		if count%2 == 0 { // the others do not even answer
			_, _ = io.WriteString(w, "the start of a reply")
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	s.Cleanup(hung.Close)
	sound := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.Cleanup(sound.Close)
	n := s.node(mayCallLoopback).start()
	n.apply(shopWith(
		job.Definition{Name: "hung", HTTP: &job.HTTPRequest{URL: hung.URL}, Overlap: job.OverlapAllow},
		job.Definition{Name: "sound", HTTP: &job.HTTPRequest{URL: sound.URL}},
	))
	s.ok(second(n.TriggerMany(s.Context(), slices.Repeat([]job.Trigger{{Job: ref("hung")}}, share+10))))
	s.eventually("the target has its share", func() bool { return open.Load() == share })
	n.reaches(n.trigger("sound"), job.Succeeded)
	wantSame(s, "the runs that wait", n.job("hung").Waiting, 10)
	s.ok(n.DeleteJob(s.Context(), ref("hung")))
	s.eventually("the connections are closed", func() bool { return open.Load() == 0 })
}

func TestTheLimitsOnSumsHold(t *testing.T) {
	s := onSQLite(t)
	n := s.node().start()
	n.save("leaf")
	apply := func(jobs ...job.Definition) error {
		return second(n.Apply(s.Context(), job.Manifest{Executors: []job.Executor{shopWith(jobs...)}}, job.DryRun))
	}
	leaves := func(count int) (steps []job.Step) {
		for _, name := range numbered("s%d", count) {
			steps = append(steps, job.Step{Name: name, Job: "leaf"})
		}
		return steps
	}
	for _, c := range []struct {
		limit int
		says  string
		try   func(n int) error
	}{
		{3 << 20, "the whole definition takes 3145729 bytes", func(size int) error {
			d := workflow("flow", leaves(49))
			for i := range d.Steps {
				d.Steps[i].Params = new("")
			}
			bare, err := json.Marshal(d)
			s.ok(err)
			for i, left := 0, size-len(bare); left > 0; i, left = i+1, left-job.MaxParamsBytes {
				*d.Steps[i].Params = strings.Repeat("x", min(left, job.MaxParamsBytes))
			}
			return apply(d)
		}},
		{20_000, "after lists have 20001 entries", func(entries int) error {
			steps, first := leaves(301), numbered("s%d", 100)
			for i := len(first); entries > 0; i, entries = i+1, entries-len(first) {
				steps[i].After = first[:min(entries, len(first))]
			}
			return apply(workflow("flow", steps))
		}},
		{10_000, "would start 10001 others", func(runs int) error {
			steps := leaves(100 + runs - 10_000)
			for i := range 100 {
				steps[i].Job = "inner"
			}
			return apply(workflow("inner", leaves(99)), workflow("outer", steps))
		}},
	} {
		s.ok(c.try(c.limit))
		s.fails(c.try(c.limit+1), job.ErrInvalid, c.says)
	}
}
