package jobfile_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

func sample(t *testing.T) (string, job.Manifest) {
	t.Setenv("BILLING_TOKEN", "s3cret")
	t.Setenv("PING_AUTH", "Bearer p")
	data, err := os.ReadFile("testdata/jobs.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data), job.Manifest{
		Calendars: []job.Calendar{{
			Name:         "holidays",
			ExcludeDates: []string{"2027-10-01..2027-10-07", "12-25", "2027-05-01"},
			ExcludeHours: []string{"22:00-06:00"},
		}},
		Executors: []job.Executor{{Name: "billing", Token: "s3cret", Jobs: []job.Definition{
			{
				Name: "close-day", Description: "结算昨天的账", Handler: "closeDay", Params: `{"day":"${belfry.date}"}`,
				Schedules: []job.Schedule{
					job.Cron("0 30 2 * * ?").In("Europe/Berlin"),
					{Every: job.Duration(6 * time.Hour), Start: "2027-03-01 09:30", End: "2027-12-31"},
				},
				Routing: job.RouteRoundRobin, Overlap: job.OverlapQueue, Timeout: job.Duration(10 * time.Minute),
				Retry:  job.Retry{Times: 3, Backoff: job.Duration(30 * time.Second)},
				Shards: job.Shards{Count: 8},
			},
			{Name: "ping", HTTP: &job.HTTPRequest{URL: "https://billing.example/ping", Headers: map[string]string{"Authorization": "Bearer p"}}},
			{Name: "sweep", Script: &job.Script{Language: job.Shell, Source: "cd /tmp\necho done\n"}},
		}}},
	}
}

