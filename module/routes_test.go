package module_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

// victim is a site with one of everything. All that outsiders must not learn has "private" in its name.
type victim struct {
	node
	run, ended, backfill, instance int64
	// outsiders are headers by who sends them.
	outsiders map[string][]string
}

type silentChannel struct{}

func (silentChannel) Send(context.Context, []job.Alert) error { return nil }

func newVictim(s site) victim {
	v := victim{node: s.node(mayHaveScripts, withAccounts, withRoles(grant("user:olga", rbac.Operator, "other"), grant("user:adam", rbac.Admin, "other")),
		func(c *module.Config) { c.Auth = append(c.Auth, awayProvider{}) },
		func(c *module.Config) { c.Channels = map[string]job.Channel{"private-channel": silentChannel{}} }).start()}
	ctx := s.Context()
	script := job.Definition{Name: "private-job", Script: &job.Script{Language: job.Shell, Source: "private"}, Labels: map[string]string{"on": "none"}}
	script.Schedules = []job.Schedule{job.Cron("0 0 0 29 2 ?")}
	_, err := v.Apply(ctx, job.Manifest{Calendars: []job.Calendar{{Name: "holidays"}}, Executors: []job.Executor{
		{Name: "private", Token: billingToken, Addresses: []string{v.server.URL + "/private"}, Jobs: []job.Definition{script}},
		{Name: "private-empty"},
		{Name: "other", Token: "token-of-other", Jobs: []job.Definition{plainJob("own")}},
	}})
	s.ok(err)
	_, err = v.RotateExecutorToken(ctx, "private", "")
	s.ok(err)
	v.ended = v.trigger("private/private-job")
	_, err = v.CancelRun(ctx, v.ended)
	s.ok(err)
	backfill, err := v.StartBackfill(ctx, job.Backfill{Job: ref("private/private-job"), From: "2020-01-01", To: "2021-01-01"})
	s.ok(err)
	v.backfill = backfill.ID
	_, err = v.CancelBackfill(ctx, v.backfill)
	s.ok(err)
	v.run, v.instance = v.trigger("private/private-job"), v.instancesOf("private")[0].ID
	s.ok(v.SaveRole(ctx, job.Role{Name: "custom", Permissions: []job.Permission{job.MayRead}}))
	s.ok(v.CreateAccount(ctx, "private-account", goodPassword))
	v.signIn("private-account", goodPassword)
	v.newToken(v, "private-token", rbac.Viewer, "private")
	v.outsiders = map[string][]string{
		"a user without a role":       {"X-User", "nobody"},
		"another executor's operator": {"X-User", "olga"},
		"another executor's admin":    {"X-User", "adam"},
		"that admin's token":          {"Authorization", "Bearer " + v.newToken(v.user("adam"), "adams", rbac.Admin, "other")},
		"another executor":            {"Authorization", "Bearer token-of-other", "XXL-JOB-ACCESS-TOKEN", "token-of-other"},
	}
	return v
}

// An attempt is a request against the victim. Only those that show the caller what is its own may succeed.
type attempt struct {
	body     string
	showsOwn bool
}

