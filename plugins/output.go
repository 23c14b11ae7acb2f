package plugins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sirupsen/logrus"
)

const maxLine = 16 << 10

// output logs each line that a plugin writes to one of its streams.
type output struct {
	log logrus.FieldLogger
	// divert, if set, may take a line that is not for the log.
	divert func(line string) bool

	line []byte
	// crashing is set from the first line of a Go program's crash, which then stays its last words.
	crashing    bool
	lastMessage string
}

func (o *output) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		o.line = append(o.line, piece[:min(len(piece), maxLine-len(o.line))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			o.flush()
		}
	}
	return len(data), nil
}

func (o *output) flush() {
	line := strings.TrimRight(string(o.line), "\r\n")
	o.line = o.line[:0]
	if line == "" || o.divert != nil && o.divert(line) {
		return
	}
	level, message, fields := parse(line)
	if !o.crashing && level <= logrus.InfoLevel {
		o.lastMessage = fmt.Sprintf("%.200s", message)
		o.crashing = strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	}
	if o.crashing {
		level = logrus.ErrorLevel
	}
	o.log.WithFields(fields).Log(level, message)
}

// parse understands the JSON of slog, logrus and hclog. Any other line is a message of level info.
func parse(line string) (logrus.Level, string, logrus.Fields) {
	var fields logrus.Fields
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber() // ids are not to be printed as floats
	if decoder.Decode(&fields) != nil || decoder.More() {
		return logrus.InfoLevel, line, nil
	}
	take := func(key string) string {
		text, _ := fields[key].(string)
		delete(fields, key)
		return text
	}
	message := cmp.Or(take("msg"), take("@message"))
	if message == "" {
		return logrus.InfoLevel, line, nil
	}
	level, err := logrus.ParseLevel(cmp.Or(take("level"), take("@level")))
	if err != nil {
		level = logrus.InfoLevel
	}
	for _, ours := range []string{"time", "@timestamp", "plugin"} {
		delete(fields, ours)
	}
	// At its gravest level, logrus would panic in the host.
	return max(level, logrus.ErrorLevel), message, fields
}
