package yamlfile

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

func syntaxError(file string, data []byte, err error) error {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`).FindStringSubmatch(err.Error())
	line, problem := parts[1], parts[2]
	if line != "" {
		file += ":" + line
	}
	return job.Errorf(job.ErrInvalid, "%s: %s%s", file, problem, cmp.Or(pasteHint(data), hint(problem)))
}

// pasteHint names what a web page or a chat has left behind. The parser may notice it only lines later.
func pasteHint(data []byte) string {
	found := regexp.MustCompile("(?m)^(?:(```)|[ \\t]*(//)|[ -]*(?:\\w+:)?\u00a0)").FindSubmatchIndex(data)
	if found == nil {
		return ""
	}
	line := bytes.Count(data[:found[0]], []byte("\n")) + 1
	if fenced := found[2] >= 0; fenced {
		return fmt.Sprintf("; remove the ``` on line %d", line)
	}
	if comment := found[4] >= 0; comment {
		return fmt.Sprintf("; line %d begins with //, but a comment begins with #", line)
	}
	return fmt.Sprintf("; line %d has a no-break space (U+00A0) where an ordinary one belongs", line)
}

// hint names the usual cause of a complaint of the parser.
func hint(problem string) string {
	for _, known := range []struct{ words, fix string }{
		{"UTF-8", "save the file as UTF-8"},
		{"control characters", "save the file as UTF-8 text"},
		{"alphabetic or numeric", "put quotes around a value that begins with * or &, such as a cron expression"},
		{"cannot start any token", "indent with spaces, not tabs, and put quotes around a value that begins with @, ` or %"},
		{"tab character", "indent with spaces"},
		{"mapping values are not allowed", `check the indentation, and put quotes around a value that holds ": "`},
		{"expected ',' or", "close the bracket, and put quotes around a value inside it that holds any of , ? { } [ ]"},
		{"escape character", "use single quotes around a value that holds a backslash"},
		{"did not find expected", "check the indentation and the quotes from this line on"},
	} {
		if strings.Contains(problem, known.words) {
			return "; " + known.fix
		}
	}
	return ""
}
