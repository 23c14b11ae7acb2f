package module_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

const defaultBudget = 128 << 20

// unread is a client that takes no reply until the test ends. It tells the reply's size, or zero for an error.
type unread struct {
	*httptest.ResponseRecorder
	size  chan<- int
	ended <-chan struct{}
}

func (w unread) Write(p []byte) (int, error) {
	if w.Code == http.StatusOK {
		w.size <- len(p)
		<-w.ended
	} else {
		w.size <- 0
	}
	return len(p), nil
}

// leaveUnread makes a call, and returns the size of its reply, which stays in flight. It is zero if the call fails, as it does after waiting for that long.
func (n node) leaveUnread(method, body string, wait time.Duration) int {
	ctx, cancel := context.WithTimeout(n.Context(), wait)
	defer cancel()
	req := httptest.NewRequestWithContext(ctx, http.MethodPost, "/belfry.v1."+method, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+adminToken)
	size := make(chan int, 1)
	go n.ServeHTTP(unread{httptest.NewRecorder(), size, n.Context().Done()}, req)
	return <-size
}

// fillBudget repeats a call until its reply is held back or shortened.
func (n node) fillBudget(method, body string) {
	n.Helper()
	whole := n.leaveUnread(method, body, patience)
	wantEqual(n.site, "the first call is answered", whole > 0, true)
	n.Logf("%s: a request of %d bytes has a reply of %d", method, len(body), whole)
	for size, total := whole, whole; size > whole/2; total += size {
		if total > defaultBudget {
			n.Fatalf("%d bytes of replies are in flight", total)
		}
		size = n.leaveUnread(method, body, 2*time.Second)
	}
}

// applyScripts gives billing a mebibyte of definition for each.
func (n node) applyScripts(count int) {
	x := billingWith()
	for i := range count {
		x.Jobs = append(x.Jobs, job.Definition{Name: fmt.Sprint("tidy-", i), Script: &job.Script{Language: job.Shell, Source: strings.Repeat("x", job.MaxScriptBytes)}})
	}
	n.apply(x)
}

// importOfBlanks has rows that are short to send, and each get a line and a note in the report.
func importOfBlanks(count int) string {
	rows := make([]string, count)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id":%d,"groupId":1}`, i+1)
	}
	return fmt.Sprintf(`{"zone":"UTC","token":%q,"groups":[{"id":1,"appName":%q}],"jobs":[%s]}`, billingToken, strings.Repeat("a", 120), strings.Join(rows, ","))
}

func TestUnreadPlansKeepToTheBudget(t *testing.T) {
	need.Time(t)
	n := onSQLite(t).node(mayHaveScripts).start()
	n.applyScripts(10)
	n.fillBudget("JobService/Apply", `{"executors":[{"name":"billing"}],"prune":true,"dryRun":true}`)
}

func TestAPlanIsCutPastItsLimitAndNamesEveryChange(t *testing.T) {
	need.Time(t)
	s := onSQLite(t)
	const count = 36
	n := s.node(mayHaveScripts).start()
	n.applyScripts(count)
	changes, err := n.bearer(adminToken).Apply(s.Context(), job.Manifest{Executors: []job.Executor{billingWith()}}, job.DryRun, job.Prune)
	s.ok(err)
	wantEqual(s, "changes", len(changes), count)
	size := 0
	for _, c := range changes {
		size += len(c.Before)
	}
	if size > 16<<20 || size < 8<<20 {
		s.Fatalf("the plan takes %d bytes", size)
	}
	diff, err := jobfile.Diff(changes[count-1])
	s.ok(err)
	s.wantText("the last difference", strings.Join(diff, "\n"), "cut", "16 MiB")
}

func TestUnreadReportsOfImportsKeepToTheBudget(t *testing.T) {
	need.Time(t)
	s := onSQLite(t)
	n := s.node().start()
	n.fillBudget("ImportService/ImportXXLJob", importOfBlanks(15_000))
}

func TestAnImportWhoseReportCannotBeSentChangesNothing(t *testing.T) {
	need.Time(t)
	s := onSQLite(t)
	n := s.node().start()
	before := s.stored()
	_, reply := s.send(http.MethodPost, n.server.URL+"/belfry.v1.ImportService/ImportXXLJob", importOfBlanks(150_000), "Authorization", "Bearer "+adminToken)
	if len(reply) > job.MaxRequestBytes {
		s.Fatalf("the report takes %d bytes", len(reply))
	}
	s.wantText("the reply", reply, "32 MiB", "nothing was changed")
	wantEqual(s, "the database", s.stored(), before)
}

func TestUnreadAnswersToTriggersKeepToTheBudget(t *testing.T) {
	const trigger = `{"executor":"billing","job":"close","delay":"3600s"}`
	for method, body := range map[string]string{"Trigger": trigger, "TriggerMany": `{"triggers":[` + strings.Repeat(trigger+",", 9) + trigger + `]}`} {
		t.Run(method, func(t *testing.T) {
			n := onSQLite(t).node().start()
			n.apply(billingWith(plainJob("close", job.OverlapAllow, job.Params(strings.Repeat("\x01", job.MaxParamsBytes)))))
			n.fillBudget("RunService/"+method, body)
		})
	}
}

func TestUnreadListsOfRightsKeepToTheBudget(t *testing.T) {
	n := onSQLite(t).node().start()
	n.fillBudget("AccessService/ListRights", `{"scopes":[`+strings.Repeat("{},", 999)+`{}]}`)
}
