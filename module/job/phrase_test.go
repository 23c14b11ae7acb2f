package job_test

import (
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestCodesFollowFromFormats(t *testing.T) {
	inner := job.Phrase{Text: "no job a", Code: "no job {1}", Args: []job.Phrase{{Text: "a"}}}
	missing := job.Errorf(job.ErrNotFound, "no job %s", "a")
	plain := func(text string) *job.Phrase { return &job.Phrase{Text: text} }
	for name, c := range map[string][2]*job.Phrase{
		"no arguments": {job.Phrasef("100%% full"), {Text: "100% full", Code: "100% full"}},
		"verbs cut and quote": {
			job.Phrasef("%.3q is over %d", "secret", 2),
			{Text: `"sec" is over 2`, Code: "{1} is over {2}", Args: []job.Phrase{{Text: `"sec"`}, {Text: "2"}}},
		},
		"indexed verbs": {
			job.Phrasef("%[2]s, %[1]s", "{2}", "%s"),
			{Text: "%s, {2}", Code: "{1}, {2}", Args: []job.Phrase{{Text: "%s"}, {Text: "{2}"}}},
		},
		"a nested error":        {job.Phrasef("no: %v", missing), {Text: "no: no job a", Code: "no: {1}", Args: []job.Phrase{inner}}},
		"an error passed on":    {job.Phrasef("%v", missing), &inner},
		"a phrase passed on":    {job.Phrasef("%s", &inner), &inner},
		"a foreign error":       {job.Phrasef("%v", errors.New("no job a")), plain("no job a")},
		"an error that is cut":  {job.Phrasef("%.2v", missing), plain("no")},
		"an error with a field": {job.Phrasef("%v", job.Within("then", missing)), plain("then: no job a")},
		"a wrapped error":       {job.Phrasef("%v", fmt.Errorf("load: %w", missing)), plain("load: no job a")},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("%s: got %#v, want %#v", name, *c[0], *c[1])
		}
	}
}
