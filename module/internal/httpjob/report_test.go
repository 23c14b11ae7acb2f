package httpjob

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

func TestReportHandler(t *testing.T) {
	var stored []work.Result
	handler := ReportHandler(func(id int64, token string) error {
		switch {
		case token == "used":
			return job.Errorf(job.ErrRefused, "reported already")
		case token == "down":
			return errors.New("dial secret-db")
		case id != 7 || token != "good":
			return job.ErrNotFound
		}
		return nil
	}, func(_ context.Context, r work.Result) error {
		stored = append(stored, r)
		return nil
	})
	const body = `{"state":"failed","result":"a\u0000"}`
	for _, c := range []struct {
		method, path, body string
		status             int
		text               string
	}{
		{"POST", "/report/7/good", body, 204, ""},
		{"GET", "/report/7/good", body, 405, ""},
		{"POST", "/report/7/wrong", body, 404, ""},
		{"POST", "/report/x/good", body, 404, "Belfry-Report-Url"},
		{"POST", "/report/7/used", body, 409, "reported already"},
		{"POST", "/report/7/down", body, 503, "not stored"},
		{"POST", "/report/7/good", "", 400, "send JSON"},
		{"POST", "/report/7/good", `{"state":"lost"}`, 400, "state: must be"},
		{"POST", "/report/7/good", `{"state":"failed","text":""}`, 400, `"text"`},
		{"POST", "/report/7/good", `{"result":"` + strings.Repeat("a", maxReportBytes), 413, "at most"},
	} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(c.method, c.path, strings.NewReader(c.body)))
		if text := w.Body.String(); w.Code != c.status || !strings.Contains(text, c.text) || strings.Contains(text, "secret") {
			t.Errorf("%s %s %.40s: %d %s", c.method, c.path, c.body, w.Code, text)
		}
	}
	if want := (work.Result{AttemptID: 7, State: job.Failed, Text: "a\x00"}); len(stored) != 1 || stored[0] != want {
		t.Errorf("stored %+v", stored)
	}
}
