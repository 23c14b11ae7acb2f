package xxladmin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/items"
	"github.com/belfryhq/belfry/module/internal/runs"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// maxBodyBytes has room for a script of the largest size, however it is escaped.
const maxBodyBytes = 8 << 20

// request is a call by someone who is known.
type request struct {
	ctx     context.Context
	call    *access.Call
	catalog catalog.API
	runs    runs.API
	*fields
}

func act(a action, caller access.Caller, r *http.Request, f *fields) (payload, error) {
	if f.err != nil {
		return nil, f.err
	}
	return access.Do(r.Context(), caller, func(c *access.Call) (payload, error) {
		return a(&request{ctx: r.Context(), call: c, catalog: catalog.API{Caller: caller}, runs: runs.API{Caller: caller}, fields: f})
	})
}

// fields are a request's parameters. Those that nobody asks for are ignored, as clients send their whole objects.
type fields struct {
	values url.Values
	// err is the first thing that was wrong with them. An action, or its lookup of a job or a group, returns it before anything is done.
	err error
}

func readForm(w http.ResponseWriter, r *http.Request, limit int64) *fields {
	values, err := parseForm(w, r, limit)
	if err != nil {
		return &fields{err: job.Invalid("", "the form could not be read: %v", err)}
	}
	return &fields{values: values}
}

// parseForm takes a bare semicolon for text, as Tomcat does and net/http does not. Scripts send them with curl -d.
func parseForm(w http.ResponseWriter, r *http.Request, limit int64) (url.Values, error) {
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		err := r.ParseMultipartForm(limit)
		return r.Form, err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(body, []byte("{")) && r.URL.RawQuery == "" {
		return nil, errors.New("it is JSON; send the fields as a form")
	}
	return url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery+"&"+string(body), ";", "%3B"))
}

func readJSON(w http.ResponseWriter, r *http.Request) *fields {
	f := &fields{values: url.Values{}}
	var object map[string]json.RawMessage
	f.needPost(r)
	if f.err != nil {
		return f
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	err = cmp.Or(err, items.CheckJSON(r.Context(), body))
	if err == nil {
		err = json.Unmarshal(body, &object)
	}
	if err != nil {
		f.err = job.Invalid("", "the body could not be read as a JSON object: %v", err)
	}
	for name, value := range object {
		var text string
		if json.Unmarshal(value, &text) != nil { // a number
			text = string(value)
		}
		f.values.Set(name, text)
	}
	return f
}

func (f *fields) needPost(r *http.Request) {
	if r.Method != http.MethodPost {
		f.fail("", "the method must be POST")
	}
}

func (f *fields) fail(name, format string, args ...any) {
	f.err = cmp.Or(f.err, job.Invalid(name, format, args...))
}

// text returns the first of a field's names that has a value.
func (f *fields) text(names ...string) string {
	for _, name := range names {
		if len(f.values[name]) > 1 {
			f.fail(name, "give one value, not %d", len(f.values[name]))
		}
		if value := f.values.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// required is text for what must not be blank.
func (f *fields) required(names ...string) string {
	value := f.text(names...)
	if strings.TrimSpace(value) == "" {
		f.fail(names[0], "it is required")
	}
	return value
}

func (f *fields) parse(name, text string, bits int) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, bits)
	if err != nil {
		f.fail(name, "%.40q is not a whole number of %d bits", text, bits)
	}
	return n
}

func (f *fields) number(otherwise int, names ...string) int {
	return int(f.parse(names[0], cmp.Or(f.text(names...), strconv.Itoa(otherwise)), 32))
}

// id is required. From version 3.3 on it may come as a list of one.
func (f *fields) id(name string) int64 { return f.parse(name, f.required(name, name+"s[]"), 64) }

// timeSpan returns the earliest time of a span, and the first that is too late. Both are zero if the field is blank.
func (f *fields) timeSpan(name string, zone *time.Location) (from, to time.Time) {
	span := strings.TrimSpace(f.text(name))
	if span == "" {
		return from, to
	}
	first, last, _ := strings.Cut(span, " - ")
	from, badFrom := time.ParseInLocation(time.DateTime, first, zone)
	to, badTo := time.ParseInLocation(time.DateTime, last, zone)
	if cmp.Or(badFrom, badTo) != nil {
		f.fail(name, "write it like 2027-03-01 00:00:00 - 2027-03-01 23:59:59")
	}
	return from, to.Add(time.Second)
}

// page selects part of a list by position.
type page struct{ offset, size int }

func cutAt[T any](items []T, p page) []T {
	items = items[min(max(p.offset, 0), len(items)):]
	return items[:min(max(p.size, 0), len(items))]
}

// reservePage makes room for the rows of a page. It refuses a large one, since a client that pages by position would skip what a short one left out.
func (r *request) reservePage(sizes []store.Size) error {
	const most, rowBytes = 16 << 20, 1 << 10
	var total int64
	for _, s := range sizes {
		total += s.Bytes + rowBytes
	}
	if total > most {
		return job.Invalid("", "the page would take over %d MiB; ask for fewer rows with length or pagesize", most>>20)
	}
	return budget.Hold(r.ctx, total)
}

// containsFold is the comparison of XXL-JOB's filters.
func containsFold(text, part string) bool {
	return strings.Contains(canonical.Key(text), canonical.Key(part))
}

func (f *fields) page() page {
	return page{offset: f.number(0, "offset", "start"), size: f.number(10, "pagesize", "length")}
}

// paged returns a page in the shape of version 3.3 if its parameters were, and otherwise in the earlier one. The two disagree on "data".
func paged[T any](f *fields, list []T, total int) payload {
	if list == nil {
		list = []T{}
	}
	if !f.values.Has("offset") && !f.values.Has("pagesize") {
		return bare{struct {
			Total    int `json:"recordsTotal"`
			Filtered int `json:"recordsFiltered"`
			Data     []T `json:"data"`
		}{total, total, list}}
	}
	return struct {
		Data   []T `json:"data"`
		Total  int `json:"total"`
		Offset int `json:"offset"`
		Size   int `json:"pagesize"`
	}{list, total, f.page().offset, f.page().size}
}
