package syslogsink

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/describe"
)

const (
	warning = 4
	notice  = 5
	info    = 6
)

// format makes messages. The fields go into the text, not into structured
// data, which the usual file formats of syslog servers leave out.
type format struct {
	facility int
	// origin is HOSTNAME, APP-NAME and PROCID.
	origin  string
	maxSize int
}

func newFormat(cfg Config) (format, error) {
	facilities := strings.Fields("kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ntp audit alert clock " +
		"local0 local1 local2 local3 local4 local5 local6 local7")
	machine, _ := os.Hostname()
	if !isWord(machine, 255) {
		machine = "-"
	}
	host, app := cmp.Or(cfg.Hostname, machine), cmp.Or(cfg.AppName, "belfry")
	f := format{
		facility: slices.Index(facilities, cmp.Or(cfg.Facility, "user")),
		origin:   fmt.Sprintf("%s %s %d", host, app, os.Getpid()),
		maxSize:  cmp.Or(cfg.MaxMessageBytes, 8000),
	}
	if cfg.Network == UDP {
		f.maxSize = cmp.Or(cfg.MaxMessageBytes, 2048)
	}
	switch {
	case f.facility < 0:
		return f, job.Invalid("facility", "%q is unknown; write one such as user, daemon, cron, or local0 to local7", cfg.Facility)
	case !isWord(host, 255):
		return f, job.Invalid("hostname", "it may have up to 255 ASCII characters, and no space")
	case !isWord(app, 48):
		return f, job.Invalid("app_name", "it may have up to 48 ASCII characters, and no space")
	case f.maxSize < 480 || f.maxSize > 65000:
		return f, job.Invalid("max_message_bytes", "it must be from 480 to 65000")
	}
	return f, nil
}

func isWord(text string, size int) bool {
	return text != "" && len(text) <= size && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// append puts the event's message into b, which must be empty. Quoting leaves no control character in it.
func (f format) append(b []byte, e job.Event) []byte {
	severity := info
	if describe.IsFailure(e) {
		severity = warning
	} else if e.Kind == job.EventAudit {
		severity = notice
	}
	b = fmt.Appendf(b, "<%d>1 %s %s %s - ", f.facility*8+severity, e.At.UTC().Format("2006-01-02T15:04:05.000000Z"), f.origin, e.Kind)
	if e.Run != 0 {
		b = fmt.Appendf(b, "run=%d ", e.Run)
	}
	if e.Attempt != 0 {
		b = fmt.Appendf(b, "attempt=%d ", e.Attempt)
	}
	const reserved = len(` msg="…"`)
	for name, value := range describe.Fields(e) {
		if longer := fmt.Appendf(b, "%s=%q ", name, value); len(longer)+reserved <= f.maxSize {
			b = longer
		}
	}
	b = append(b, "msg="...)
	text, room := describe.Message(e), f.maxSize-len(b)
	// Escapes make the text longer, so shrink it in proportion until it fits.
	for size := min(len(text), room); ; {
		quoted := strconv.Quote(describe.Cut(text, size))
		if len(quoted) <= room || size <= 0 {
			return append(b, quoted...)
		}
		size = size * room / len(quoted)
	}
}
