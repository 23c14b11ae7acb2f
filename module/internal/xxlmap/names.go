package xxlmap

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"github.com/belfryhq/belfry/module/job"
)

// maxSlugBytes leaves a name room for an id.
const maxSlugBytes = 100

// Name returns the name that suits a job: its handler if that is its own, and otherwise its description.
func Name(d job.Definition) string {
	handler, description := slug(d.Handler), slug(d.Description)
	if d.SharedHandler {
		return cmp.Or(description, handler, "job")
	}
	return cmp.Or(handler, description, "job")
}

// Numbered returns a name with an id at its end, once more for as long as that is taken too.
func Numbered(name string, id int64, taken func(string) bool) string {
	for {
		name += "-" + strconv.FormatInt(id, 10)
		if !taken(name) {
			return name
		}
	}
}

// slug keeps the letters and digits of any script, so that a name needs no quotes in a shell.
func slug(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		visible := unicode.In(r, unicode.L, unicode.Nd, unicode.M) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
		return !visible && r != '_' && r != '.'
	})
	whole := strings.Join(words, "-")
	return strings.Trim(strings.ToValidUTF8(whole[:min(len(whole), maxSlugBytes)], ""), "-.")
}

// DefaultToken is the one that XXL-JOB ships with.
const DefaultToken = "default_token"

// NameFrom returns how a job of an executor names another.
func NameFrom(executor string, other job.Ref) string {
	if other.Executor == executor {
		return other.Job
	}
	return other.String()
}

// MaxRemarkBytes is more than XXL-JOB takes.
const MaxRemarkBytes = 1024
