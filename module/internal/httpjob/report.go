package httpjob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/belfryhq/belfry/internal/httpstatus"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// maxReportBytes has room for a result of the largest size, however it is escaped.
const maxReportBytes = 1 << 20

// ReportHandler serves POST /report/{attempt}/{token}, where the target of an
// Async job says how its work ended. admit checks the token before the body is read. report must cut the text.
func ReportHandler(admit func(attemptID int64, token string) error, report func(context.Context, work.Result) error) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /report/{attempt}/{token}", func(w http.ResponseWriter, r *http.Request) {
		result, err := readReport(w, r, admit)
		if err == nil {
			err = report(r.Context(), result)
		}
		if err != nil {
			refuse(w, err)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	return mux
}

func readReport(w http.ResponseWriter, r *http.Request, admit func(attemptID int64, token string) error) (work.Result, error) {
	id, err := strconv.ParseInt(r.PathValue("attempt"), 10, 64)
	if err != nil {
		return work.Result{}, job.Errorf(job.ErrNotFound, "no such attempt; use the URL in the Belfry-Report-Url header")
	}
	err = admit(id, r.PathValue("token"))
	if err != nil {
		return work.Result{}, err
	}
	var body struct {
		State  job.State `json:"state"`
		Result string    `json:"result"`
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReportBytes))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	if errors.Is(err, job.ErrUnavailable) { // the node has no room for it just now
		return work.Result{}, err
	}
	if err != nil {
		return work.Result{}, errors.Join(job.Invalid("", `send JSON such as {"state":"succeeded","result":"text"}: %v`, err), err)
	}
	if body.State != job.Succeeded && body.State != job.Failed {
		return work.Result{}, job.Invalid("state", `must be "succeeded" or "failed"`)
	}
	return work.Result{AttemptID: id, State: body.State, Text: body.Result}, nil
}

func refuse(w http.ResponseWriter, err error) {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("a report may have at most %d bytes", maxReportBytes), http.StatusRequestEntityTooLarge)
		return
	}
	// Only a job.Error's text is meant for the caller.
	message := "the result was not stored"
	if told, ok := errors.AsType[*job.Error](err); ok {
		message = told.Error()
	}
	http.Error(w, message, httpstatus.Of(err))
}
