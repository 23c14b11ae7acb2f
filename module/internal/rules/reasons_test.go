package rules

import (
	"reflect"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestEveryReasonKeepsItsArgumentsAndIsFoundInAnOldRow(t *testing.T) {
	for code, format := range wordings {
		args := []any{"7", "a name with spaces"}[2-strings.Count(format, "%s"):]
		reason, want := code.With(args...), job.Phrasef(format, args...)
		if got := reason.Phrase(); !reflect.DeepEqual(got, want) {
			t.Errorf("%q has the phrase %#v", string(reason), got)
		}
		if got := reasonIn(job.Cancelled, want.Text); got != reason {
			t.Errorf("%q is taken for %q", want.Text, string(got))
		}
	}
}

func TestAReasonOfALaterVersionHasNoPhrase(t *testing.T) {
	if phrase := Reason("over_quota mail").Phrase(); phrase != nil {
		t.Errorf("it has %v", phrase)
	}
}

func TestALongReasonFitsItsColumn(t *testing.T) {
	reason := CancelledReason.With(strings.Repeat("界", maxReasonBytes))
	if len(reason) > maxReasonBytes || !strings.HasPrefix(reason.String(), "cancelled by 界") {
		t.Errorf("got %d bytes: %s", len(reason), reason)
	}
}

func TestOnlyTheSchedulersWordsInAnOldRowAreAReason(t *testing.T) {
	const cancelled = "cancelled by bo"
	for name, c := range map[string]struct {
		run  Run
		ours bool
	}{
		"cancelled while waiting":         {Run{State: job.Cancelled, Output: cancelled}, true},
		"cancelled after a shard failed":  {Run{State: job.Cancelled, Outcome: job.Failed, Shards: 2, Output: cancelled}, true},
		"lost, and to be retried":         {Run{State: job.Waiting, Outcome: job.Lost, Output: "instance a stopped answering"}, true},
		"a step skipped after a failure":  {Run{ParentID: 1, State: job.Skipped, Outcome: job.Failed, Output: "a step before it did not succeed"}, true},
		"a handler's result":              {Run{State: job.Succeeded, Outcome: job.Succeeded, Output: cancelled}, false},
		"a handler's error":               {Run{State: job.Failed, Outcome: job.Failed, Output: cancelled}, false},
		"an error before a retry":         {Run{State: job.Waiting, Output: cancelled}, false},
		"an error before a cancel":        {Run{State: job.Cancelled, Outcome: job.Failed, Output: cancelled}, false},
		"an instance's word on a timeout": {Run{State: job.TimedOut, Outcome: job.TimedOut, Output: cancelled}, false},
		"more than a reason":              {Run{State: job.Cancelled, Output: "the job was deleted twice"}, false},
	} {
		text := c.run.Output
		c.run.Convert()
		if (c.run.Reason != "") != c.ours || c.run.Result() != text {
			t.Errorf("%s: got %q with the reason %q", name, c.run.Result(), string(c.run.Reason))
		}
	}
}
