package adminui

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/belfryhq/belfry/internal/fields"
	"github.com/belfryhq/belfry/module/job"
)

// A form ties inputs to the fields of a value, in both directions. An input is
// named by its field's path in the API, so that an error finds its way back to it.
type form map[string]tie

type tie struct {
	get func() string
	set func(text string) error
}

func (f form) value(name string) string { return f[name].get() }

// has reports whether a value is among those of a checkbox, or of several with one name.
func (f form) has(name, value string) bool {
	return slices.Contains(strings.Split(f.value(name), "\n"), value)
}

// any reports whether one of the inputs has a value.
func (f form) any(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return f.value(name) != "" })
}

// read sets only the fields whose inputs were changed. So a value that an input
// cannot hold exactly, such as text with carriage returns, survives an edit of the others.
func (f form) read(sent url.Values) (err error) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if text := asShown(strings.Join(sent[name], "\n")); text != asShown(f.value(name)) {
			err = cmp.Or(err, job.Within(name, f[name].set(text)))
		}
	}
	return err
}

// plainFields ties those of a value's fields whose type says how.
func plainFields[T any](value *T) form {
	f := form{}
	fields.Each(value, func(path string, field any) {
		switch field := field.(type) {
		case *string:
			f[path] = word(field)
		case *bool:
			f[path] = flag(field)
		case *int:
			f[path] = number(field)
		case *job.Duration:
			f[path] = duration(field)
		}
	})
	return f
}

// text is taken as it is, spaces and all.
func text[S ~string](field *S) tie {
	return tie{func() string { return string(*field) }, func(text string) error { *field = S(withLineEnds(text, string(*field))); return nil }}
}

// word is one line, whose input drops the line breaks of a stored value.
func word[S ~string](field *S) tie {
	return tie{text(field).get, func(text string) error {
		if text != strings.ReplaceAll(asShown(string(*field)), "\n", "") {
			*field = S(strings.TrimSpace(text))
		}
		return nil
	}}
}

// parsed is a field whose zero value is an empty input.
func parsed[T comparable](field *T, parse func(string) (T, error)) tie {
	var zero T
	get := func() string {
		if *field == zero {
			return ""
		}
		return fmt.Sprint(*field)
	}
	return tie{get, func(text string) (err error) {
		if *field, text = zero, strings.TrimSpace(text); text != "" {
			*field, err = parse(text)
		}
		return err
	}}
}

func flag(field *bool) tie { return parsed(field, func(string) (bool, error) { return true, nil }) }

func parseNumber(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, job.Invalid("", "%.40q is not a whole number", text)
	}
	return n, nil
}

func number(field *int) tie { return parsed(field, parseNumber) }

func duration(field *job.Duration) tie {
	return parsed(field, func(text string) (d job.Duration, _ error) {
		if err := d.UnmarshalText([]byte(text)); err != nil {
			return 0, job.Invalid("", "%v", err)
		}
		return d, nil
	})
}

// items returns the parts of a text between any of the separators, trimmed, without the empty ones.
func items(text, separators string) (parts []string) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// Lists of what cannot hold a comma may also be typed on one line.
const (
	byLine  = "\n"
	byComma = "\n,，、;；"
)

func list[S ~string](field *[]S, separators string) tie {
	return tie{func() string { return strings.Join(texts(*field), "\n") }, func(text string) error {
		*field = nil
		for _, item := range items(text, separators) {
			*field = append(*field, S(item))
		}
		return nil
	}}
}

// ticks is a list with a checkbox for each item. The boxes have an order of their own, which is no change.
func ticks[S ~string](field *[]S) tie {
	lines := list(field, byLine)
	return tie{lines.get, func(text string) error {
		if sameItems(text, lines.get()) {
			return nil
		}
		return lines.set(text)
	}}
}

func sameItems(a, b string) bool {
	return slices.Equal(slices.Sorted(strings.SplitSeq(a, "\n")), slices.Sorted(strings.SplitSeq(b, "\n")))
}

func texts[S ~string](values []S) []string {
	return each(values, func(s S) string { return string(s) })
}

