package service

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/job"
)

// Time converts a stored time, in which zero means none.
func Time(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// Millis is the inverse of Time, rounded up. The epoch and earlier times become 1, since zero means none.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(1, t.Add(time.Millisecond-1).UnixMilli())
}

// JSON encodes one of our own types, which cannot fail.
func JSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// Decode reads stored JSON that is about to be changed. It refuses unknown fields, which saving would erase.
func Decode[T any](what, spec string) (value T, _ error) {
	if err := engine.DecodeWhole(cmp.Or(spec, "{}"), &value); err != nil {
		return value, job.Errorf(job.ErrUnavailable, "this node cannot read %s: %v", what, err)
	}
	return value, nil
}
