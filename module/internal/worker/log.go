package worker

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// maxUnsentLog bounds the log that an instance keeps while the scheduler is slow or away.
const maxUnsentLog = 32 << 20

// writeLog adds text to the attempt's log.
func (a *attempt) writeLog(text string) {
	text = work.Clip(text, math.MaxInt)
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsentLog += a.log.write(text, maxUnsentLog-p.unsentLog)
}

// runLog is the part of an attempt's log that is in no report yet. The methods
// that add to it return the number of bytes added.
type runLog struct {
	// offset is the number of bytes before unsent.
	offset  int
	unsent  []byte
	dropped int
	midLine bool
	closed  bool
}

// write drops text that needs more than room.
func (l *runLog) write(text string, room int) int {
	if min(len(text), l.left()) > room {
		l.dropped += max(1, strings.Count(text, "\n"))
		return 0
	}
	return l.noteDropped() + l.add(text)
}

// close ends the log. A goroutine that the handler left behind writes in vain.
func (l *runLog) close() int {
	added := l.noteDropped()
	l.closed = true
	return added
}

func (l *runLog) noteDropped() int {
	if l.dropped == 0 {
		return 0
	}
	note := fmt.Sprintf("[%d lines dropped: the scheduler could not take them in time]\n", l.dropped)
	if l.midLine {
		note = "\n" + note
	}
	l.dropped = 0
	return l.add(note)
}

// left is how much more the log may hold, with room kept for the mark.
func (l *runLog) left() int { return job.MaxLogBytes - len(work.CutMark) - l.offset - len(l.unsent) }

func (l *runLog) add(text string) int {
	if l.closed || text == "" {
		return 0
	}
	if left := l.left(); len(text) > left {
		text, l.closed = text[:work.RuneStart(text, left)]+work.CutMark, true
	}
	l.unsent = append(l.unsent, text...)
	l.midLine = !strings.HasSuffix(text, "\n")
	return len(text)
}

// next removes and returns up to limit bytes, in whole characters.
func (l *runLog) next(limit int) (offset int64, text string) {
	n := len(l.unsent)
	if n > limit {
		n = work.RuneStart(l.unsent, limit)
	}
	offset, text = int64(l.offset), string(l.unsent[:n])
	l.offset += n
	l.unsent = l.unsent[n:]
	if len(l.unsent) == 0 {
		l.unsent = nil
	}
	return offset, text
}

// logHandler writes records as "time LEVEL message key=value".
type logHandler struct {
	to   *attempt
	zone *time.Location
	// scopes replay WithAttrs and WithGroup, so that a run that logs nothing builds nothing.
	scopes []func(slog.Handler) slog.Handler
}

func (h *logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.with(func(inner slog.Handler) slog.Handler { return inner.WithAttrs(attrs) })
}

func (h *logHandler) WithGroup(name string) slog.Handler {
	return h.with(func(inner slog.Handler) slog.Handler { return inner.WithGroup(name) })
}

func (h *logHandler) with(scope func(slog.Handler) slog.Handler) slog.Handler {
	return &logHandler{to: h.to, zone: h.zone, scopes: append(slices.Clip(h.scopes), scope)}
}

func (h *logHandler) Handle(ctx context.Context, record slog.Record) error {
	// The text handler formats the attributes, behind a head that never varies.
	const head = `level=INFO msg=""`
	var attrs bytes.Buffer
	var text slog.Handler = slog.NewTextHandler(&attrs, nil)
	for _, scope := range h.scopes {
		text = scope(text)
	}
	bare := record
	bare.Time, bare.Level, bare.Message = time.Time{}, slog.LevelInfo, ""
	if err := text.Handle(ctx, bare); err != nil {
		return err
	}
	h.to.writeLog(fmt.Sprintf("%s %s %s%s", record.Time.In(h.zone).Format("2006-01-02T15:04:05.000Z07:00"),
		record.Level, record.Message, bytes.TrimPrefix(attrs.Bytes(), []byte(head))))
	return nil
}