func (v victim) methods() map[string]attempt {
	const (
		ref      = `{"executor":"private","job":"private-job"}`
		backfill = `{"backfill":{"executor":"private","job":"private-job","from":"2024-01-01","to":"2025-01-01"}}`
		identity = `{"identity":{"executor":"private","key":"k"}`
		scope    = `"scope":{"executor":"private"}`
	)
	id, list := fmt.Sprintf(`{"id":%d}`, v.run), attempt{"{}", true}
	return map[string]attempt{
		"WhoAmI": list, "ListRoles": list, "ListBindings": list, "ListTokens": list, "ListAudit": list,
		"ListCalendars": list, "ListExecutors": list, "ListJobs": list, "ListRuns": list, "GetOverview": list,
		"ListRights": {`{"scopes":[{"executor":"private"}]}`, true}, "PreviewSchedule": {`{"schedule":{"cron":"@daily"}}`, true},
		"ListAccounts": {body: "{}"}, "ListLogins": {body: "{}"}, "ListNodes": {body: "{}"},

		"SaveRole":            {body: `{"role":{"name":"custom","permissions":["edit"]}}`},
		"DeleteRole":          {body: `{"name":"custom"}`},
		"Bind":                {body: `{"binding":{"subject":"user:olga","role":"viewer",` + scope + `}}`},
		"Unbind":              {body: `{"binding":{"subject":"token:private-token","role":"viewer",` + scope + `}}`},
		"CreateToken":         {body: `{"name":"new","role":"viewer",` + scope + `}`},
		"TakeOverToken":       {body: `{"name":"private-token"}`},
		"RevokeToken":         {body: `{"name":"private-token"}`},
		"RotateExecutorToken": {body: `{"executor":"private-empty"}`},
		"FinishRotation":      {body: `{"executor":"private"}`},
		"CreateAccount":       {body: `{"name":"new","password":"` + goodPassword + `"}`},
		"SetPassword":         {body: `{"name":"private-account","password":"another long password","current":"` + goodPassword + `"}`},
		"DeleteAccount":       {body: `{"name":"private-account"}`},
		"RevokeLogins":        {body: `{"subject":"account:private-account"}`},

		"DeleteCalendar": {body: `{"name":"holidays"}`},
		"CreateExecutor": {body: `{"executor":{"name":"new"}}`},
		"UpdateExecutor": {body: `{"executor":{"name":"private-empty","description":"new"}}`},
		"DeleteExecutor": {body: `{"name":"private-empty"}`},
		"DrainInstance":  {body: fmt.Sprintf(`{"instanceId":%d,"drain":true}`, v.instance)},
		"AcceptClock":    {body: `{}`},
		"SendTestAlert":  {body: `{"channel":"private-channel"}`},
		"Apply":          {body: `{"executors":[{"name":"private","jobs":[{"name":"new","handler":"new"}]}]}`},
		"ImportXXLJob":   {body: `{"zone":"UTC","groups":[{"id":1,"appName":"other"}]}`},
		"CreateJob":      {body: `{"executor":"private","definition":{"name":"new","handler":"new"}}`},
		"UpdateJob":      {body: `{"executor":"private","definition":{"name":"private-job","handler":"new"},"version":-1}`},
		"DeleteJob":      {body: ref}, "GetJob": {body: ref}, "PauseJob": {body: ref}, "ResumeJob": {body: ref},
		"ListScriptVersions": {body: ref}, "ListDueTimes": {body: ref}, "Trigger": {body: ref}, "CancelRuns": {body: ref},
		"GetRun": {body: id}, "WaitRun": {body: id}, "CancelRun": {body: id},
		"ListAttempts": {body: fmt.Sprintf(`{"runId":%d}`, v.run)},
		"ReadLog":      {body: fmt.Sprintf(`{"runId":%d}`, v.run)},
		"TriggerMany":  {body: `{"triggers":[` + ref + `]}`},
		"WatchRun":     {body: fmt.Sprintf(`{"id":%d}`, v.ended)},
		"Rerun":        {body: fmt.Sprintf(`{"id":%d,"part":"whole"}`, v.ended)},

		"PreviewBackfill": {body: backfill}, "StartBackfill": {body: backfill}, "ListBackfills": {body: ref},
		"GetBackfill": {body: fmt.Sprintf(`{"id":%d}`, v.backfill)}, "CancelBackfill": {body: fmt.Sprintf(`{"id":%d}`, v.backfill)},

		"Attach": {body: identity + `,"address":"a","handlers":["h"],"capacity":1}`},
		"Report": {body: identity + fmt.Sprintf(`,"results":[{"attemptId":%d,"state":"succeeded"}]}`, v.run)},
		"Beat":   {body: identity + "}"}, "Drain": {body: identity + "}"}, "Leave": {body: identity + "}"},
	}
}

// A probe is a request to a route, and what its reply must have.
type probe struct {
	method, path, body string
	status             int
	text               string
}

// refusal is the status of a probe whose senders are told 401 or 403, or sent to sign in.
const refusal = -1

