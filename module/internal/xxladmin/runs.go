package xxladmin

import (
	"cmp"
	"html"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// runReply's messages are HTML, as clients take them for that.
type runReply struct {
	ID          int64   `json:"id"`
	GroupID     int64   `json:"jobGroup"`
	JobID       int64   `json:"jobId"`
	Address     string  `json:"executorAddress"`
	Handler     string  `json:"executorHandler"`
	Params      string  `json:"executorParam"`
	Shard       *string `json:"executorShardingParam"`
	RetriesLeft int     `json:"executorFailRetryCount"`
	TriggerTime date    `json:"triggerTime"`
	TriggerCode int     `json:"triggerCode"`
	TriggerText string  `json:"triggerMsg"`
	HandleTime  date    `json:"handleTime"`
	HandleCode  int     `json:"handleCode"`
	HandleText  string  `json:"handleMsg"`
	AlarmStatus int     `json:"alarmStatus"`
}

func replyOfRun(r service.XXLRun) runReply {
	reply := runReply{
		ID: r.ID, GroupID: r.GroupID, JobID: r.JobID, Address: r.Address, Handler: r.Handler, Params: r.Params,
		TriggerTime: date(r.ScheduledAt), TriggerCode: xxljob.CodeSuccess, TriggerText: html.EscapeString(r.Reason),
		HandleTime: date(r.EndedAt), HandleText: html.EscapeString(r.Result),
	}
	switch r.State {
	case job.Waiting:
		reply.TriggerCode = 0
	case job.Skipped, job.Missed:
		reply.TriggerCode, reply.HandleTime = xxljob.CodeFailure, date{}
	case job.Running:
	case job.Succeeded:
		reply.HandleCode = xxljob.CodeSuccess
	case job.TimedOut:
		reply.HandleCode = xxljob.CodeTimeout
	default:
		reply.HandleCode = xxljob.CodeFailure
	}
	return reply
}

func listRuns(r *request) (payload, error) {
	q := service.XXLRunQuery{GroupID: int64(r.number(0, "jobGroup")), JobID: int64(r.number(0, "jobId")), XXLPage: r.page()}
	q.States = map[int][]job.State{
		1: {job.Succeeded},
		2: {job.Failed, job.TimedOut, job.Cancelled, job.Lost, job.Skipped, job.Missed},
		3: {job.Waiting, job.Running},
	}[r.number(0, "logStatus")]
	if span := strings.TrimSpace(r.text("filterTime")); span != "" {
		first, last, _ := strings.Cut(span, " - ")
		from, badFrom := time.ParseInLocation(time.DateTime, first, r.admin.Zone())
		to, badTo := time.ParseInLocation(time.DateTime, last, r.admin.Zone())
		q.From, q.To = from, to.Add(time.Second)
		if cmp.Or(badFrom, badTo) != nil {
			r.fail("filterTime", "write it like 2027-03-01 00:00:00 - 2027-03-01 23:59:59")
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	runs, seen, err := r.admin.Runs(r.ctx, q)
	return paged(r.fields, convert.Each(runs, replyOfRun), seen), err
}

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
		page, err := r.admin.ReadLog(r.ctx, q)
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

func killRun(r *request) (payload, error) {
	id := r.id("id")
	if r.err != nil {
		return nil, r.err
	}
	_, err := r.admin.CancelRun(r.ctx, id)
	return nil, err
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