// verbatimLines keeps empty lines and spaces, as each line's place counts.
func verbatimLines(field *[]string) tie {
	get := func() string {
		lines := strings.Join(*field, "\n")
		return lines + choose(strings.HasSuffix(lines, "\n"), "\n", "") // an empty last line needs its end
	}
	return tie{get, func(text string) error {
		if *field = nil; strings.TrimSpace(text) != "" {
			*field = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		}
		return nil
	}}
}

func numbers(field *[]int) tie {
	return tie{func() string { return strings.Join(each(*field, strconv.Itoa), ", ") }, func(text string) error {
		*field = nil
		for _, item := range items(text, byComma+" ") {
			n, err := parseNumber(item)
			if *field = append(*field, n); err != nil {
				return err
			}
		}
		return nil
	}}
}

// pairs is a map with a line for each entry, whose key ends at the sign.
func pairs(field *map[string]string, sign string) tie {
	return tie{func() string { return strings.Join(pairLines(*field, sign), "\n") }, func(text string) (err error) {
		*field, err = parsePairs(items(text, byLine), sign)
		return err
	}}
}

// exact refuses to edit a map whose text would be read back as another, as with an equals sign in a name. It may still be emptied.
func exact[V any](field *map[string]V, tieOf func(*map[string]V) tie) tie {
	whole := tieOf(field)
	return tie{whole.get, func(text string) error {
		var reread map[string]V
		err := tieOf(&reread).set(asShown(whole.get()))
		if text != "" && len(*field) > 0 && (err != nil || digest(reread) != digest(*field)) {
			return job.Invalid("", "this form cannot show exactly what is stored here; change it through a file or the API, or empty it first")
		}
		return whole.set(text)
	}}
}

func labelLines(field *map[string]string) tie { return pairs(field, "=") }

func pairLines(entries map[string]string, sign string) []string {
	return each(slices.Sorted(maps.Keys(entries)), func(key string) string { return key + sign + entries[key] })
}

func parsePairs(lines []string, sign string) (entries map[string]string, _ error) {
	for i, line := range lines {
		key, value, found := strings.Cut(line, strings.TrimSpace(sign))
		key = strings.TrimSpace(key)
		// The line is not quoted, as it may hold a secret.
		if _, twice := entries[key]; twice {
			return nil, job.Invalid("", "%.40q is given twice", key)
		} else if !found {
			return nil, job.Invalid("", "entry %d is not written as %s", i+1, "name"+sign+"value")
		}
		if entries == nil {
			entries = map[string]string{}
		}
		entries[key] = strings.TrimSpace(value)
	}
	return entries, nil
}

// override is text that replaces another, even if it is empty, when the checkbox name+"_set" is ticked.
func (f form) override(name string, field **string) {
	f[name] = tie{func() string { return *cmp.Or(*field, new("")) }, func(text string) error {
		*field = new(withLineEnds(text, *cmp.Or(*field, new(""))))
		return nil
	}}
	// It sorts after the text, and so has the last word.
	f[name+"_set"] = tie{func() string { return choose(*field != nil, "true", "") }, func(ticked string) error {
		*field = choose(ticked != "", cmp.Or(*field, new("")), nil)
		return nil
	}}
}

func (f form) alerts(rules *job.Alerts) {
	maps.Copy(f, form{
		"alerts.off": flag(&rules.Off), "alerts.on": ticks(&rules.On), "alerts.channels": ticks(&rules.Channels),
		"alerts.slow_after": duration(&rules.SlowAfter), "alerts.no_success_for": duration(&rules.NoSuccessFor),
		"alerts.min_items": number(&rules.MinItems), "alerts.failed_items": number(&rules.FailedItems), "alerts.emails": list(&rules.Emails, byComma),
	})
}

// digest stands for a value as a form showed it.
func digest[T any](value T) string {
	text, _ := json.Marshal(value) // only text and numbers
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// unchanged keeps a form from undoing what someone else has changed since it was drawn.
func unchanged[T any](v *view, stored T) error {
	if v.param("seen") == digest(stored) {
		return nil
	}
	return job.Errorf(job.ErrStale, "%s", v.T("Someone has changed this since you opened it. Open it in another tab to see how, and make your change there."))
}
