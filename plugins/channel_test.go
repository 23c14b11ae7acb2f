package plugins

import (
	"errors"
	"slices"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

func TestAChannelSaysWhatItHasLeft(t *testing.T) {
	channel := start(t, NewChannel, newStage(t, "channel").Config)
	err := channel.Send(t.Context(), []job.Alert{{Title: "defer"}, {Recipient: "ann"}})
	wantError(t, err, job.ErrUnavailable, "greylisted")
	partly, ok := errors.AsType[*job.PartlySent](err)
	if !ok || !slices.Equal(partly.Left, []job.Unsent{{Index: 1, Recipient: "ann"}}) {
		t.Errorf("got %#v", err)
	}
}

func TestAnAlertThatCrashesAChannelMayBeAtFault(t *testing.T) {
	channel := start(t, NewChannel, newStage(t, "channel").Config)
	err := channel.Send(t.Context(), []job.Alert{{Title: "crash"}})
	if err == nil || errors.Is(err, job.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
