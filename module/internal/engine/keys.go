package engine

import (
	"fmt"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// keyLife is how long an idempotency key is remembered.
const keyLife = 24 * time.Hour

// key returns the trigger's idempotency key as it is stored, which has no digest if there is none.
func (t *Trigger) key() (key store.TriggerKey) {
	if t.IdempotencyKey == "" {
		return key
	}
	request := fmt.Sprint(int64(t.Delay), t.At.UnixMilli())
	if t.Params != nil {
		request += ":" + *t.Params
	}
	return store.TriggerKey{Digest: store.Digest(fmt.Sprintf("%d %q %s", t.jobID, t.Actor, t.IdempotencyKey)), RequestDigest: store.Digest(request)}
}

// keyring is the idempotency keys that a batch needs. Their jobs' gates are held, so they cannot race.
type keyring struct {
	live    map[string]*store.TriggerKey
	fresh   []*store.TriggerKey
	expired []string
}

func (b *Batch) readKeys(digests []string) (*keyring, error) {
	stored, err := b.TriggerKeys(digests)
	k := &keyring{live: map[string]*store.TriggerKey{}}
	for _, key := range stored {
		if key.ExpiresAt <= b.now {
			k.expired = append(k.expired, key.Digest)
		} else {
			k.live[key.Digest] = &key
		}
	}
	return k, err
}

func (k *keyring) add(key store.TriggerKey, runID, now int64) {
	if key.Digest != "" {
		key.RunID, key.ExpiresAt = runID, now+keyLife.Milliseconds()
		k.live[key.Digest], k.fresh = &key, append(k.fresh, &key)
	}
}

// checkKey returns why a trigger cannot be answered with the run that its key has made. That is nil once it has been purged.
func checkKey(stored *store.TriggerKey, requestDigest string, made *store.Run) error {
	if stored.RequestDigest != requestDigest {
		return errOtherRequest(stored.RunID)
	}
	return checkKeysRun(stored.RunID, made)
}

func errOtherRequest(runID int64) error {
	return job.Invalid("idempotency_key", "the key made run %d, which has other parameters or another time; use a new key for a new run", runID)
}

// checkKeysRun keeps a caller from believing in work that has been dropped. A run that has failed was at least carried out.
func checkKeysRun(id int64, made *store.Run) error {
	switch {
	case made == nil:
		return job.Errorf(job.ErrRefused, "the idempotency key made run %d, which has ended and been purged since", id)
	case made.State == job.Cancelled || made.State == job.Skipped || made.State == job.Missed:
		return job.Errorf(job.ErrRefused, "the idempotency key made run %d, which was %s (%.300s); use a new key for a new run", id, made.State, made.Result)
	}
	return nil
}

// row returns a run that the batch has loaded, or nil.
func (b *Batch) row(id int64) *store.Run {
	if r := b.runs[id]; r != nil {
		return &r.Run
	}
	return nil
}

// visibleRun judges a key by what the host's transaction can see, without a lock. It returns the
// run that the key has made or will make, or zero. postedAt is set if that run is still in the inbox.
func visibleRun(c *store.Conn, wanted store.TriggerKey, now int64) (runID, postedAt int64, _ error) {
	if wanted.Digest == "" {
		return 0, 0, nil
	}
	// A message turns into a key, so in this order neither is overlooked.
	posted, err := c.PostedWithKey(wanted.Digest)
	if err != nil {
		return 0, 0, err
	}
	keys, err := c.TriggerKeys([]string{wanted.Digest})
	if err != nil {
		return 0, 0, err
	}
	if len(keys) == 0 || keys[0].ExpiresAt <= now {
		if posted.RunID != 0 && posted.RequestDigest != wanted.RequestDigest {
			return 0, 0, errOtherRequest(posted.RunID)
		}
		return posted.RunID, posted.PostedAt, nil
	}
	rows, err := c.Runs([]int64{keys[0].RunID})
	if err != nil {
		return 0, 0, err
	}
	var made *store.Run
	if len(rows) > 0 {
		made = rows[0]
	}
	return keys[0].RunID, 0, checkKey(&keys[0], wanted.RequestDigest, made)
}

// whyRepeated is the reason to skip a posted trigger whose key has made a run.
func (b *Batch) whyRepeated(key *store.TriggerKey, m *store.Message) string {
	if err := checkKey(key, m.RequestDigest, b.row(key.RunID)); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("its idempotency key had made run %d already", key.RunID)
}

// confirmRepeat alerts if the run that a transaction was given has been dropped since it looked.
func (b *Batch) confirmRepeat(jobID, runID int64) {
	if err := checkKeysRun(runID, b.row(runID)); err != nil {
		b.alertOfDropped(jobID, runID, err.Error())
	}
}
