package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"iter"
	"time"
)

// RunUpdate is news of a run. It has either Run or Parts.
type RunUpdate struct {
	// Run is the run as it stands.
	Run *RunInfo
	// Parts is what has been logged since the previous update.
	Parts []LogPart
	// Token lets [WatchFrom] go on after this update.
	Token string
}

// Watch yields a run's changes and its log. It looks at least twice a second,
// so a brief state may be passed over. The last update, after the whole log,
// holds the run as it ended. An error also ends the sequence.
func Watch(ctx context.Context, api API, runID int64) iter.Seq2[RunUpdate, error] {
	return WatchFrom(ctx, api, runID, "")
}

// WatchFrom is [Watch] without the log up to an update's token.
func WatchFrom(ctx context.Context, api API, runID int64, token string) iter.Seq2[RunUpdate, error] {
	return func(yield func(RunUpdate, error) bool) {
		var told [sha256.Size]byte
		for token, began := token, time.Now(); ; {
			run, err := api.GetRun(ctx, runID)
			var page LogPage
			if err == nil {
				page, err = api.ReadLog(ctx, LogQuery{RunID: runID, Token: token})
			}
			if err != nil {
				yield(RunUpdate{Token: token}, err)
				return
			}
			digest := digestOf(run)
			if !run.State.Final() && digest != told && !yield(RunUpdate{Run: &run, Token: token}, nil) {
				return
			}
			told, token = digest, page.Token
			if len(page.Parts) > 0 && !yield(RunUpdate{Parts: page.Parts, Token: token}, nil) {
				return
			}
			if run.State.Final() && page.Complete {
				yield(RunUpdate{Run: &run, Token: token}, nil)
				return
			}
			if len(page.Parts) > 0 {
				continue
			}
			select {
			case <-ctx.Done():
				yield(RunUpdate{Token: token}, ctx.Err())
				return
			case <-time.After(min(10*time.Millisecond+time.Since(began)/4, 500*time.Millisecond)):
			}
		}
	}
}

// digestOf lets a watcher see that a run has changed without keeping it, as it may be large.
func digestOf(run RunInfo) [sha256.Size]byte {
	text, _ := json.Marshal(run) // it always has a JSON form
	return sha256.Sum256(text)
}
