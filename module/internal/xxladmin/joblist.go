package xxladmin

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/paging"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

// jobReply has the fields of all versions: jobCron is 2.2's, and name is 3.5's.
type jobReply struct {
	ID           int64  `json:"id"`
	GroupID      int64  `json:"jobGroup"`
	Description  string `json:"jobDesc"`
	Name         string `json:"name"`
	Author       string `json:"author"`
	AlarmEmails  string `json:"alarmEmail"`
	ScheduleType string `json:"scheduleType"`
	ScheduleConf string `json:"scheduleConf"`
	Cron         string `json:"jobCron"`
	Misfire      string `json:"misfireStrategy"`
	Route        string `json:"executorRouteStrategy"`
	Handler      string `json:"executorHandler"`
	Params       string `json:"executorParam"`
	Block        string `json:"executorBlockStrategy"`
	Timeout      int    `json:"executorTimeout"`
	Retries      int    `json:"executorFailRetryCount"`
	GlueType     string `json:"glueType"`
	GlueSource   string `json:"glueSource"`
	GlueRemark   string `json:"glueRemark"`
	GlueUpdated  date   `json:"glueUpdatetime"`
	Children     string `json:"childJobId"`
	Status       int    `json:"triggerStatus"`
	LastTime     int64  `json:"triggerLastTime"`
	NextTime     int64  `json:"triggerNextTime"`
	AddTime      date   `json:"addTime"`
	UpdateTime   date   `json:"updateTime"`
}

func replyOfJob(j job.XXLInfo, lastAt time.Time) jobReply {
	return jobReply{
		ID: j.ID, GroupID: j.GroupID, Description: j.Description, Name: j.Description, Author: j.Author, AlarmEmails: j.AlarmEmails,
		ScheduleType: j.ScheduleType, ScheduleConf: j.ScheduleConf, Cron: j.ScheduleConf, Misfire: j.Misfire,
		Route: j.Route, Handler: j.Handler, Params: j.Params, Block: j.Block, Timeout: j.TimeoutSeconds, Retries: j.Retries,
		GlueType: j.GlueType, GlueSource: j.GlueSource, GlueUpdated: date(j.GlueUpdatedAt), Children: j.Children,
		Status: oneIf(j.Started), LastTime: millis(lastAt), NextTime: millis(j.NextAt),
	}
}

// jobQuery selects jobs. Zero fields select all.
type jobQuery struct {
	GroupID int64
	Started *bool
	// Description, Handler and Author are parts of those.
	Description, Handler, Author string
	page
}

func listJobs(r *request) (payload, error) {
	q := jobQuery{
		GroupID: int64(r.number(0, "jobGroup")), page: r.page(),
		Description: r.text("jobDesc", "name"), Handler: r.text("executorHandler"), Author: r.text("author"),
	}
	// A starter that has lost its group's id sends it empty, and would take another group's job for its own.
	if r.values.Has("jobGroup") {
		r.required("jobGroup")
	}
	status := r.number(-1, "triggerStatus")
	if status >= 0 {
		q.Started = new(status == 1)
	}
	jobs, total, err := r.findJobs(q)
	return paged(r.fields, jobs, total), err
}

func listJobsOfGroup(r *request) (payload, error) {
	q := jobQuery{GroupID: r.id("jobGroup"), page: page{size: math.MaxInt32}}
	jobs, _, err := r.findJobs(q)
	return append([]jobReply{}, jobs...), err
}

// findJobs returns a page of jobs, highest id first, and how many there are in all.
func (r *request) findJobs(q jobQuery) ([]jobReply, int, error) {
	if r.err != nil {
		return nil, 0, r.err
	}
	scope, err := r.groupScope(q.GroupID)
	if err != nil {
		return nil, 0, err
	}
	within, err := r.call.RequireScopes(r.ctx, scope, job.MayRead)
	if err != nil {
		return nil, 0, err
	}
	names, err := store.Get(r.ctx, r.call.Engine.Store, func(db *store.Conn) ([]store.JobHandler, error) { return db.HandlersWithin(within) })
	if err != nil {
		return nil, 0, err
	}
	var ids []int64
	for _, row := range names {
		if q.Handler == "" || containsFold(row.Handler, q.Handler) {
			ids = append(ids, row.ID)
		}
	}
	groupID := r.groupIDs(q.GroupID)
	if q.Started != nil || q.Description+q.Author != "" { // only these filters need every definition read
		ids, err = r.filterJobs(ids, q, groupID)
		if err != nil {
			return nil, 0, err
		}
	}
	total := len(ids)
	ids = cutAt(ids, q.page)
	sizes, err := r.jobSizes(ids)
	if err == nil {
		err = r.reservePage(sizes)
	}
	if err != nil {
		return nil, 0, err
	}
	jobs, err := budget.Reply(r.ctx, func() ([]jobReply, error) { return r.describeJobs(ids, groupID) })
	return jobs, total, err
}

func (r *request) jobSizes(ids []int64) ([]store.Size, error) {
	return store.Get(r.ctx, r.call.Engine.Store, func(db *store.Conn) ([]store.Size, error) { return db.JobSizes(ids) })
}

// filterJobs returns the jobs that a query's filters pass. It reads a page of them at a time.
func (r *request) filterJobs(ids []int64, q jobQuery, groupID func(int64) int64) (passed []int64, _ error) {
	sizes, err := r.jobSizes(ids)
	for err == nil && len(sizes) > 0 {
		count := paging.FitSizes(sizes, min(len(sizes), 200))
		var some []jobReply
		some, err = r.describeJobs(store.IDs(sizes[:count]), groupID)
		for _, j := range some {
			if (q.Started == nil || oneIf(*q.Started) == j.Status) && containsFold(j.Description, q.Description) && containsFold(j.Author, q.Author) {
				passed = append(passed, j.ID)
			}
		}
		sizes = sizes[count:]
	}
	return passed, err
}

func (r *request) describeJobs(ids []int64, groupID func(int64) int64) (jobs []jobReply, err error) {
	var rows []*store.Job
	var states map[int64]rules.JobState
	err = r.call.Read(r.ctx, func(db *store.Conn) (err error) {
		rows, err = db.Jobs(ids)
		if err == nil {
			states, err = catalog.StatesOf(db, ids)
		}
		return err
	})
	slices.SortFunc(rows, func(a, b *store.Job) int { return cmp.Compare(b.ID, a.ID) })
	for _, row := range rows {
		d, badSpec := catalog.RedactedDefinition(row)
		state, j := states[row.ID], xxlmap.Info(d)
		j.ID, j.GroupID, j.GlueUpdatedAt = row.ID, groupID(row.ExecutorID), service.Time(row.ScriptAt)
		j.Started, j.NextAt = state.Halt == 0 && len(d.Schedules) > 0, service.Time(state.NextDue())
		if len(d.Then) > 0 {
			j.Children = strings.Join(strings.Split(row.Links, ",")[:min(len(d.Then), len(row.LinkIDs()))], ",")
		}
		jobs = append(jobs, replyOfJob(j, service.Time(state.FiredAt)))
		err = cmp.Or(err, badSpec)
	}
	return jobs, err
}
