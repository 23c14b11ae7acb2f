package work

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/job"
)

// xxlJobLimit is how many UTF-16 units of a message XXL-JOB's Java executor keeps. It adds three dots.
const xxlJobLimit = 50_000

// HiddenMark ends a result in which a secret has been hidden. [job.Hidden] alone proves nothing, since any text may have that word.
const HiddenMark = "\n[a header's value is hidden in this result]"

// notTextMark ends a result in which bytes have been replaced.
const notTextMark = "\n[bytes that are not text are replaced in this result]"

// Storable returns the result with its text clipped. A success whose text that alters is marked, so that no step uses it.
func (r Result) Storable() Result {
	isText := utf8.ValidString(r.Text) && !strings.Contains(r.Text, "\x00")
	if r.State == job.Succeeded && !isText && WhyCut(r.Text) == "" {
		r.Text += notTextMark
	}
	r.Text = Clip(r.Text, job.MaxResultBytes)
	return r
}

var brokeOff = regexp.MustCompile(`^\n\[(the (?:reply|line) broke off: .*)\]$`)

// WhyCut says why a result is not all that its job put out. It is empty for a whole one. It goes by the
// text alone, because executors cut results before they send them.
func WhyCut(result string) string {
	// Only hiding a secret makes a cut text shorter than the limit.
	filled := len(result) > job.MaxResultBytes-utf8.UTFMax || strings.Contains(result, job.Hidden)
	if filled && strings.HasSuffix(result, CutMark) {
		return fmt.Sprintf("it was cut at the limit of %d bytes", job.MaxResultBytes)
	}
	if len(result) > xxlJobLimit && strings.HasSuffix(result, "...") && len(utf16.Encode([]rune(result))) == xxlJobLimit+len("...") {
		return fmt.Sprintf("its XXL-JOB executor cut it at the limit of %d characters", xxlJobLimit)
	}
	if strings.HasSuffix(result, HiddenMark) {
		return "it quoted the value of a request's header, which was replaced by " + job.Hidden
	}
	if strings.HasSuffix(result, notTextMark) {
		return "it had a NUL or bytes that are not UTF-8, which were replaced"
	}
	lastLine := result[max(0, strings.LastIndexByte(result, '\n')):]
	if match := brokeOff.FindStringSubmatch(lastLine); match != nil {
		return match[1]
	}
	return ""
}