func (p probe) accepts(status int) bool {
	if p.status == refusal {
		return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusSeeOther
	}
	return p.status == 0 || status == p.status
}

func (v victim) probes() map[string][]probe {
	centre := func(prefix string) []probe {
		return []probe{
			{"POST", prefix + "/api/registry", xxlRegistration("private", v.server.URL+"/new"), 200, `"code":500`},
			{"POST", prefix + "/api/registryRemove", xxlRegistration("private", v.server.URL+"/private"), 200, `"code":500`},
			{"POST", prefix + "/api/callback", xxlCallback(v.run, 200, ""), 200, `"code":500`},
		}
	}
	return map[string][]probe{
		"GET /healthz":                    {{"GET", "/healthz", "", 200, "ok"}},
		"GET /readyz":                     {{"GET", "/readyz", "", 200, "ok"}},
		"/api/{call}":                     centre(""),
		"/xxl-job-admin/api/{call}":       centre("/xxl-job-admin"),
		"/report/{attempt}/{token}":       {{"POST", fmt.Sprintf("/report/%d/guess", v.run), `{"state":"succeeded"}`, 404, "no such attempt"}},
		"GET /metrics":                    {{"GET", "/metrics", "", refusal, ""}},
		"GET /signin":                     {{"GET", "/signin", "", 200, "Password"}},
		"POST /signin":                    {{"POST", "/signin", "", 401, "wrong"}},
		"POST /signout":                   {{"POST", "/signout", "", 303, ""}},
		"GET /setup":                      {{"GET", "/setup", "", 401, "used or has expired"}},
		"POST /setup":                     {{"POST", "/setup", "", 401, "used or has expired"}},
		"GET /signin/{provider}":          {{"GET", "/signin/sso", "", 303, "at-the-provider"}},
		"GET /signin/{provider}/callback": {{"GET", "/signin/sso/callback?state=s&code=c", "", 401, "not begun in this browser"}},
	}
}

// envelope frames a message of a stream.
func envelope(message string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))) + message
}

func (v victim) callMethod(url string, method protoreflect.MethodDescriptor, body string, headers []string) (status int, reply string) {
	if method.IsStreamingServer() {
		body = envelope(body)
		headers = append([]string{"Content-Type", "application/connect+json"}, headers...)
	}
	return v.send(http.MethodPost, fmt.Sprintf("%s/%s/%s", url, method.Parent().FullName(), method.Name()), body, headers...)
}

func (v victim) walkService(url string, service protoreflect.ServiceDescriptor) {
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		a, listed := v.methods()[string(method.Name())]
		if !listed {
			v.Errorf("%s has no attempt in this test", method.FullName())
			continue
		}
		for _, headers := range [][]string{nil, {"Authorization", "Bearer guess"}, {"Authorization", "Bearer bft_guess"}, {"Cookie", "belfry_login=guess"}} {
			if _, reply := v.callMethod(url, method, a.body, headers); !strings.Contains(reply, `"unauthenticated"`) {
				v.Errorf("%s answers a stranger with %q: %s", method.Name(), headers, reply)
			}
		}
		for who, headers := range v.outsiders {
			status, reply := v.callMethod(url, method, a.body, headers)
			refused := strings.Contains(reply, `"permission_denied"`) || strings.Contains(reply, `"unauthenticated"`)
			if shown := a.showsOwn && status == http.StatusOK && !strings.Contains(reply, "private"); !refused && !shown {
				v.Errorf("%s answers %s with %s", method.Name(), who, reply)
			}
		}
	}
}

// walkReflection needs HTTP/2, as the method streams both ways. Whoever is signed in may see the schema.
func (v victim) walkReflection(handler http.Handler, pattern string) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	const list = `{"listServices":"*"}`
	for token, want := range map[string]string{"": `"unauthenticated"`, "guess": `"unauthenticated"`, "token-of-other": `"unauthenticated"`, adminToken: "belfry.v1.RunService"} {
		r, err := http.NewRequestWithContext(v.Context(), http.MethodPost, server.URL+pattern+"ServerReflectionInfo", strings.NewReader(envelope(list)))
		v.ok(err)
		r.Header.Set("Content-Type", "application/connect+json")
		r.Header.Set("Authorization", "Bearer "+token)
		res, err := server.Client().Do(r)
		v.ok(err)
		reply, err := io.ReadAll(res.Body)
		v.ok(errors.Join(err, res.Body.Close()))
		v.wantText("the reply to token "+token, string(reply), want)
	}
}

