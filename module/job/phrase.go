package job

import (
	"errors"
	"fmt"
)

// Phrase is an error's message or a reason, in a form that can be translated.
type Phrase struct {
	// Text is the whole phrase in English.
	Text string `json:"text"`
	// Code is Text with a number in place of each argument, such as "there is no job {1}".
	// It is empty for a text that must stay as it is, such as a name.
	Code string `json:"code,omitempty"`
	// Args are the arguments, from {1} on.
	Args []Phrase `json:"args,omitempty"`
}

// Phrasef formats as [fmt.Sprintf] does. The code follows from the format, which must therefore be a constant.
// An argument that is a [*Phrase] or an [*Error] keeps its own code.
func Phrasef(format string, args ...any) *Phrase {
	p := &Phrase{Text: fmt.Sprintf(format, args...)}
	placeholders := make([]any, len(args))
	for i, arg := range args {
		placeholders[i] = placeholder{p, arg}
	}
	p.Code = fmt.Sprintf(format, placeholders...)
	if p.Code == "{1}" && len(p.Args) == 1 { // the format only passes its argument on
		return &p.Args[0]
	}
	return p
}

// Error returns the text, so that a phrase can serve as an error that has no kind yet.
func (p *Phrase) Error() string { return p.Text }

// placeholder has package fmt find a format's verbs. It prints as its number, and adds its value to the phrase.
type placeholder struct {
	phrase *Phrase
	value  any
}

func (p placeholder) Format(out fmt.State, verb rune) {
	arg := Phrase{Text: fmt.Sprintf(fmt.FormatString(out, verb), p.value)}
	// The texts differ if the verb has quoted or cut it, or if the error has been wrapped in more words.
	if inner := phraseIn(p.value); inner != nil && inner.Text == arg.Text {
		arg = *inner
	}
	p.phrase.Args = append(p.phrase.Args, arg)
	_, _ = fmt.Fprintf(out, "{%d}", len(p.phrase.Args)) // it writes to memory
}

func phraseIn(value any) *Phrase {
	err, _ := value.(error)
	if e, _ := errors.AsType[*Error](err); e != nil {
		return e.Phrase
	}
	phrase, _ := errors.AsType[*Phrase](err)
	return phrase
}
