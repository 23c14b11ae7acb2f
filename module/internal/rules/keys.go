package rules

import (
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/job"
)

// keyLife is how long an idempotency key is remembered.
const keyLife = 24 * time.Hour

// TriggerKey is a row of the trigger_keys table: an idempotency key in use. Only a batch that has locked its job writes it.
type TriggerKey struct {
	// Digest covers the job, the caller and the key.
	Digest string
	// RequestDigest covers the parameters and the time asked for.
	RequestDigest string
	RunID         int64
	ExpiresAt     int64
}

// Key returns the trigger's idempotency key as it is stored, which has no digest if there is none.
func (t *Trigger) Key() TriggerKey {
	if t.IdempotencyKey == "" {
		return TriggerKey{}
	}
	request := fmt.Sprint(int64(t.Delay), t.At.UnixMilli())
	if t.Params != nil {
		request += ":" + *t.Params
	}
	return TriggerKey{Digest: canonical.Digest(fmt.Sprintf("%d %q %s", t.JobID, t.Actor, t.IdempotencyKey)), RequestDigest: canonical.Digest(request)}
}

// loadKey loads a key with the run that it has made.
func (b *batch) loadKey(digest string) {
	key := b.liveKey(digest)
	if key != nil {
		b.loadByID(key.RunID)
	}
}

// liveKey returns the key with that digest, or nil if it is not in use.
func (b *batch) liveKey(digest string) *TriggerKey {
	if digest == "" || b.keys[digest] != nil {
		return b.keys[digest]
	}
	stored, _ := b.ask(KeyByDigest{digest})
	if stored.Key == nil || stored.Key.ExpiresAt <= b.Now {
		return nil
	}
	return stored.Key
}

func (b *batch) addKey(key TriggerKey, runID int64) {
	if key.Digest == "" {
		return
	}
	if b.Answers[KeyByDigest{key.Digest}].Key != nil {
		b.out.ExpiredKeys = append(b.out.ExpiredKeys, key.Digest)
	}
	key.RunID = runID
	key.ExpiresAt = b.Now + keyLife.Milliseconds()
	b.keys[key.Digest] = &key
	b.out.Keys = append(b.out.Keys, &key)
}

// Check returns why a request cannot be answered with the run that the key has made. That is nil once it has been purged.
func (k *TriggerKey) Check(requestDigest string, made *Run) error {
	if k.RequestDigest != requestDigest {
		return ErrOtherRequest(k.RunID)
	}
	return checkKeysRun(k.RunID, made)
}

// ErrOtherRequest is the error for a key that has made a run for another request.
func ErrOtherRequest(runID int64) error {
	return job.Invalid("idempotency_key", "the key made run %d, which has other parameters or another time; use a new key for a new run", runID)
}

// checkKeysRun keeps a caller from believing in work that has been dropped. A run that has failed was at least carried out.
func checkKeysRun(id int64, made *Run) error {
	switch {
	case made == nil:
		return job.Errorf(job.ErrRefused, "the idempotency key made run %d, which has ended and been purged since", id)
	case made.State == job.Cancelled || made.State == job.Skipped || made.State == job.Missed:
		return job.Errorf(job.ErrRefused, "the idempotency key made run %d, which was %s (%.300s); use a new key for a new run", id, made.State, made.Error)
	}
	return nil
}

// row returns a run that the batch has loaded, or nil.
func (b *batch) row(id int64) *Run {
	if b.runs[id] == nil {
		return nil
	}
	return &b.runs[id].Run
}

// skipRepeated skips a posted trigger whose key has made a run.
func (b *batch) skipRepeated(r *run, key *TriggerKey, m *Message) {
	if err := key.Check(m.RequestDigest, b.row(key.RunID)); err != nil {
		b.finishWithError(r, job.Skipped, err)
		return
	}
	b.finishAs(r, job.Skipped, keyUsedReason.With(key.RunID))
}

// confirmRepeat alerts if the run that a transaction was given has been dropped since it looked.
func (b *batch) confirmRepeat(jobID, runID int64) {
	if err := checkKeysRun(runID, b.row(runID)); err != nil {
		b.alertOfDropped(jobID, runID, err.Error())
	}
}
