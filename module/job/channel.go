package job

import (
	"context"
	"fmt"
)

// Channel tells people of alerts.
type Channel interface {
	// Send gets up to 50 alerts and 30 seconds, and should make one message of them, since the calls are what is paced.
	// After an error they are sent again, for a day, so one may arrive twice:
	//   - after [PartlySent], only what it lists;
	//   - after [ErrUnavailable], which says that the alerts are not at fault, as they are;
	//   - after any other, in smaller batches, and at last without the users' text.
	Send(ctx context.Context, alerts []Alert) error
}

// PartlySent is the error of a [Channel] that has sent its alerts but for those listed.
type PartlySent struct {
	Left []Unsent
	// Cause is nil if they are left only because the message was full.
	Cause error
}

// Unsent is an alert that is still to be sent.
type Unsent struct {
	// Index is the alert's place among those given to Send.
	Index int
	// Recipient, if set, lacks the alert while others may have it. A later call has it as [Alert.Recipient].
	// It has at most 400 bytes.
	Recipient string
}

func (e *PartlySent) Error() string {
	if e.Cause == nil {
		return fmt.Sprintf("%d alerts did not fit into the message", len(e.Left))
	}
	return e.Cause.Error()
}

func (e *PartlySent) Unwrap() error { return e.Cause }
