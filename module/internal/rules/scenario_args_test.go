package rules_test

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var wordPattern = regexp.MustCompile(`(?:[^\s"]|"[^"]*")+`)

// args are what follows a command's name. Reading one uses it up, so that a mistyped one is left over and reported.
type args struct {
	words []string
	// body has the indented lines below the command.
	body []string
	// err is the first mistake.
	err error
}

func parseArgs(line string, body []string) *args {
	a := &args{body: body}
	for _, word := range wordPattern.FindAllString(line, -1) {
		a.words = append(a.words, strings.ReplaceAll(word, `"`, ""))
	}
	return a
}

func (a *args) fail(err error) { a.err = cmp.Or(a.err, err) }

// next returns the first word that is left.
func (a *args) next() string {
	if len(a.words) == 0 {
		a.fail(errors.New("a word is missing"))
		return ""
	}
	word := a.words[0]
	a.words = a.words[1:]
	return word
}

func (a *args) flag(name string) bool {
	n := slices.Index(a.words, name)
	if n >= 0 {
		a.words = slices.Delete(a.words, n, n+1)
	}
	return n >= 0
}

// text returns the value of name=value, or "".
func (a *args) text(name string) string {
	for n, word := range a.words {
		value, found := strings.CutPrefix(word, name+"=")
		if found {
			a.words = slices.Delete(a.words, n, n+1)
			return value
		}
	}
	return ""
}

func (a *args) list(name string) []string {
	return strings.FieldsFunc(a.text(name), func(r rune) bool { return r == ',' })
}

func (a *args) number(name string, usual int) int {
	n, err := strconv.Atoi(cmp.Or(a.text(name), strconv.Itoa(usual)))
	a.fail(err)
	return n
}

func (a *args) duration(text string) time.Duration {
	d, err := time.ParseDuration(cmp.Or(text, "0"))
	a.fail(err)
	return d
}

// timeOfDay reads a time such as 09:30:00 on the first day. Without one it returns the zero time.
func (a *args) timeOfDay(name string) time.Time {
	text := a.text(name)
	if text == "" {
		return time.Time{}
	}
	at, err := time.Parse(time.DateTime, start.Format(time.DateOnly)+" "+text)
	a.fail(err)
	return at
}

// check returns the first mistake in the command.
func (a *args) check() error {
	if a.err == nil && len(a.words)+len(a.body) > 0 {
		return fmt.Errorf("cannot use %q", slices.Concat(a.words, a.body))
	}
	return a.err
}
