package work

import (
	"errors"
	"fmt"

	"github.com/belfryhq/belfry/module/job"
)

const unstoredField = "results[attempt_id=%d]"

// Unstored is the error of a report with a result that the database refuses, because of that result's job.
// It is a plain [job.Error], so that it crosses every link, and an instance that does not know it repeats the whole report.
func Unstored(attemptID int64) error {
	return &job.Error{
		Kind: job.ErrUnavailable, Field: fmt.Sprintf(unstoredField, attemptID),
		Message: "the database refuses this job's results; the overview says why",
	}
}

// UnstoredAttempt returns the attempt that an [Unstored] error names.
func UnstoredAttempt(err error) (id int64, found bool) {
	e, ok := errors.AsType[*job.Error](err)
	if !ok {
		return 0, false
	}
	_, err = fmt.Sscanf(e.Field, unstoredField, &id)
	return id, err == nil
}
