package store

import (
	"errors"
)

// errorKind is what a database's error means to us. It follows from the error's code and never from its
// text, which may be in any language and may quote a user's words.
type errorKind int

const (
	otherError errorKind = iota
	// lostRace is a deadlock, a serialization failure or a duplicate key.
	lostRace
	lockTimeout
	statementTimeout
	// readOnly is a write to a server that takes none.
	readOnly
	// denied is a statement for which the database's user lacks a right.
	denied
)

var (
	// ErrRace means that another transaction changed what this one had read.
	ErrRace = errors.New("a concurrent transaction came first")
	// ErrLocked is a lock timeout that no driver has reported.
	ErrLocked = errors.New("another transaction keeps the job locked")
)

// Retryable reports whether a transaction lost to another and was rolled back, so that running it again is right.
func Retryable(err error) bool { return errors.Is(err, ErrRace) || findError(err, lostRace) != nil }

// IsLockTimeout reports whether a transaction has given up waiting for a lock. It can be run again.
func IsLockTimeout(err error) bool {
	return errors.Is(err, ErrLocked) || findError(err, lockTimeout) != nil
}

// findError returns the first driver's error of a kind that err is or wraps, or nil.
func findError(err error, kind errorKind) error {
	if err == nil {
		return nil
	}
	for _, d := range dialects {
		if d.classify(err) == kind {
			return err
		}
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return findError(errors.Unwrap(err), kind)
	}
	for _, part := range joined.Unwrap() {
		found := findError(part, kind)
		if found != nil {
			return found
		}
	}
	return nil
}
