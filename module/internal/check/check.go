// Package check validates single fields of input. Its errors name the field, and say how to mend it.
package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

const (
	maxDescriptionBytes = 4 << 10
	maxTokenBytes       = 512
	maxLabels           = 64
)

// Text refuses what some database would not store as it is.
func Text(field, text string, limit int) error {
	switch {
	case len(text) > limit:
		return job.Invalid(field, "%d bytes is over the limit of %d", len(text), limit)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return job.Invalid(field, "it must be UTF-8 text without NUL bytes; encode binary data, for example as base64")
	}
	return nil
}

// Description checks a field of that name.
func Description(text string) error { return Text("description", text, maxDescriptionBytes) }

// Word is Text for a line that must not be empty.
func Word(field, word string, limit int) error {
	if err := Text(field, word, limit); err != nil {
		return err
	}
	switch {
	case word == "":
		return job.Invalid(field, "it must not be empty")
	case strings.ContainsFunc(word, unicode.IsControl):
		return job.Invalid(field, "%q must be one line without control characters", word)
	}
	return nil
}

// Name is for the names of executors, jobs and calendars, once trimmed.
func Name(field, name string) error {
	if err := Word(field, name, job.MaxNameBytes); err != nil {
		return err
	}
	if canonical.Key(name) == "" {
		return job.Invalid(field, "%+q has only invisible characters", name)
	}
	if strings.Contains(name, "/") {
		return job.Invalid(field, "%q must not contain a slash, which separates the executor from the job", name)
	}
	return nil
}

// Key checks a name that is being looked up, and returns its key.
func Key(field, name string) (string, error) {
	return canonical.Key(name), Name(field, strings.TrimSpace(name))
}

// Keys is Key for a job's two names.
func Keys(ref job.Ref) (job.Ref, error) {
	executor, badExecutor := Key("executor", ref.Executor)
	name, badJob := Key("job", ref.Job)
	return job.Ref{Executor: executor, Job: name}, cmp.Or(badExecutor, badJob)
}

// Labels checks their number, names and values.
func Labels(field string, labels map[string]string) error {
	if len(labels) > maxLabels {
		return job.Invalid(field, "%d labels is over the limit of %d", len(labels), maxLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if err := Word(field, name, job.MaxNameBytes); err != nil {
			return err
		}
		if err := Text(field+"."+name, labels[name], job.MaxNameBytes); err != nil {
			return err
		}
	}
	return nil
}

// Count accepts zero to limit.
func Count(field string, n, limit int) error {
	if n < 0 || n > limit {
		return job.Invalid(field, "%d is not between 0 and %d", n, limit)
	}
	return nil
}

// Duration lets zero through, for the default.
func Duration(field string, d job.Duration) error {
	if d != 0 && (d.Milliseconds() < 1 || d > job.MaxDuration) {
		return job.Invalid(field, "%s is not between 1ms and %s", d, job.MaxDuration)
	}
	return nil
}

// Choice lets the empty word through, for the default.
func Choice[T ~string](field string, word T, choices ...T) error {
	if word == "" || slices.Contains(choices, word) {
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return job.Invalid(field, "%.40q is not known; choose from %s", word, strings.Join(names, ", "))
}

// InvalidIf returns an error about a field if wrong is true. The format is its code, so it should be a constant.
func InvalidIf(wrong bool, field, format string, args ...any) error {
	if wrong {
		return job.Invalid(field, format, args...)
	}
	return nil
}

// Scope refuses names that could not be those of an executor or a job.
func Scope(s job.Scope) (err error) {
	if s != (job.Scope{}) {
		_, err = Key("executor", s.Executor)
	}
	if s.Job != "" {
		_, badJob := Key("job", s.Job)
		err = cmp.Or(err, badJob)
	}
	return err
}

// Taken returns the error for a name that is in use.
func Taken(field, format string, args ...any) error {
	return job.Within(field, job.Errorf(job.ErrTaken, format, args...))
}

// Token checks an executor's token.
func Token(token string) error {
	if len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return job.Invalid("token", "a token travels in a header, so it must be at most %d printable ASCII characters", maxTokenBytes)
	}
	return nil
}

// Address checks the URL of an XXL-JOB instance.
func Address(field, address string) error {
	if err := xxljob.CheckAddress(address); err != nil {
		return job.Invalid(field, "%v", err)
	}
	return Text(field, address, len(address))
}