func (v victim) walkRoute(pattern string) {
	probes := v.probes()[pattern]
	if probes == nil {
		v.Errorf("route %q has no probe in this test", pattern)
	}
	senders := [][]string{nil}
	for _, headers := range v.outsiders {
		senders = append(senders, headers)
	}
	for _, p := range probes {
		for _, headers := range senders {
			status, reply := v.send(p.method, v.server.URL+p.path, p.body, headers...)
			if !p.accepts(status) || !strings.Contains(reply, p.text) || p.body == "" && strings.Contains(reply, "private") {
				v.Errorf("%s %s with %q: %d %.300s", p.method, p.path, headers, status, reply)
			}
		}
	}
}

func serviceAt(pattern string) protoreflect.ServiceDescriptor {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.Trim(pattern, "/")))
	service, _ := found.(protoreflect.ServiceDescriptor)
	return service
}

func TestEveryRouteRefusesStrangersAndOutsiders(t *testing.T) {
	onEachDB(t, func(s site) {
		v := newVictim(s)
		machines := httptest.NewServer(v.Machines())
		defer machines.Close()
		before := s.stored()
		console := adminui.New(adminui.Config{})(job.Site{}).Routes // which has a walk of its own
		for _, pattern := range module.Patterns(v.Scheduler) {
			if strings.HasPrefix(pattern, "/grpc.reflection.") {
				v.walkReflection(v.Scheduler, pattern)
				v.walkReflection(v.Machines(), pattern)
			} else if service := serviceAt(pattern); service != nil {
				v.walkService(v.server.URL, service)
				v.walkService(machines.URL, service)
			} else if console[pattern].Handler == nil {
				v.walkRoute(pattern)
			}
		}
		wantEqual(s, "the tables", s.stored(), before)
	})
}

// Or the attempts above might be refused for being malformed.
func TestTheAttemptsOfOutsidersWouldWorkForAnAdmin(t *testing.T) {
	need.Time(t)
	withRoot := func(s site) victim {
		v := newVictim(s)
		s.ok(v.Bind(s.Context(), grant("user:root", rbac.Admin, "")))
		return v
	}
	unchanged, reads := withRoot(onSQLite(t)), regexp.MustCompile(`^(Get|List|Preview|Read|Wait|Watch|Who)`)
	for _, name := range []protoreflect.FullName{"AccessService", "BackfillService", "CalendarService", "ExecutorService", "ImportService", "JobService", "OverviewService", "RunService"} {
		service := serviceAt("belfry.v1." + string(name))
		for i := range service.Methods().Len() {
			method := service.Methods().Get(i)
			t.Run(string(method.Name()), func(t *testing.T) {
				v := unchanged
				if v.T = t; !reads.MatchString(string(method.Name())) {
					v = withRoot(onSQLite(t))
				}
				status, reply := v.callMethod(v.server.URL, method, v.methods()[string(method.Name())].body, []string{"X-User", "root"})
				// A stream, and one of many triggers, fail within a reply of status 200.
				if status != http.StatusOK || strings.Contains(reply, `"error"`) {
					t.Fatal(status, reply)
				}
			})
		}
	}
}

// without returns the headers of a user who has every permission but these, for everything.
func (v victim) without(lacked ...job.Permission) []string {
	name, held := "all-but", job.Permissions()
	for _, p := range lacked {
		name, held = name+"-"+string(p), slices.DeleteFunc(held, func(other job.Permission) bool { return other == p })
	}
	v.ok(v.SaveRole(v.Context(), job.Role{Name: name, Permissions: held}))
	v.ok(v.Bind(v.Context(), grant(job.KindUser.Subject(name), name, "")))
	return []string{"X-User", name}
}

