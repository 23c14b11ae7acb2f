package client_test

import (
	"errors"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func TestCodesAndArgumentsCrossTheNetwork(t *testing.T) {
	sched, ctx := start(t), t.Context()
	api := dial(t, serve(t, sched))
	absent := job.Trigger{Job: job.Ref{Executor: "shop", Job: "absent"}}
	_, alone := api.Trigger(ctx, absent)
	among := must(api.TriggerMany(ctx, []job.Trigger{absent}))(t)[0].Err
	for _, err := range []error{alone, among} {
		fault, _ := errors.AsType[*job.Error](err)
		equal(t, *fault.Phrase, job.Phrase{Text: "there is no job shop/absent", Code: "there is no job {1}", Args: []job.Phrase{{Text: "shop/absent"}}})
	}

	run := must(api.Trigger(ctx, job.Trigger{Job: echo, Delay: time.Hour}))(t)
	equal(t, run.ReasonPhrase.Code, "its time has not come")
	must(api.CancelRun(ctx, run.ID))(t)
	run = must(api.WaitRun(ctx, run.ID))(t)
	equal(t, []string{run.ResultPhrase.Code, run.ResultPhrase.Text}, []string{"cancelled by {1}", run.Result})
}
