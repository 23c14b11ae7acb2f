// Package words says things in the reader's language. English is the source,
// and its phrases are the keys of each translation.
package words

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/belfryhq/belfry/internal/wording"
)

//go:embed zh-CN.json
var chinese []byte

// Language is safe for concurrent use.
type Language struct {
	// Tag is its BCP 47 tag, and Name its name for itself.
	Tag, Name string
	wording.Phrases
	messages func() []message
}

// message translates the scheduler's texts that were made with one format.
type message struct {
	// telltale is the pattern's longest fixed part, which is far quicker to look for.
	telltale string
	pattern  *regexp.Regexp
	format   string
}

// catalog is a translation's file.
type catalog struct {
	// Phrases are the console's own. Messages are errors and reasons from the scheduler, by their formats.
	Phrases, Messages map[string]string
}

// Languages returns all there are, English first.
func Languages() []*Language {
	var zh catalog
	_ = json.Unmarshal(chinese, &zh) // a test reads it
	return []*Language{
		{Tag: "en", Name: "English", messages: func() []message { return nil }},
		{Tag: "zh-CN", Name: "简体中文", Phrases: zh.Phrases, messages: sync.OnceValue(zh.compile)},
	}
}

var verb = regexp.MustCompile(`%[.\d+]*[a-z]`)

func (c catalog) compile() (messages []message) {
	for english, format := range c.Messages {
		parts := verb.Split(english, -1)
		telltale := slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) })
		for i, part := range parts {
			parts[i] = regexp.QuoteMeta(part)
		}
		messages = append(messages, message{telltale, regexp.MustCompile("(?s)^" + strings.Join(parts, "(.*?)") + "$"), format})
	}
	// Of two that match, the longer says more.
	slices.SortFunc(messages, func(a, b message) int { return len(b.pattern.String()) - len(a.pattern.String()) })
	return messages
}

// Message translates a text from the scheduler if its format is known, and makes a sentence of it.
func (l *Language) Message(text string) string {
	if translated, known := l.translate(text); known {
		return translated
	}
	// A text may begin with a name, which must keep its case.
	if first, _, _ := strings.Cut(text, " "); strings.ContainsFunc(first, func(r rune) bool { return !unicode.IsLetter(r) }) {
		return text
	}
	return wording.Capital(text)
}

// Known is Message for a text that stays as it is unless its format is known.
func (l *Language) Known(text string) string {
	text, _ = l.translate(text)
	return text
}

func (l *Language) translate(text string) (_ string, known bool) {
	const longest = 1000
	for _, m := range l.messages() {
		if len(text) <= longest && strings.Contains(text, m.telltale) && m.pattern.MatchString(text) {
			return m.pattern.ReplaceAllString(text, m.format), true
		}
	}
	return text, false
}

// Number groups thousands.
func Number(n int64) string { return wording.Number(n) }