func parse(t rapid.TB, text string) *jobfile.File {
	t.Helper()
	f, err := jobfile.Parse("jobs.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return f
}

func equal[T any](t rapid.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

// oneJob puts lines into a job, from line 5 on.
func oneJob(lines ...string) string {
	return "executors:\n- name: e\n  jobs:\n  - name: j\n    " + strings.Join(lines, "\n    ") + "\n"
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text, want := sample(t)
	for name, variant := range map[string]string{
		"clean":           text,
		"byte-order mark": "\ufeff" + text,
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"empty documents": "---\n# nothing yet\n---\n" + text + "---\n",
		"two documents":   strings.Replace(text, "executors:", "---\nexecutors:", 1),
		"split executor":  strings.Replace(text, "      - name: ping", "---\nexecutors:\n  - name: ' Billing'\n    token: s3cret\n    jobs:\n      - name: ping", 1),
		"merges": "x-a: &a {timeout: 10m, handler: other}\nx-b: &b {<<: *a, routing: round_robin}\nx-c: &c {timeout: 1s}\n" +
			strings.NewReplacer("timeout: 10m", "<<: [*b, *c]", "routing: round_robin", "labels:").Replace(text),
	} {
		t.Run(name, func(t *testing.T) { equal(t, parse(t, variant).Manifest, want) })
	}
}

func TestJSON(t *testing.T) {
	got := parse(t, "{\n\t\"executors\": [{\"name\":\"\\u8d26\\ud83d\\ude00\\\\/\", \"max_running\":2, \"addresses\": [\"http:\\/\\/a\"]}]\n}")
	equal(t, got.Manifest.Executors, []job.Executor{{Name: `账😀\/`, MaxRunning: 2, Addresses: []string{"http://a"}}})
}

func TestParams(t *testing.T) {
	for typed, want := range map[string]string{
		"1.10":                             "1.10",
		"007":                              "007",
		"True":                             "True",
		"2027-03-01":                       "2027-03-01",
		"12345678901234567890123":          "12345678901234567890123",
		"{z: 1.10, a: [True, ~, 007, <&]}": `{"z":1.10,"a":[true,null,"007","<&"]}`,
		`[{}, [], "1", 2027-03-01, 账]`:     `[{},[],"1","2027-03-01","账"]`,
	} {
		d := parse(t, oneJob("params: "+typed, "schedules: [{params: "+typed+"}]", "shards: {params: ["+typed+"]}", "steps: [{params: "+typed+"}]")).Manifest.Executors[0].Jobs[0]
		equal(t, []string{d.Params, *d.Schedules[0].Params, d.Shards.Params[0], *d.Steps[0].Params}, []string{want, want, want, want})
	}
}

func TestVariablesInStepParams(t *testing.T) {
	for typed, want := range map[string]string{
		`{q: '"', f: '${belfry.steps.x.result_json}', p: ['${belfry.params_json}', 'on ${belfry.date}']}`: `{"q":"\"","f":${belfry.steps.x.result_json},"p":[${belfry.params_json},"on ${belfry.date}"]}`,
		`'{"p": "${belfry.params}"}'`: `{"p": "${belfry.params}"}`,
	} {
		equal(t, *parse(t, oneJob("steps: [{params: "+typed+"}]")).Manifest.Executors[0].Jobs[0].Steps[0].Params, want)
	}
}

func TestErrorsNameLineFieldAndCause(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("SET", "x")
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	const at = "jobs.yaml:5: executors[0].jobs[0]"
	for _, c := range []struct{ text, want string }{
		{oneJob("timout: 1m"), at + `: unknown key "timout"; did you mean "timeout"?`},
		{oneJob("maxRunning: 1"), `did you mean "max_running"?`},
		{oneJob("workflow: [{job: ping}]"), at + `: unknown key "workflow"; the keys here are alerts, causes, description, failover,`},
		{oneJob("name: k"), at + `: the key "name" is already on line 4`},
		{oneJob("timeout: 30"), at + `.timeout: "30" is not a duration`},
		{oneJob("retry: {times: 1.5}"), at + `.retry.times: "1.5" is not a whole number`},
		{oneJob("retry: 3"), at + ".retry: expected keys with values, found a single value"},
		{oneJob("failover: maybe"), at + `.failover: "maybe" is neither`},
		{oneJob("schedules: {cron: x}"), at + ".schedules: expected a list"},
		{oneJob("schedules: [~]"), at + ".schedules[0]: has no value"},
		{oneJob("labels: {zone:eu}"), at + ".labels.zone:eu: has no value"},
		{oneJob("handler: [a]"), at + ".handler: expected a single value"},
		{oneJob("params: !important now"), at + `.params: the tag "!important"`},
		{oneJob("params: {a: 1, a: 2}"), at + `.params: the key "a" is already`},
		{oneJob("params: &p [*p]"), "jobs.yaml:5: the alias *p must stand after"},
		{oneJob("schedules:", "- cron: */5 * * * *"), "jobs.yaml:6: did not find expected alphabetic or numeric character; put quotes"},
		{oneJob("description: \xbd\xe1\xcb\xe3"), "save the file as UTF-8"},
		{oneJob("http: {header_env: {A: EMPTY}}"), at + `.http.header_env.A: the environment variable "EMPTY" is unset or empty`},
		{oneJob("http: {headers: {a: b}, header_env: {A: SET}}"), "also under headers"},
		{"executors:\n- token_env: BELFRY_TEST_UNSET", `jobs.yaml:2: executors[0].token_env: the environment variable "BELFRY_TEST_UNSET"`},
		{"executors:\n- {token: a, token_env: SET}", "not both"},
		{"executors: [{name: a, max_running: 1}]\n---\nexecutors: [{name: A, max_running: 2}]", "jobs.yaml:3: executors[0].max_running: differs from what jobs.yaml:1 says"},
		{oneJob("causes: []"), at + ".causes: the list is empty"},
		{oneJob("alerts: {on: []}"), at + `.alerts.on: the list is empty; write "on: [none]"`},
		{"executors: [{alerts: {on: []}}]", "executors[0].alerts.on: the list is empty"},
		{oneJob("steps: [{params: {p: '${belfry.params}'}}]"), at + ".steps[0].params: ${belfry.params} would break the JSON here; write ${belfry.params_json}"},
		{oneJob("steps: [{params: ['${belfry.steps.x.result}']}]"), "write ${belfry.steps.x.result_json} as a whole value"},
		{oneJob("steps: [{params: {p: 'a ${belfry.params_json}'}}]"), "with no text around it"},
		{"- name: a", "jobs.yaml:1: expected keys with values, found a list"},
		{"```yaml\n" + oneJob() + "\n```", "remove the ``` on line 1"},
		{"executors:\n- name:\u00a0a\n  token: b", "line 2 has a no-break space"},
		{"{\n  // the shop\n  \"executors\": []\n}", "line 2 begins with //"},
		{"# nothing\n", "jobs.yaml: the file is empty"},
		{bomb, "aliases expand the file past 32 MiB"},
		{"x-a: [" + strings.Repeat("1,", 2_000_000) + "]", "over 2000000 of the marks"},
		{"x-a:\n" + strings.Repeat("-\n", 2_000_000), "over 2000000 of the marks"},
		{"x-a: &a [" + strings.Repeat("b,", 1000) + "]\nexecutors: [" + strings.Repeat("{addresses: *a},", 250) + "]", "over 250000 items"},
		{strings.Repeat("#", job.MaxRequestBytes+1), "larger than 32 MiB"},
	} {
		_, err := jobfile.Parse("jobs.yaml", []byte(c.text))
		if !errors.Is(err, job.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got  %v\nwant %s", err, c.want)
		}
	}
}

func TestLocate(t *testing.T) {
	text, _ := sample(t)
	f := parse(t, text+"---\nexecutors:\n- name: billing\n  max_running: -1\n  jobs:\n  - name: late\n    timeout: -1s\n")
	for field, want := range map[string]string{
		"calendars[0].exclude_hours[0]":           "jobs.yaml:4: ",
		"executors[0].name":                       "jobs.yaml:6: ",
		"executors[0].token":                      "jobs.yaml:7: ",
		"executors[0].jobs[0].schedules[1].every": "jobs.yaml:15: ",
		"executors[0].jobs[1].handler":            "jobs.yaml:21: ",
		"executors[0].max_running":                "jobs.yaml:34: ",
		"executors[0].jobs[3].timeout":            "jobs.yaml:37: ",
		"executors[9]":                            "jobs.yaml: ",
	} {
		err := f.Locate(&job.Error{Kind: job.ErrTaken, Field: field, Message: "no"})
		equal(t, err.Error(), want+field+": no")
		equal(t, errors.Is(err, job.ErrTaken), true)
	}
	equal(t, f.Locate(nil), nil)
	equal(t, f.Locate(job.ErrDenied), job.ErrDenied)
}

func TestFormatRoundTrips(t *testing.T) {
	roundTrip := func(t rapid.TB, m job.Manifest) {
		data, err := jobfile.Format(m)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, parse(t, string(data)).Manifest, m)
	}
	_, m := sample(t)
	roundTrip(t, m)
	roundTrip(t, job.Manifest{})
	awkward := rapid.Map(
		rapid.SliceOf(rapid.SampledFrom([]string{"\n", " ", "\t", "\r", "a", "1", "#", ":", "-", "'", "~", "null", "<<", "---", "\u0085", "\u2028", "\u3000", "😀"})),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), awkward).Draw(t, "text")
		roundTrip(t, job.Manifest{Executors: []job.Executor{{Name: text, Jobs: []job.Definition{{
			Labels:    map[string]string{text: text},
			Schedules: []job.Schedule{{Params: &text}},
			Shards:    job.Shards{Params: []string{text}},
		}}}}})
	})
}

func BenchmarkParseTenThousandJobs(b *testing.B) {
	var text strings.Builder
	text.WriteString("executors:\n- name: e\n  jobs:\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "  - name: job-%d\n    handler: h%[1]d\n    schedules:\n    - {cron: '0 30 2 * * ?', zone: Europe/Berlin}\n    timeout: 10m\n    retry: {times: 3, backoff: 30s}\n", i)
	}
	for b.Loop() {
		parse(b, text.String())
	}
}
