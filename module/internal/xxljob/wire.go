// Package xxljob speaks the wire protocol of XXL-JOB executors, from version
// 2.2 on: Client calls them and Handler answers them. It holds no state and
// makes no scheduling decision.
package xxljob

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/internal/work"
)

// Codes in replies and results. Some executors have failure codes of their
// own, so anything but CodeSuccess is a failure.
const (
	CodeSuccess = 200
	CodeFailure = 500
	CodeTimeout = 502
)

const (
	tokenHeader   = "XXL-JOB-ACCESS-TOKEN"
	appNameHeader = "XXL-JOB-APPNAME"

	maxAddressBytes = 255
)

// A Refusal is a definite no: the other side understood the call and did not
// act on it.
type Refusal struct {
	Message string

	status int // the HTTP status, when that was the refusal
	code   int // the reply's code otherwise
}

func (r *Refusal) Error() string { return r.Message }

// CheckAddress returns a *Refusal unless address can be an executor's base URL.
func CheckAddress(address string) error {
	if len(address) > maxAddressBytes {
		return &Refusal{Message: fmt.Sprintf("the executor's address is longer than %d bytes", maxAddressBytes)}
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || !isHTTP(u):
		return &Refusal{Message: "the executor's address must be an http or https URL, such as http://10.0.0.5:9999/"}
	case u.User != nil || strings.ContainsAny(address, "?#"):
		return &Refusal{Message: "the executor's address must have no user name, password, query or fragment"}
	}
	return nil
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// A Result is how an attempt ended.
type Result struct {
	LogID   int64
	Code    int
	Message string // untrusted, of any length, often HTML, and not always text
}

// callback is a result on the wire: 2.2 nests it, later versions do not, and
// third parties send both forms.
type callback struct {
	LogID   int64  `json:"logId"`
	Code    int    `json:"handleCode"`
	Message output `json:"handleMsg"`
	Nested  struct {
		Code    int    `json:"code"`
		Message output `json:"msg"`
	} `json:"executeResult"`
}

func (c callback) result() Result {
	return Result{
		LogID:   c.LogID,
		Code:    cmp.Or(c.Code, c.Nested.Code),
		Message: string(cmp.Or(c.Message, c.Nested.Message)),
	}
}

// output is a message on the wire. Any JSON value other than a string or null
// stands for itself, because pyxxl sends whatever the handler returned.
// If it was not text, it is still not, so that the result gets its mark when it is stored.
type output string

// wholePairs matches a JSON string that has no half of a surrogate pair.
var wholePairs = regexp.MustCompile(`(?i)^(?:[^\\]|\\[^u]|\\u(?:[^d]|d[0-7]|d[89ab]..\\ud[c-f]))*$`)

func (o *output) UnmarshalJSON(value []byte) error {
	var s string
	switch value[0] {
	case 'n':
	case '"':
		if err := json.Unmarshal(value, &s); err != nil {
			return err
		}
		// The decoder replaces bad bytes and half pairs in silence. A NUL keeps the trace of that.
		if strings.Contains(s, "\uFFFD") && (!utf8.Valid(value) || !wholePairs.Match(value)) {
			s = strings.Replace(s, "\uFFFD", "\x00", 1)
		}
	default:
		s = string(value)
	}
	*o = output(s)
	return nil
}

// text is output that is never a result, and so is made fit for storing at once.
type text string

func (t *text) UnmarshalJSON(value []byte) error {
	var o output
	err := o.UnmarshalJSON(value)
	*t = text(work.AsText(string(o)))
	return err
}

func isArray(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(body), []byte("["))
}

var errTooLarge = errors.New("too large")

// readAtMost reads all of r. If that is more than limit bytes, it returns the
// first of them with errTooLarge.
func readAtMost(r io.Reader, limit int) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(body) > limit {
		return body[:limit], fmt.Errorf("%w: the limit is %d MiB", errTooLarge, limit>>20)
	}
	return body, err
}
