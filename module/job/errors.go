package job

import (
	"errors"
)

// The kinds of error that callers can branch on with errors.Is.
var (
	// ErrInvalid means the input is wrong, and sending it again will not help.
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	// ErrTaken means something else holds the name. The message says what.
	ErrTaken = errors.New("name taken")
	// ErrStale means the job has changed since the version that an update names.
	ErrStale = errors.New("changed meanwhile")
	// ErrRefused means the request is sound but the present state forbids it,
	// as when a job's queue is full.
	ErrRefused         = errors.New("refused")
	ErrUnauthenticated = errors.New("unauthenticated")
	ErrDenied          = errors.New("permission denied")
	// ErrUnavailable means the database or the scheduler did not answer. A
	// change may or may not have been made.
	ErrUnavailable = errors.New("unavailable")
)

// Error is a failure whose text is meant for the caller.
type Error struct {
	// Kind is one of the Err variables.
	Kind error
	// Field is the path of the input at fault, such as "executors[0].jobs[2].timeout", or empty.
	Field   string
	Message string
	// Phrase is Message with its code and arguments. It may be nil.
	Phrase *Phrase
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

func (e *Error) Unwrap() error { return e.Kind }

// Errorf returns an [Error] of the given kind. Its code follows from the format, as in [Phrasef].
func Errorf(kind error, format string, args ...any) error {
	phrase := Phrasef(format, args...)
	return &Error{Kind: kind, Message: phrase.Text, Phrase: phrase}
}

// Invalid returns an [Error] of kind [ErrInvalid] about a field.
func Invalid(field, format string, args ...any) error {
	return Within(field, Errorf(ErrInvalid, format, args...))
}

// Within puts a path in front of the field of an [Error]. It returns other errors, and nil, as they are.
func Within(path string, err error) error {
	e, ok := errors.AsType[*Error](err)
	if !ok || path == "" {
		return err
	}
	if e.Field != "" {
		path += "." + e.Field
	}
	return &Error{Kind: e.Kind, Field: path, Message: e.Message, Phrase: e.Phrase}
}
