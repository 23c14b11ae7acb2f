package httpjob

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// isPlain reports whether a header is known to hold no secret.
func isPlain(name string) bool {
	return strings.EqualFold(name, "Accept") || strings.EqualFold(name, "Content-Type")
}

// MapSecrets returns a copy of d with fn applied to each header that may be a secret.
func MapSecrets(d job.Definition, fn func(name, value string) (string, error)) (_ job.Definition, err error) {
	if d.HTTP == nil {
		return d, nil
	}
	request := *d.HTTP
	request.Headers = maps.Clone(request.Headers)
	for name, value := range request.Headers {
		if isPlain(name) {
			continue
		}
		if request.Headers[name], err = fn(name, value); err != nil {
			return d, job.Within("http.headers."+name, err)
		}
	}
	d.HTTP = &request
	return d, nil
}

// HideSecrets covers the values of a request's headers where its target quotes them back, as error pages do.
func HideSecrets(r job.HTTPRequest, text string) string { return hide(r, text, false) }

// HideInResult is HideSecrets for the result of a success. It marks one that it alters, so that no later step uses it.
func HideInResult(r job.HTTPRequest, result string) string {
	hidden := HideSecrets(r, result)
	if hidden == result {
		return result
	}
	return hidden + work.HiddenMark
}

// hide also covers the start of a secret at the end of a text that has been cut.
func hide(r job.HTTPRequest, text string, cut bool) string {
	var spans [][2]int
	for name, value := range r.Headers {
		if isPlain(name) {
			continue
		}
		for _, secret := range spellings(value) {
			for start := 0; ; start++ {
				found := strings.Index(text[start:], secret)
				if found < 0 {
					break
				}
				if start += found; isQuoted(name, secret, text[:start], text[start+len(secret):]) {
					spans = append(spans, [2]int{start, start + len(secret)})
				}
			}
			for start := max(0, len(text)-len(secret)); cut && start < len(text); start++ {
				if strings.HasPrefix(secret, text[start:]) {
					spans = append(spans, [2]int{start, len(text)})
				}
			}
		}
	}
	return cover(text, spans)
}

// spellings returns a value and its credential without the scheme, as they are and as URLs and JSON have them. None is empty.
func spellings(value string) (all []string) {
	value = strings.TrimSpace(value)
	_, credential, _ := strings.Cut(value, " ")
	for _, secret := range []string{value, strings.TrimSpace(credential)} {
		if secret != "" {
			quoted, _ := json.Marshal(secret) // a string always encodes
			all = append(all, secret, url.QueryEscape(secret), string(quoted[1:len(quoted)-1]), strings.ReplaceAll(secret, "/", `\/`))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// isQuoted tells a secret from the same letters by chance, since a reply may be the input of a later step.
func isQuoted(name, secret, before, after string) bool {
	isWordy := func(r rune) bool { return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
	previous, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	switch {
	case len(secret) >= 8:
		return true
	case isWordy(previous) || isWordy(next):
		return false
	case len(secret) >= 4 && secret != "true" && secret != "false" && namesCredential(name):
		return true
	}
	// Any reply may have a "1" or a "2027" of its own, so these count only after the header's name.
	before = strings.TrimRight(before, `:= "'[`)
	return strings.EqualFold(before[max(0, len(before)-len(name)):], name)
}

func namesCredential(header string) bool {
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "pass", "cookie", "sig"}, func(part string) bool {
		return strings.Contains(strings.ToLower(header), part)
	})
}

// cover puts job.Hidden in place of the spans of a text, which may overlap.
func cover(text string, spans [][2]int) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	var covered strings.Builder
	done := 0
	for _, span := range spans {
		if span[0] >= done {
			covered.WriteString(text[done:span[0]] + job.Hidden)
		}
		done = max(done, span[1])
	}
	return covered.String() + text[done:]
}
