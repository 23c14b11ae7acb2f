package convert

import (
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect/v2"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

// TraceToProto mends text that a message cannot hold, since a malformed trace must not fail its trigger.
func TraceToProto(v job.Trace) *belfryv1.Trace {
	if v == (job.Trace{}) {
		return nil
	}
	return &belfryv1.Trace{Parent: strings.ToValidUTF8(v.Parent, "\uFFFD"), State: strings.ToValidUTF8(v.State, "\uFFFD")}
}

func TraceFromProto(m *belfryv1.Trace) job.Trace {
	return job.Trace{Parent: m.GetParent(), State: m.GetState()}
}

// TriggeredToProto words an error as [ErrorToConnect] does.
func TriggeredToProto(v job.Triggered) *belfryv1.Triggered {
	if v.Err == nil {
		return &belfryv1.Triggered{Run: RunToProto(v.Run)}
	}
	told, _ := errors.AsType[*connect.Error](ErrorToConnect(v.Err))
	worded, ok := errors.AsType[*job.Error](v.Err)
	if !ok {
		worded = &job.Error{Message: told.Message()}
	}
	return &belfryv1.Triggered{Error: &belfryv1.TriggerError{
		Code:    told.Code().String(),
		Field:   strings.ToValidUTF8(worded.Field, "\uFFFD"),
		Message: strings.ToValidUTF8(worded.Message, "\uFFFD"),
		Phrase:  OptionalToProto(worded.Phrase, PhraseToProto),
	}}
}

func TriggeredFromProto(m *belfryv1.Triggered) job.Triggered {
	e := m.GetError()
	if e == nil {
		return job.Triggered{Run: RunFromProto(m.GetRun())}
	}
	for code, kind := range kinds() {
		if code.String() == e.GetCode() {
			phrase := OptionalFromProto(e.GetPhrase(), PhraseFromProto)
			return job.Triggered{Err: &job.Error{Kind: kind, Field: e.GetField(), Message: e.GetMessage(), Phrase: phrase}}
		}
	}
	return job.Triggered{Err: fmt.Errorf("the scheduler failed: %s", e.GetMessage())}
}
