package sim

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
)

// A run is traced only if somebody reads the trace, since a replay can make it at any time.

// event counts a statement, a message, or the start or end of a handler, and traces it with the ids that it concerns.
func (w *world) event(p *process, what string, ids ...int64) {
	w.events++
	if w.trace == nil {
		return
	}
	if len(ids) > 0 {
		what += " " + strings.Trim(fmt.Sprint(slices.Sorted(slices.Values(slices.Clone(ids)))), "[]")
	}
	w.note(p, "%s", what)
}

// note traces what is no event.
func (w *world) note(p *process, format string, args ...any) {
	if w.trace != nil {
		w.trace(fmt.Sprintf("%10.5f %-8s %s", w.now.Seconds(), p.name, fmt.Sprintf(format, args...)))
	}
}

// concerns reports whether a line of the trace names one of the ids, a fault or a violation.
func concerns(line string, ids []int64) bool {
	words := strings.Fields(line)
	named := func(id int64) bool { return slices.Contains(words, fmt.Sprint(id)) }
	return words[1] == "world" || slices.ContainsFunc(ids, named)
}

// nodeLog puts a node's warnings and errors in the trace.
type nodeLog struct {
	world   *world
	process *process
}

func (w *world) newLog(p *process) logrus.FieldLogger {
	return &logrus.Logger{Out: io.Discard, Formatter: nodeLog{w, p}, Level: logrus.WarnLevel}
}

func (l nodeLog) Format(entry *logrus.Entry) ([]byte, error) {
	err, _ := entry.Data[logrus.ErrorKey].(error)
	l.world.checkNoPanic(l.process, err)
	l.world.note(l.process, "logs: %s %v", entry.Message, entry.Data)
	return nil, nil
}
