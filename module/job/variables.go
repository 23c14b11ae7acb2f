package job

import "regexp"

var variable = regexp.MustCompile(`\$\{belfry\.([^}]*\})`)

// Escape returns what to store, where variables are filled in, for a run to get exactly the given text.
// It doubles the dot of each ${belfry.NAME}.
func Escape(text string) string { return variable.ReplaceAllString(text, "$${belfry..$1") }

// VerbatimParams sets parameters in which no variable is filled in. That also holds for those of the job's schedules.
func VerbatimParams(params string) Option {
	return Edit(func(d *Definition) { d.Params, d.VerbatimParams = params, true })
}
