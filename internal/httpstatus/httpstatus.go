// Package httpstatus maps the kinds of error to HTTP, for pages and plain endpoints.
package httpstatus

import (
	"errors"
	"net/http"

	"github.com/belfryhq/belfry/module/job"
)

// Of returns the status with which a page answers an error, or nil.
func Of(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, job.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, job.ErrUnauthenticated):
		return http.StatusUnauthorized
	case errors.Is(err, job.ErrDenied):
		return http.StatusForbidden
	case errors.Is(err, job.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, job.ErrRefused), errors.Is(err, job.ErrStale), errors.Is(err, job.ErrTaken):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}
