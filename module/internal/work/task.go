// Package work defines what travels between the scheduler and those that run its attempts.
package work

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/job"
)

// Task is an attempt on its way to the instance that will run it.
type Task struct {
	AttemptID   int64
	RunID       int64
	JobID       int64
	Job         job.Ref
	ScheduledAt time.Time
	// Zone is the IANA name of the zone in which the handler sees ScheduledAt.
	Zone       string
	Attempt    int
	Shard      int
	Shards     int
	ShardParam string
	Params     string
	Timeout    time.Duration
	Trace      job.Trace
	// Exactly one of Handler and Script is set.
	Handler string
	Script  *job.Script
}

// Result is how an attempt ended.
type Result struct {
	AttemptID int64
	// State is Succeeded, Failed, TimedOut, Cancelled, Interrupted or Lost.
	State    job.State
	Text     string
	Progress job.Progress
	// StillRunning says that the handler has not returned, though its instance is leaving.
	StillRunning bool
	// ByStop says that the attempt was lost in an orderly stop, and so has not crashed anything.
	ByStop     bool
	NoRetry    bool
	RetryAfter time.Duration
}

// LogChunk is a stretch of an attempt's log. Sending one twice is harmless.
type LogChunk struct {
	AttemptID int64
	// Offset is the number of bytes of the log before Text.
	Offset int64
	Text   string
}

// Update is the progress of an attempt that is still running.
type Update struct {
	AttemptID int64
	Progress  job.Progress
}

// Report is what an instance has to tell the scheduler. An attempt's result
// never comes in an earlier report than the end of its log.
type Report struct {
	Logs    []LogChunk
	Updates []Update
	Results []Result
}

// Orders is what the scheduler has to tell an instance.
type Orders struct {
	Start []Task
	// Stop lists attempts to cancel.
	Stop []int64
}

// Offer is what an instance announces when it joins its executor.
type Offer struct {
	Identity
	// Address is the name that people see and that routing sorts by.
	Address   string
	Handlers  []string
	Languages []job.Language
	Labels    map[string]string
	Capacity  int
	// Jobs are the jobs that its code declares.
	Jobs []job.Definition
}

// CutMark ends output that was too long.
const CutMark = "\n[cut: over the size limit]"

// AsText replaces what a database refuses in a text column: NUL, and bytes that are not UTF-8.
func AsText(output string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(output, "\uFFFD"), "\x00", "\uFFFD")
}

// Clip makes output fit for storing: text of at most limit bytes.
func Clip(text string, limit int) string {
	text = AsText(text)
	if len(text) <= limit {
		return text
	}
	return text[:RuneStart(text, limit-len(CutMark))] + CutMark
}

// RuneStart returns where the character that holds byte i begins.
func RuneStart[T string | []byte](text T, i int) int {
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}
