package xxladmin

import (
	"html"
	"strings"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/job"
)

type logReply struct {
	From    int    `json:"fromLineNum"`
	To      int    `json:"toLineNum"`
	Content string `json:"logContent"`
	End     bool   `json:"end"`
}

// readLog gives whole lines, and a last one without its end only once nothing can follow. The client asks again from To+1.
func readLog(r *request) (payload, error) {
	const enough = 1 << 20
	q, reply := job.LogQuery{RunID: r.id("logId")}, logReply{From: max(1, r.number(1, "fromLineNum"))}
	if r.err != nil {
		return nil, r.err
	}
	var content strings.Builder
	for rest, lines := "", 0; ; {
		page, err := r.runs.ReadLog(r.ctx, q)
		if err != nil {
			return nil, err
		}
		for _, part := range page.Parts {
			rest += part.Text
		}
		rest = breakLines(rest, enough)
		whole := rest[:strings.LastIndexByte(rest, '\n')+1]
		if page.Complete {
			whole = rest
		}
		for line := range strings.Lines(whole) {
			lines++
			if lines >= reply.From {
				content.WriteString(html.EscapeString(line))
			}
		}
		rest, q.Token = rest[len(whole):], page.Token
		if page.Complete || len(page.Parts) == 0 || content.Len() >= enough {
			reply.To, reply.Content, reply.End = max(lines, reply.From-1), content.String(), page.Complete
			return reply, nil
		}
	}
}

func clearLog(*request) (payload, error) {
	return nil, job.Errorf(job.ErrRefused, "runs are not cleared on request; each job's retention removes them, by default after 30 days")
}

// breakLines splits the lines that are longer than limit, so that a log without line breaks is not held whole.
func breakLines(text string, limit int) string {
	var broken strings.Builder
	for line := range strings.Lines(text) {
		for len(line) > limit {
			end := limit
			for end > limit-utf8.UTFMax && !utf8.RuneStart(line[end]) {
				end--
			}
			broken.WriteString(line[:end] + "\n")
			line = line[end:]
		}
		broken.WriteString(line)
	}
	return broken.String()
}
