package rules

import (
	"regexp"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

// A later version of traceparent may have more fields, which one that does not know them leaves off.
var traceParent = regexp.MustCompile(`^[0-9a-f]{2}(-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2})(-.*)?$`)

// encodeTrace drops what is malformed, as the W3C asks, and a state that does not fit.
func encodeTrace(t job.Trace) string {
	parts := traceParent.FindStringSubmatch(t.Parent)
	if parts == nil || t.Parent[:2] == "ff" || t.Parent[:2] == "00" && parts[2] != "" ||
		strings.Trim(t.Parent[3:35], "0") == "" || strings.Trim(t.Parent[36:52], "0") == "" {
		return ""
	}
	if len(t.State) > 340 || strings.ContainsFunc(t.State, func(r rune) bool { return r < ' ' || r > '~' }) {
		t.State = ""
	}
	return strings.TrimSpace("00" + parts[1] + " " + t.State)
}

func decodeTrace(text string) (t job.Trace) {
	t.Parent, t.State, _ = strings.Cut(text, " ")
	return t
}
