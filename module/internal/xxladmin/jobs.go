package xxladmin

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

// date is null if it is zero, and otherwise in the one form that Jackson, fastjson and Hutool all read as a java.util.Date.
type date time.Time

func (d date) MarshalJSON() ([]byte, error) {
	if time.Time(d).IsZero() {
		return []byte("null"), nil
	}
	return time.Time(d).UTC().AppendFormat(nil, `"2006-01-02T15:04:05.000-07:00"`), nil
}

func millis(t time.Time) int64 { return max(0, t.UnixMilli()) }

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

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

func replyOfJob(j service.XXLJob) jobReply {
	return jobReply{
		ID: j.ID, GroupID: j.GroupID, Description: j.Description, Name: j.Description, Author: j.Author, AlarmEmails: j.AlarmEmails,
		ScheduleType: j.ScheduleType, ScheduleConf: j.ScheduleConf, Cron: j.ScheduleConf, Misfire: j.Misfire,
		Route: j.Route, Handler: j.Handler, Params: j.Params, Block: j.Block, Timeout: j.TimeoutSeconds, Retries: j.Retries,
		GlueType: j.GlueType, GlueSource: j.GlueSource, GlueUpdated: date(j.GlueUpdatedAt), Children: j.Children,
		Status: oneIf(j.Started), LastTime: millis(j.LastAt), NextTime: millis(j.NextAt),
	}
}

// schedule reads what version 2.2 calls by the given name, if the later fields are missing.
func (f *fields) schedule(oldName string) (kind, conf string) {
	if f.text("scheduleType") == "" && f.text(oldName) != "" {
		return "CRON", f.text(oldName)
	}
	return f.required("scheduleType"), f.text("scheduleConf")
}

func (f *fields) job() job.XXLInfo {
	x := job.XXLInfo{
		GroupID: int64(f.number(0, "jobGroup")), Description: f.required("jobDesc", "name"), Author: f.text("author"),
		AlarmEmails: f.text("alarmEmail"), Children: f.text("childJobId"), Misfire: f.text("misfireStrategy"),
		Route: f.required("executorRouteStrategy"), Block: f.required("executorBlockStrategy"),
		Handler: f.text("executorHandler"), Params: f.text("executorParam"),
		TimeoutSeconds: f.number(0, "executorTimeout"), Retries: f.number(0, "executorFailRetryCount"),
		GlueType: f.text("glueType"), GlueSource: f.text("glueSource"), Started: f.number(0, "triggerStatus") == 1,
	}
	x.ScheduleType, x.ScheduleConf = f.schedule("jobCron")
	return x
}

func listJobs(r *request) (payload, error) {
	q := service.XXLJobQuery{
		GroupID: int64(r.number(0, "jobGroup")), XXLPage: r.page(),
		Description: r.text("jobDesc", "name"), Handler: r.text("executorHandler"), Author: r.text("author"),
	}
	// A starter that has lost its group's id sends it empty, and would take another group's job for its own.
	if r.values.Has("jobGroup") {
		r.required("jobGroup")
	}
	if status := r.number(-1, "triggerStatus"); status >= 0 {
		q.Started = new(status == 1)
	}
	if r.err != nil {
		return nil, r.err
	}
	jobs, total, err := r.admin.Jobs(r.ctx, q)
	return paged(r.fields, convert.Each(jobs, replyOfJob), total), err
}

func listJobsOfGroup(r *request) (payload, error) {
	q := service.XXLJobQuery{GroupID: r.id("jobGroup"), XXLPage: service.XXLPage{Size: math.MaxInt32}}
	if r.err != nil {
		return nil, r.err
	}
	jobs, _, err := r.admin.Jobs(r.ctx, q)
	return append([]jobReply{}, convert.Each(jobs, replyOfJob)...), err
}

func addJob(r *request) (payload, error) {
	x := r.job()
	x.GroupID, x.GlueType = r.id("jobGroup"), r.required("glueType")
	if r.err != nil {
		return nil, r.err
	}
	id, err := r.admin.AddJob(r.ctx, x)
	return strconv.FormatInt(id, 10), err
}

func updateJob(r *request) (payload, error) {
	r.required("jobGroup")
	return nil, r.update(true)
}

// updateJobButChildren is for callers who have no field for them, nor for the group.
func updateJobButChildren(r *request) (payload, error) { return nil, r.update(false) }

func (r *request) update(withChildren bool) error {
	x := r.job()
	x.ID = r.id("id")
	if r.err != nil {
		return r.err
	}
	return r.admin.UpdateJob(r.ctx, x, withChildren)
}

func saveScript(r *request) (payload, error) {
	id, source, remark := r.id("id"), r.text("glueSource"), r.text("glueRemark")
	if r.err != nil {
		return nil, r.err
	}
	return nil, r.admin.SaveScript(r.ctx, id, source, remark)
}

// onJob calls the API for the job that a request names.
func (r *request) onJob(p job.Permission, call func(job.Ref) error) error {
	id := r.id("id")
	if r.err != nil {
		return r.err
	}
	ref, err := r.admin.Job(r.ctx, id, p)
	if err != nil {
		return err
	}
	return call(ref)
}

func deleteJob(r *request) (payload, error) {
	err := r.onJob(job.MayEdit, func(ref job.Ref) error { return r.admin.DeleteJob(r.ctx, ref) })
	if errors.Is(err, job.ErrNotFound) {
		return nil, nil
	}
	return nil, err
}

func startJob(r *request) (payload, error) {
	return nil, r.onJob(job.MayPause, func(ref job.Ref) error { return r.admin.ResumeJob(r.ctx, ref) })
}

func stopJob(r *request) (payload, error) {
	return nil, r.onJob(job.MayPause, func(ref job.Ref) error { return r.admin.PauseJob(r.ctx, ref) })
}

func triggerJob(r *request) (payload, error) {
	// As there, parameters that are left out are empty, and not the stored ones.
	params := r.text("executorParam")
	if strings.TrimSpace(r.text("addressList")) != "" {
		r.fail("addressList", "a trigger cannot choose its addresses, as that would send the executor's token to any of them; leave it out")
	}
	return nil, r.onJob(job.MayTrigger, func(ref job.Ref) error {
		_, err := r.admin.Trigger(r.ctx, job.Trigger{Job: ref, Params: &params})
		return err
	})
}

func nextTimes(r *request) (payload, error) {
	kind, conf := r.schedule("cron")
	schedules, remarks := xxlmap.Schedules(kind, conf, "")
	if err := cmp.Or(r.err, remarks.Err()); err != nil || len(schedules) == 0 {
		return []string{}, err
	}
	times, err := r.admin.PreviewSchedule(r.ctx, schedules[0])
	return append([]string{}, convert.Each(times[:min(len(times), 5)], func(t time.Time) string { return t.Format(time.DateTime) })...), err
}
