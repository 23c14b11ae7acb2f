// Package wording puts schedules, durations and numbers into words, for the API, the command line and the console.
package wording

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Phrases are a translation, by the English phrase.
type Phrases map[string]string

// English needs no translation.
var English Phrases

// T translates a phrase, and fills in its arguments. The phrase must be a literal, so that a test finds it.
func (l Phrases) T(phrase string, args ...any) string {
	if translated, ok := l[phrase]; ok {
		phrase = translated
	}
	if len(args) == 0 {
		return phrase
	}
	return fmt.Sprintf(phrase, args...)
}

// N is T for a count, which both phrases take as text. Only the plural is translated.
func (l Phrases) N(n int64, one, many string) string {
	if translated, ok := l[many]; ok {
		many = translated
	} else if n == 1 {
		many = one
	}
	return fmt.Sprintf(many, Number(n))
}

// List joins things of one kind.
func (l Phrases) List(items []string) string { return strings.Join(items, l.T(", ")) }

// Capital begins a text with a capital letter.
func Capital(text string) string {
	if first, size := utf8.DecodeRuneInString(text); size > 0 {
		return string(unicode.ToUpper(first)) + text[size:]
	}
	return text
}

// Number groups thousands.
func Number(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
