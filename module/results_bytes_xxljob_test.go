package module_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/fakexxl"
	"github.com/belfryhq/belfry/module/job"
)

func TestAnXXLJobMessageThatIsNotTextFailsTheStepThatUsesIt(t *testing.T) {
	s := onSQLite(t)
	n := s.workNode(lister)
	messages := map[string]string{
		"nul": `"a\u0000b"`, "gbk": "\"\xb6\xa9\xb5\xa5 42\"", "object": "{\"name\":\"\xb6\xa9\"}", "half": `"a\uD83Db"`,
		"untouched": `"订单 \ufffd \ud83d\ude00 \\ud83d \\u0000"`,
	}
	x, err := fakexxl.Start(fakexxl.Config{
		Centres: []string{n.server.URL}, AppName: "java", Token: workToken, Faults: fakexxl.Faults{NeverRegister: true},
		// The first result counts, and no encoder would write these.
		OnRun: func(ctx context.Context, trigger fakexxl.Trigger) (int, string) {
			body := fmt.Sprintf(`[{"logId":%d,"handleCode":200,"handleMsg":%s}]`, trigger.LogID, messages[trigger.Params])
			r, _ := http.NewRequestWithContext(ctx, http.MethodPost, n.server.URL+"/api/callback", strings.NewReader(body))
			r.Header.Set("XXL-JOB-ACCESS-TOKEN", workToken)
			reply, err := n.server.Client().Do(r)
			if err == nil {
				err = reply.Body.Close()
			}
			return 500, fmt.Sprint("the callback was not taken: ", err)
		},
	})
	s.ok(err)
	s.Cleanup(x.Crash)
	jobs := workJobs("nul gbk object half untouched")
	for i := range jobs {
		jobs[i].Params = jobs[i].Name
	}
	n.apply(job.Executor{Name: "java", Token: workToken, Addresses: []string{x.Address()}, Jobs: jobs})
	for _, name := range []string{"java/nul", "java/gbk", "java/object", "java/half"} {
		s.wantText("why "+name+" is not whole", n.reaches(n.trigger(name), job.Succeeded).CutReason, "UTF-8")
		n.cannotUse(name, "UTF-8")
	}

	n.save("echo", workflow("flow", []job.Step{step("source=java/untouched"), stepWith("echo source", "${belfry.steps.source.result}")}))
	wantSame(s, "a message that is text", n.reaches(n.trigger("flow"), job.Succeeded).Result, "订单 \uFFFD 😀 \\ud83d \\u0000")
}
