package convert

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"github.com/sirupsen/logrus"
	"google.golang.org/protobuf/proto"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

const internalError = "internal error; the scheduler's log has the cause"

func kinds() map[connect.Code]error {
	return map[connect.Code]error{
		connect.CodeInvalidArgument:    job.ErrInvalid,
		connect.CodeNotFound:           job.ErrNotFound,
		connect.CodeAlreadyExists:      job.ErrTaken,
		connect.CodeAborted:            job.ErrStale,
		connect.CodeFailedPrecondition: job.ErrRefused,
		connect.CodeUnauthenticated:    job.ErrUnauthenticated,
		connect.CodePermissionDenied:   job.ErrDenied,
		connect.CodeUnavailable:        job.ErrUnavailable,
	}
}

// WordErrors has a server answer with [ErrorToConnect]. It logs what the caller is not told, and contains panics.
func WordErrors(log logrus.FieldLogger) connect.ServerInterceptor {
	return func(next connect.ServerFunc) connect.ServerFunc {
		return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) (err error) {
			defer func() {
				if value := recover(); value != nil {
					err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
				}
				cause := err
				if err = ErrorToConnect(cause); err != nil && connect.CodeOf(err) == connect.CodeInternal && ctx.Err() == nil {
					log.WithError(cause).WithField("procedure", spec.Procedure).Error("an API call failed")
				}
			}()
			return next(ctx, spec, stream)
		}
	}
}

// ErrorToConnect words a handler's error for its caller. Only the text of a
// [job.Error] or of Connect's own errors is passed on. An error of no kind
// becomes [connect.CodeInternal], which the server should log.
func ErrorToConnect(err error) error {
	if err == nil {
		return nil
	}
	worded, isWorded := errors.AsType[*job.Error](err)
	for code, kind := range kinds() {
		switch {
		case isWorded && errors.Is(worded, kind):
			return withDetail(code, worded)
		case !isWorded && errors.Is(err, kind):
			return connect.NewError(code, kind.Error()).WithCause(err)
		}
	}
	tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	if isTooLarge && connect.CodeOf(err) == connect.CodeInvalidArgument { // the codec has decompressed it
		return connect.Errorf(connect.CodeResourceExhausted, "message is larger than configured max %d", tooLarge.Limit)
	}
	if own, ok := errors.AsType[*connect.Error](err); ok && !own.IsRemote() {
		return own
	}
	switch {
	case errors.Is(err, context.Canceled):
		return connect.NewError(connect.CodeCanceled, "the call was cancelled").WithCause(err)
	case errors.Is(err, context.DeadlineExceeded):
		return connect.NewError(connect.CodeDeadlineExceeded, "the call took too long").WithCause(err)
	}
	return connect.NewError(connect.CodeInternal, internalError).WithCause(err)
}

func withDetail(code connect.Code, e *job.Error) error {
	out := connect.NewError(code, e.Error()).WithCause(e)
	detail, err := connectproto.NewErrorDetail(&belfryv1.ErrorDetail{
		Field:   strings.ToValidUTF8(e.Field, "\uFFFD"),
		Message: strings.ToValidUTF8(e.Message, "\uFFFD"),
		Phrase:  OptionalToProto(e.Phrase, PhraseToProto),
	})
	if err != nil {
		return out
	}
	return out.WithDetail(detail)
}

// ErrorFromConnect turns the error of a call made with ctx into what the same
// call would return in process. Whatever is not a scheduler's answer becomes
// [job.ErrUnavailable].
func ErrorFromConnect(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	e, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return job.Errorf(job.ErrUnavailable, "no answer from the scheduler: %v", err)
	}
	code, kind := e.Code(), kinds()[e.Code()]
	switch {
	case e.IsRemote() && kind != nil:
		return fromDetail(kind, e)
	case e.IsRemote() && e.Message() == internalError:
		return fmt.Errorf("the scheduler failed: %s", e.Message())
	case code == connect.CodeResourceExhausted, code == connect.CodeInternal && errors.Is(err, proto.Error):
		// The request is too large, or holds text that is not UTF-8.
		return job.Errorf(job.ErrInvalid, "the request cannot be sent: %s", e.Message())
	case code == connect.CodeUnauthenticated, code == connect.CodePermissionDenied:
		return intercepted(kind, e)
	case code == connect.CodeUnimplemented:
		return job.Errorf(job.ErrUnavailable, "no scheduler answers there (%s); check the URL and its prefix", e.Message())
	case code == connect.CodeInternal && e.IsRemote(), isForeignReply(e.Message()):
		return intercepted(job.ErrUnavailable, e)
	}
	return job.Errorf(job.ErrUnavailable, "no answer from the scheduler: %s", e.Message())
}

// isForeignReply knows Connect's words for a reply that is not in its protocol. A 5xx is more likely a proxy's word for an outage.
func isForeignReply(message string) bool {
	return strings.HasPrefix(strings.TrimPrefix(message, "HTTP status "), "4") || strings.HasPrefix(message, "invalid content-type")
}

func intercepted(kind error, e *connect.Error) error {
	return job.Errorf(kind, "something in front of the scheduler answered (%s); if that is the host's middleware, mount Machines() outside it", e.Message())
}

func fromDetail(kind error, e *connect.Error) error {
	for _, packed := range e.Details() {
		message, _ := connectproto.UnmarshalErrorDetail(packed) // Others' details need not be known here.
		if detail, ok := message.(*belfryv1.ErrorDetail); ok {
			return &job.Error{Kind: kind, Field: detail.GetField(), Message: detail.GetMessage(), Phrase: OptionalFromProto(detail.GetPhrase(), PhraseFromProto)}
		}
	}
	return &job.Error{Kind: kind, Message: e.Message()}
}

// PhraseToProto mends text that a message cannot hold, since an error may quote any input.
func PhraseToProto(v job.Phrase) *belfryv1.Phrase {
	return &belfryv1.Phrase{
		Text: strings.ToValidUTF8(v.Text, "\uFFFD"),
		Code: strings.ToValidUTF8(v.Code, "\uFFFD"),
		Args: Each(v.Args, PhraseToProto),
	}
}

func PhraseFromProto(m *belfryv1.Phrase) job.Phrase {
	return job.Phrase{Text: m.GetText(), Code: m.GetCode(), Args: Each(m.GetArgs(), PhraseFromProto)}
}
