package transport

import "testing"

// A batch whose commit went unanswered may give its place back after the next batch has assigned the same attempt.
func TestAQueueHoldsAnAttemptUntilItsLastReservationEnds(t *testing.T) {
	queue := NewXXLJob(t.Context(), nil, nil).Connect(&Endpoint{}, nil).(*xxlQueue)
	queue.Reserve(7)
	queue.Reserve(7)
	queue.Release(7)
	if !queue.holds(7) {
		t.Error("a probe or a kill could overtake the second batch's trigger")
	}
	queue.Release(7)
	if queue.holds(7) || queue.Status().Load != 0 {
		t.Error("the place was not given back")
	}
}
