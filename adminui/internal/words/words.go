// Package words says things in the reader's language. English is the source,
// and its phrases are the keys of each translation.
package words

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"strconv"
	"strings"
	"unicode"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/job"
)

//go:embed zh-CN.json
var chinese []byte

// Language is safe for concurrent use.
type Language struct {
	// Tag is its BCP 47 tag, and Name its name for itself.
	Tag, Name string
	wording.Phrases
	messages, texts map[string]string
}

// catalog is a translation's file.
type catalog struct {
	// Phrases are the console's own. Messages are the scheduler's errors and reasons, by the code of their [job.Phrase].
	// Texts are what it says without arguments or a phrase: problems, and the descriptions of the fixed roles.
	Phrases, Messages, Texts map[string]string
}

// Languages returns all there are, English first.
func Languages() []*Language {
	var zh catalog
	_ = json.Unmarshal(chinese, &zh) // a test reads it
	return []*Language{
		{Tag: "en", Name: "English"},
		{Tag: "zh-CN", Name: "简体中文", Phrases: zh.Phrases, messages: zh.Messages, texts: zh.Texts},
	}
}

// Translate returns the translation of a phrase, which may be nil, or else its English text.
func (l *Language) Translate(english string, phrase *job.Phrase) string {
	if phrase == nil || l.messages[phrase.Code] == "" {
		return english
	}
	var pairs []string
	for i, arg := range phrase.Args {
		pairs = append(pairs, "{"+strconv.Itoa(i+1)+"}", l.Translate(arg.Text, &arg))
	}
	// It replaces in one pass, so an argument that looks like a placeholder stays as it is.
	return strings.NewReplacer(pairs...).Replace(l.messages[phrase.Code])
}

// Message is Translate for a text that stands alone, and so makes a sentence of an English one.
func (l *Language) Message(english string, phrase *job.Phrase) string {
	if translated := l.Translate(english, phrase); translated != english {
		return translated
	}
	return Sentence(english)
}

// Fixed translates a text that is its own code, and returns any other as it is.
func (l *Language) Fixed(text string) string { return cmp.Or(l.texts[text], text) }

// Sentence begins a text with a capital, unless it begins with a name, which must keep its case.
func Sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if strings.ContainsFunc(first, func(r rune) bool { return !unicode.IsLetter(r) }) {
		return text
	}
	return wording.Capital(text)
}

// Number groups thousands.
func Number(n int64) string { return wording.Number(n) }
