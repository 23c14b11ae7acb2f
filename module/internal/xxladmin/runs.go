package xxladmin

import (
	"html"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/runs"
	"github.com/belfryhq/belfry/module/internal/store"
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

// replyOfRun leaves out the job and its group.
func replyOfRun(r job.RunInfo) runReply {
	reply := runReply{
		ID: r.ID, Params: r.Params,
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

// maxRuns is how far a list of runs can be paged by position, which means reading all that come before.
const maxRuns = 10_000

// listRuns returns a page of runs, newest first. Nothing counts a whole history, so the total stops at one past the page's end.
func listRuns(r *request) (payload, error) {
	groupID, jobID, wanted := int64(r.number(0, "jobGroup")), int64(r.number(0, "jobId")), r.page()
	states := statesOf(r.number(0, "logStatus"))
	from, to := r.timeSpan("filterTime", r.call.Engine.Zone)
	if r.err != nil {
		return nil, r.err
	}
	scope, err := r.groupScope(groupID)
	if jobID > 0 {
		var ref job.Ref
		ref, err = r.jobByID(jobID, job.MayRead)
		scope, groupID = job.Scope(ref), 0
	}
	if err != nil {
		return nil, err
	}
	needed := max(wanted.offset, 0) + max(wanted.size, 0) + 1
	var keys []store.RunKey
	for _, state := range states {
		query := job.RunQuery{Executor: scope.Executor, Job: scope.Job, State: state, From: from, To: to}
		some, err := r.visibleRunKeys(query, min(needed, maxRuns+1))
		if err != nil {
			return nil, err
		}
		keys = append(keys, some...)
	}
	total := min(len(keys), needed)
	if total > maxRuns && needed > maxRuns+1 {
		return nil, job.Invalid("", "a list ends after %d runs; narrow it with filterTime", maxRuns)
	}
	slices.SortFunc(keys, store.NewestFirst)
	replies, err := budget.Reply(r.ctx, func() ([]runReply, error) { return r.describeRuns(cutAt(keys, wanted), r.groupIDs(groupID)) })
	return paged(r.fields, replies, total), err
}

// statesOf returns the states that a value of logStatus selects. The empty state selects all.
func statesOf(logStatus int) []job.State {
	switch logStatus {
	case 1:
		return []job.State{job.Succeeded}
	case 2:
		return []job.State{job.Failed, job.TimedOut, job.Cancelled, job.Lost, job.Skipped, job.Missed}
	case 3:
		return []job.State{job.Waiting, job.Running}
	}
	return []job.State{""}
}

// visibleRunKeys returns the first n of a list, without the runs of deleted jobs.
func (r *request) visibleRunKeys(q job.RunQuery, n int) (shown []store.RunKey, _ error) {
	var before [2]int64
	for len(shown) < n {
		limit := min(max(n-len(shown), 100), 1000)
		keys, err := runs.Keys(r.ctx, r.call, q, before, limit)
		if err != nil {
			return nil, err
		}
		gone, err := store.Get(r.ctx, r.call.Engine.Store, func(db *store.Conn) ([]int64, error) { return db.RunsOfDeletedJobs(store.IDsOfRuns(keys)) })
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			before = [2]int64{key.ScheduledAt, key.ID}
			if !slices.Contains(gone, key.ID) {
				shown = append(shown, key)
			}
		}
		if len(keys) < limit {
			break
		}
	}
	return shown[:min(len(shown), n)], nil
}

func (r *request) describeRuns(keys []store.RunKey, groupID func(int64) int64) (replies []runReply, err error) {
	sizes, err := store.Get(r.ctx, r.call.Engine.Store, func(db *store.Conn) ([]store.Size, error) { return db.RunSizes(store.IDsOfRuns(keys)) })
	if err == nil {
		err = r.reservePage(sizes)
	}
	if err != nil {
		return nil, err
	}
	var infos []job.RunInfo
	rowOf, handlers := map[int64]*rules.Run{}, map[int64]string{}
	err = r.call.Read(r.ctx, func(db *store.Conn) error {
		rows, err := db.ListRuns(store.IDs(sizes))
		if err != nil {
			return err
		}
		var jobIDs []int64
		for _, row := range rows {
			rowOf[row.ID] = row
			jobIDs = append(jobIDs, row.JobID)
		}
		names, err := db.JobNames(jobIDs)
		if err != nil {
			return err
		}
		for _, row := range names {
			handlers[row.ID] = row.Handler
		}
		infos, err = runs.Describe(db, rows, false)
		return err
	})
	for _, info := range infos {
		row := rowOf[info.ID]
		reply := replyOfRun(info)
		reply.JobID, reply.GroupID, reply.Address, reply.Handler = row.JobID, groupID(row.ExecutorID), row.Address, handlers[row.JobID]
		replies = append(replies, reply)
	}
	return replies, err
}

func killRun(r *request) (payload, error) {
	id := r.id("id")
	if r.err != nil {
		return nil, r.err
	}
	_, err := r.runs.CancelRun(r.ctx, id)
	return nil, err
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
