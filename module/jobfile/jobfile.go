// Package jobfile reads and writes jobs files: a [job.Manifest] as YAML or JSON.
// It checks a file's form; the scheduler checks its meaning when it is applied.
package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/internal/yamlfile"
	"github.com/belfryhq/belfry/module/job"
)

// File is a parsed jobs file, or several. The zero File is empty.
type File struct {
	// Manifest is what the files declare, for [job.API] to apply.
	Manifest job.Manifest

	names []string
	// earlier has the indexes of the executors of earlier documents.
	earlier map[string]int
	// places says where parts of the manifest were written, by their field paths.
	places map[string]place
}

// place is a path below a struct of the file.
type place struct {
	yamlfile.Place
	path string
}

// These add the file's own keys to the job types.
type (
	document struct {
		Calendars []calendar `json:"calendars"`
		Executors []executor `json:"executors"`
	}
	calendar struct {
		job.Calendar
		Place yamlfile.Place
	}
	executor struct {
		job.Executor
		Place    yamlfile.Place
		TokenEnv *string      `json:"token_env"`
		Jobs     []definition `json:"jobs"`
	}
	definition struct {
		job.Definition
		Place     yamlfile.Place
		HTTP      *httpRequest `json:"http"`
		Schedules []schedule   `json:"schedules"`
	}
	httpRequest struct {
		job.HTTPRequest
		HeaderEnv map[string]string `json:"header_env"`
	}
)

// Parse reads a jobs file, taking the secrets that it names from the
// environment. Its errors begin with name, and are of kind [job.ErrInvalid].
func Parse(name string, data []byte) (*File, error) {
	f := &File{}
	if err := f.Add(name, data); err != nil {
		return nil, err
	}
	return f, nil
}

// Add reads another file, like [Parse], as further documents of f. After an error, f is incomplete.
func (f *File) Add(name string, data []byte) error {
	documents, err := yamlfile.Decode[document](name, data, "params")
	if err != nil {
		return err
	}
	if len(documents) == 0 {
		return job.Errorf(job.ErrInvalid, "%s: the file is empty", name)
	}
	f.names = append(f.names, name)
	if f.places == nil {
		f.places, f.earlier = map[string]place{}, map[string]int{}
	}
	for _, doc := range documents {
		for _, c := range doc.Calendars {
			f.places[fmt.Sprintf("calendars[%d]", len(f.Manifest.Calendars))] = place{Place: c.Place}
			f.Manifest.Calendars = append(f.Manifest.Calendars, c.Calendar)
		}
		seen := map[string]int{}
		for _, e := range doc.Executors {
			key := strings.ToLower(strings.TrimSpace(e.Name))
			// A name twice in one document is more likely a slip. It stays twice, for the scheduler to refuse.
			index, merge := f.earlier[key]
			if _, twice := seen[key]; twice || !merge {
				index = len(f.Manifest.Executors)
				f.places[fmt.Sprintf("executors[%d]", index)] = place{Place: e.Place}
				f.Manifest.Executors = append(f.Manifest.Executors, job.Executor{Name: e.Name})
			}
			seen[key] = index
			if err := f.addTo(index, e); err != nil {
				return err
			}
		}
		maps.Copy(f.earlier, seen)
	}
	return nil
}

// clearable has the keys that [job.Executor.Clear] may name.
var clearable = []string{"description", "max_running", "addresses", "labels", "alerts"}

// addTo adds an entry's settings and jobs to one of the manifest's executors.
func (f *File) addTo(index int, e executor) (err error) {
	target, path := &f.Manifest.Executors[index], fmt.Sprintf("executors[%d].", index)
	e.Name = target.Name
	if err := refuseEmptyLists(e.Place); err != nil {
		return err
	}
	if e.TokenEnv != nil {
		if e.Token != "" {
			return e.Place.Errorf("token_env", "give token or token_env, not both")
		}
		if e.Token, err = secret(e.Place, "token_env", *e.TokenEnv); err != nil {
			return err
		}
	}
	for field, value := range reflect.ValueOf(e.Executor).Fields() {
		key, held := yamlfile.Key(field), reflect.ValueOf(target).Elem().FieldByIndex(field.Index)
		here := place{e.Place, key}
		if key == "token" && e.TokenEnv != nil {
			here.path = "token_env"
		}
		switch {
		case value.IsZero():
			// Apply would take it for a setting that is left out.
			if slices.Contains(clearable, key) && e.Place.Has(key) {
				target.Clear = append(target.Clear, key)
			}
		case held.IsZero():
			held.Set(value)
			f.places[path+key] = here
		case !reflect.DeepEqual(held.Interface(), value.Interface()):
			first := f.places[path+key]
			return e.Place.Errorf(here.path, "differs from what %s:%d says of executor %q; set it in one place", first.File(), first.Line(first.path), e.Name)
		}
	}
	for _, d := range e.Jobs {
		if err := cmp.Or(refuseEmptyLists(d.Place), d.keepStepParamsJSON()); err != nil {
			return err
		}
		d.Definition.Schedules, err = d.readSchedules()
		if err != nil {
			return err
		}
		if d.HTTP != nil {
			if err := d.HTTP.addSecretHeaders(d.Place); err != nil {
				return err
			}
			d.Definition.HTTP = &d.HTTP.HTTPRequest
		}
		f.places[fmt.Sprintf("%sjobs[%d]", path, len(target.Jobs))] = place{Place: d.Place}
		target.Jobs = append(target.Jobs, d.Definition)
	}
	return nil
}

// refuseEmptyLists catches a [] that reads as "none" but would mean the same as no key.
func refuseEmptyLists(at yamlfile.Place) error {
	switch {
	case at.HasEmptyList("causes"):
		return at.Errorf("causes", "the list is empty; name what may start the job, or leave the key out to allow everything")
	case at.HasEmptyList("alerts.on"):
		return at.Errorf("alerts.on", `the list is empty; write "on: [none]" for only the alerts that have thresholds, "off: true" for no alerts, or leave the key out for the defaults`)
	}
	return nil
}

func (r *httpRequest) addSecretHeaders(at yamlfile.Place) (err error) {
	given := map[string]bool{}
	for header := range r.Headers {
		given[strings.ToLower(header)] = true
	}
	for _, header := range slices.Sorted(maps.Keys(r.HeaderEnv)) {
		path := "http.header_env." + header
		if given[strings.ToLower(header)] {
			return at.Errorf(path, "this header is also under headers; give it once")
		}
		if r.Headers == nil {
			r.Headers = map[string]string{}
		}
		if r.Headers[header], err = secret(at, path, r.HeaderEnv[header]); err != nil {
			return err
		}
	}
	return nil
}

func secret(at yamlfile.Place, path, variable string) (string, error) {
	value := os.Getenv(variable)
	if value == "" {
		return "", at.Errorf(path, "the environment variable %q is unset or empty", variable)
	}
	return value, nil
}

// Locate puts the file and line in front of an error that applying the
// manifest gave about one of its fields. It returns other errors, and nil, as they are.
func (f *File) Locate(err error) error {
	e, ok := errors.AsType[*job.Error](err)
	if !ok || e.Field == "" {
		return err
	}
	for end := len(e.Field); end > 0; end = strings.LastIndexAny(e.Field[:end], ".[") {
		if p, ok := f.places[e.Field[:end]]; ok {
			return p.Locate(p.path+e.Field[end:], err)
		}
	}
	return fmt.Errorf("%s: %w", strings.Join(f.names, ", "), err)
}
