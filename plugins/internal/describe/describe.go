// Package describe puts events and alerts into words, the same way for every built-in plugin.
package describe

import (
	"cmp"
	"iter"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/job"
)

// Message returns a log line itself, and a few words for other events.
func Message(e job.Event) string {
	switch {
	case e.Audit != nil:
		return e.Audit.Action + " " + e.Audit.Target
	case e.Kind != job.EventRun:
		return e.Text
	case e.Text == "":
		return "run " + string(e.State)
	}
	return "run " + string(e.State) + ": " + e.Text
}

// IsFailure reports whether the event is a run's bad end.
func IsFailure(e job.Event) bool {
	return e.Kind == job.EventRun && (e.State == job.Failed || e.State == job.TimedOut || e.State == job.Lost || e.State == job.Missed)
}

// Fields yields those of an event's text fields that are set, apart from what [Message] has.
func Fields(e job.Event) iter.Seq2[string, string] {
	var audit job.AuditEntry
	if e.Audit != nil {
		audit = *e.Audit
	}
	scheduled := ""
	if !e.ScheduledAt.IsZero() {
		scheduled = e.ScheduledAt.UTC().Format(time.RFC3339Nano)
	}
	return func(yield func(name, value string) bool) {
		for _, field := range [...][2]string{
			{"node", e.Node}, {"executor", cmp.Or(e.Executor, audit.Scope.Executor)}, {"job", cmp.Or(e.Job, audit.Scope.Job)},
			{"state", string(e.State)}, {"cause", string(e.Cause)}, {"scheduled_at", scheduled},
			{"actor", string(audit.Actor)}, {"address", audit.Address},
		} {
			if field[1] != "" && !yield(field[0], field[1]) {
				return
			}
		}
	}
}

// When says when an alert's matter happened.
func When(a job.Alert) string {
	const layout = "2006-01-02 15:04:05 UTC"
	if a.Count > 1 && a.FirstAt.Before(a.LastAt) {
		return a.FirstAt.UTC().Format(layout) + " to " + a.LastAt.UTC().Format(layout)
	}
	return a.LastAt.UTC().Format(layout)
}

// OneLine puts spaces for line breaks, and for whatever else would steer a display.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text)
}

// Quoted marks each line of a user's text, so that none can pass for another alert or its link.
func Quoted(text string) string {
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		lines = append(lines, strings.TrimRight("| "+OneLine(line), " "))
	}
	return strings.Join(lines, "\n")
}

// Cut shortens text to at most size bytes, between two characters, and marks the place.
func Cut(text string, size int) string {
	const mark = "…"
	if len(text) <= size {
		return text
	}
	end := size - len(mark)
	if end < 0 {
		return ""
	}
	for back := 1; back < utf8.UTFMax && end > 0 && !utf8.RuneStart(text[end]); back++ {
		end--
	}
	return text[:end] + mark
}
