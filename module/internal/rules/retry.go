package rules

import (
	"cmp"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// maxFailovers keeps a job that crashes its instance from going round the whole fleet for ever.
const maxFailovers = 5

// decideRetry gives a row whose attempt has ended its state: Waiting if it gets another.
// A node that cannot read the job leaves it Running, unless no retry is possible.
func (r *run) decideRetry(result work.Result) {
	r.State = result.State
	if result.State == job.Interrupted {
		r.State = job.Failed
	}
	if result.State == job.Succeeded || result.State == job.Cancelled || result.NoRetry {
		return
	}
	if r.job.plan.Fault != nil {
		r.State = job.Running
		r.RetryAt = r.EndedAt + result.RetryAfter.Milliseconds()
		return
	}
	wait, again := r.takeRetry(result)
	if again {
		r.State = job.Waiting
		r.RetryAt = r.EndedAt + wait.Milliseconds()
	}
}

// takeRetry uses up one of the row's tries, if the result calls for another attempt.
func (r *run) takeRetry(result work.Result) (wait time.Duration, again bool) {
	policy, failover := r.job.plan.Retry, r.job.plan.Failover
	switch {
	case result.State == job.Interrupted && (failover || policy.Times > 0):
		return result.RetryAfter, true // a stop is not the job's fault, and so costs it nothing
	case result.ByStop && failover:
		return 0, true
	case result.State == job.Lost && failover && r.Failovers < maxFailovers:
		r.Failovers++
		return 0, true
	case result.RetryAfter > 0 && r.Retries < int64(cmp.Or(policy.Times, job.MaxRetries)):
		r.Retries++
		return result.RetryAfter, true
	case r.Retries >= int64(policy.Times):
		return 0, false
	}
	wait = time.Duration(policy.Backoff)
	longest := cmp.Or(time.Duration(policy.MaxBackoff), max(time.Hour, wait))
	for range r.Retries {
		wait = min(2*wait, longest)
	}
	r.Retries++
	return min(wait, longest), true
}

// retry gives a row its next attempt, which starts at RetryAt.
func (b *batch) retry(r *run) {
	at := r.RetryAt
	b.archiveAttempt(r)
	if at <= b.Now {
		b.awaitInstance(r)
		return
	}
	r.unassign()
	b.move(r, BackingOff, at)
}

// archiveAttempt gives a row a new attempt. Error stays, so that a waiting run shows why it is being tried again.
func (b *batch) archiveAttempt(r *run) {
	past := r.CurrentAttempt()
	past.NextID = b.newID()
	b.out.PastAttempts = append(b.out.PastAttempts, &past)
	r.AttemptID = past.NextID
	r.Number++
	r.Outcome = ""
	r.LateResult = ""
	r.Progress = ""
	r.Via = 0
	r.Address = ""
	r.AttemptAt = 0
	r.EndedAt = 0
}
