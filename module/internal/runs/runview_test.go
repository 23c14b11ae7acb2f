package runs

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"testing"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

func TestEveryStoredReasonIsRecognized(t *testing.T) {
	source, err := os.ReadFile("../rules/reasons.go")
	formats := regexp.MustCompile(`Reason += "(.*)"`).FindAllStringSubmatch(string(source), -1)
	if len(formats) == 0 {
		t.Fatal("found no reasons:", err)
	}
	for _, found := range formats {
		var args []any
		for i, verb := range regexp.MustCompile(`%.`).FindAllString(found[1], -1) {
			args = append(args, map[string]any{"%s": fmt.Sprint("a name ", i), "%d": i}[verb])
		}
		want := job.Phrasef(found[1], args...)
		if !reflect.DeepEqual(rules.ReasonIn(job.Cancelled, want.Text), want) && !reflect.DeepEqual(rules.ReasonIn(job.TimedOut, want.Text), want) {
			t.Errorf("%q is not recognized", want.Text)
		}
	}
}

func TestAStepSkippedAfterAFailureHasAPhrase(t *testing.T) {
	step := rules.Run{ParentID: 1, State: job.Skipped, Outcome: job.Failed, Result: "a step before it did not succeed"}
	if rules.ReasonIn(step.ResultState(), step.Result) == nil {
		t.Error("it has none")
	}
}

func TestOnlyTheSchedulersResultsHaveAPhrase(t *testing.T) {
	const cancelled = "cancelled by bo"
	for name, c := range map[string]struct {
		run  rules.Run
		ours bool
	}{
		"cancelled while waiting":         {rules.Run{State: job.Cancelled, Result: cancelled}, true},
		"cancelled after a shard failed":  {rules.Run{State: job.Cancelled, Outcome: job.Failed, Shards: 2, Result: cancelled}, true},
		"lost, and to be retried":         {rules.Run{State: job.Waiting, Outcome: job.Lost, Result: "instance a stopped answering"}, true},
		"a handler's result":              {rules.Run{State: job.Succeeded, Outcome: job.Succeeded, Result: cancelled}, false},
		"a handler's error":               {rules.Run{State: job.Failed, Outcome: job.Failed, Result: cancelled}, false},
		"an error before a retry":         {rules.Run{State: job.Waiting, Result: cancelled}, false},
		"an error before a cancel":        {rules.Run{State: job.Cancelled, Outcome: job.Failed, Result: cancelled}, false},
		"an instance's word on a timeout": {rules.Run{State: job.TimedOut, Outcome: job.TimedOut, Result: cancelled}, false},
		"more than a reason":              {rules.Run{State: job.Cancelled, Result: "the job was deleted twice"}, false},
	} {
		phrase := describeRun(&c.run, job.Ref{}, &rules.JobState{}).ResultPhrase
		if (phrase != nil) != c.ours {
			t.Errorf("%s: got the phrase %v", name, phrase)
		}
	}
}