// try makes the request that would work for an admin.
func (v victim) try(route job.Route, headers []string) (status int, reply string) {
	dir, name := path.Split(route.Path)
	if service := serviceAt(dir); service != nil {
		return v.callMethod(v.server.URL, service.Methods().ByName(protoreflect.Name(name)), v.methods()[name].body, headers)
	}
	return v.send(route.Method, v.server.URL+route.Path, "", headers...)
}

func TestARouteNamesThePermissionThatItAsksFor(t *testing.T) {
	v := newVictim(onSQLite(t))
	for _, route := range v.Routes() {
		name := path.Base(route.Path)
		if !strings.HasPrefix(route.Path, "/belfry.v1.") && !route.Internal { // The console's routes have tests of their own.
			continue
		}
		if route.Permission == "" {
			// Executors' calls, which are internal, go by their tokens.
			if strings.HasPrefix(route.Path, "/belfry.v1.") && !route.Internal && name != "WhoAmI" && name != "ListRights" {
				t.Errorf("%s names no permission", route.Path)
			}
			continue
		}
		lacked := []job.Permission{route.Permission}
		if name == "GetBackfill" { // Whoever may start one may also follow it.
			lacked = append(lacked, job.MayRerun)
		}
		status, reply := v.try(route, v.without(lacked...))
		refused := status == http.StatusForbidden || strings.Contains(reply, `"permission_denied"`)
		// A list is not refused, but holds only what the caller may see.
		if empty := v.methods()[name].showsOwn && reply == "{}"; !refused && !empty {
			t.Errorf("without %q, %s answers %d %.300s", lacked, route.Path, status, reply)
		}
	}
}

func TestOnlyTokensCountOnTheMachinesMount(t *testing.T) {
	s := onSQLite(t)
	n := s.node(withRoles(grant("user:root", rbac.Admin, "")), func(c *module.Config) { c.Prefix, c.MachinePrefix = "/ops/jobs", "/machines" }).start()
	machines := httptest.NewServer(n.Machines())
	defer machines.Close()
	const whoAmI = "/belfry.v1.AccessService/WhoAmI"
	for _, c := range []struct {
		url, want string
		headers   []string
	}{
		{n.server.URL + "/ops/jobs", `"root"`, []string{"X-User", "root"}},
		{machines.URL + "/machines", "unauthenticated", []string{"X-User", "root"}},
		{machines.URL + "/machines", "unauthenticated", []string{"X-User", "root", "Authorization", "Bearer guess"}},
		{machines.URL + "/machines", `"ci"`, []string{"X-User", "root", "Authorization", "Bearer " + n.newToken(n, "ci", rbac.Viewer, "")}},
	} {
		_, reply := s.send(http.MethodPost, c.url+whoAmI, "{}", c.headers...)
		s.wantText(fmt.Sprint("the reply to ", c.headers), reply, c.want)
	}
	status, _ := s.send(http.MethodGet, machines.URL+"/machines/", "", "X-User", "root")
	wantEqual(s, "the status of a page", status, http.StatusNotFound)
}

func TestAWriteFromAnotherOriginIsRefused(t *testing.T) {
	s := onSQLite(t)
	n := s.node(withRoles(grant("user:root", rbac.Admin, "")), func(c *module.Config) { c.PublicURL = "https://shop.example" }).start()
	for i, c := range []struct {
		header, value string
		status        int
	}{
		{"Sec-Fetch-Site", "cross-site", 403}, {"Sec-Fetch-Site", "same-site", 403}, {"Origin", "https://elsewhere.example", 403},
		{"Sec-Fetch-Site", "same-origin", 200}, {"Origin", "https://shop.example", 200},
	} {
		body := fmt.Sprintf(`{"executor":{"name":"e%d"}}`, i)
		status, _ := s.send(http.MethodPost, n.server.URL+"/belfry.v1.ExecutorService/CreateExecutor", body, "X-User", "root", c.header, c.value)
		wantEqual(s, "the status for "+c.value, status, c.status)
	}
	wantEqual(s, "executors", s.rowCounter()("belfry_executors"), 2)
}
