package xxladmin

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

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

// addJob names a job as the import would, and returns its id. It is paused unless it is to be started.
func addJob(r *request) (payload, error) {
	info := r.job()
	info.GroupID, info.GlueType = r.id("jobGroup"), r.required("glueType")
	known, err := r.groupByID(info.GroupID, job.MayEdit)
	if err != nil {
		return nil, err
	}
	d, remarks := xxlmap.Definition(info, "")
	if err := cmp.Or(r.call.Require(r.ctx, job.Scope{Executor: known.Name}, job.MayEdit), remarks.Err()); err != nil {
		return nil, err
	}
	d.StartPaused = !info.Started
	d.Then, err = r.childNames(known.Name, info.Children)
	if err != nil {
		return nil, err
	}
	var id int64
	err = catalog.TransactOn(r.ctx, r.call, known.Name, func(e *catalog.Edit) error {
		x, err := catalog.FindExecutor(e.Conn, known.Name)
		if err != nil {
			return err
		}
		d := d // the edit may be run again
		if err := cmp.Or(followSharing(e, x, &d), nameNewJob(e, x, &d)); err != nil {
			return err
		}
		id, err = e.AddJob(x, d)
		return err
	})
	return strconv.FormatInt(id, 10), err
}

// followSharing lets a job join those that share its handler, as XXL-JOB has no field to say so. Any other handler stays one job's.
func followSharing(e *catalog.Edit, x store.Executor, d *job.Definition) error {
	if d.Handler == "" {
		return nil
	}
	others, err := e.JobsUsing(x.ID, []string{d.Handler}, 1)
	d.SharedHandler = len(others) > 0 && !others[0].SoleHandler.Valid
	return err
}

// nameNewJob adds the id that the job is about to get to a name that is taken.
func nameNewJob(e *catalog.Edit, x store.Executor, d *job.Definition) error {
	id, err := e.NextJobID()
	taken := func(name string) bool {
		holders, failure := e.FindJobs(x.NameKey, []string{canonical.Key(name)})
		err = cmp.Or(err, failure)
		return len(holders) > 0
	}
	d.Name = xxlmap.Name(*d)
	if taken(d.Name) {
		d.Name = xxlmap.Numbered(d.Name, id, taken)
	}
	return err
}

// childNames returns the names by which a job of an executor starts those with the ids.
func (r *request) childNames(executor, list string) (names []string, _ error) {
	ids, remarks := xxlmap.ChildIDs(list)
	if err := cmp.Or(remarks.Err(), check.InvalidIf(len(ids) > job.MaxThen, "childJobId", "a job may name at most %d", job.MaxThen)); err != nil {
		return nil, err
	}
	for _, id := range ids {
		child, err := r.jobByID(id, job.MayTrigger)
		if err != nil {
			return nil, job.Within("childJobId", err)
		}
		names = append(names, xxlmap.NameFrom(executor, child))
	}
	return names, nil
}

func updateJob(r *request) (payload, error) {
	r.required("jobGroup")
	return nil, r.update(true)
}

// updateJobButChildren is for callers who have no field for them, nor for the group.
func updateJobButChildren(r *request) (payload, error) { return nil, r.update(false) }

// update changes the parts of a job whose fields differ from those that the list shows, and keeps its script and what XXL-JOB has no word for.
// Without withChildren it keeps those too. A group of zero is the job's own.
func (r *request) update(withChildren bool) error {
	info := r.job()
	info.ID = r.id("id")
	ref, err := r.jobByID(info.ID, job.MayEdit)
	if err != nil {
		return err
	}
	if info.GroupID != 0 {
		x, err := r.groupByID(info.GroupID, job.MayEdit)
		if err != nil || x.Name != ref.Executor {
			return cmp.Or(err, job.Invalid("jobGroup", "a job cannot move to another executor; add it there, and remove it here"))
		}
	}
	then, err := r.childNames(ref.Executor, info.Children)
	if err != nil {
		return err
	}
	return r.changeJob(ref, func(e *catalog.Edit, x store.Executor, ours job.Definition) (job.Definition, error) {
		if ours.Handler == "" && ours.Script == nil {
			return ours, job.Errorf(job.ErrRefused, "job %s is an HTTP job or a workflow, which XXL-JOB's fields cannot describe", ref)
		}
		var zone string
		if len(ours.Schedules) > 0 {
			zone = ours.Schedules[0].Zone
		}
		shown := xxlmap.Info(ours)
		info.GlueType, info.GlueSource = shown.GlueType, shown.GlueSource
		before, _ := xxlmap.Definition(shown, zone)
		theirs, remarks := xxlmap.Definition(info, zone)
		before.Then, theirs.Then = ours.Then, then
		if !withChildren {
			theirs.Then = ours.Then
		}
		merged := xxlmap.Merge(ours, theirs, xxlmap.Baseline(before))
		if err := remarks.Err(); err != nil || merged.Handler == ours.Handler {
			return merged, err
		}
		err := followSharing(e, x, &merged)
		return merged, err
	})
}

// saveScript replaces the source of a script job. The remark goes to the audit trail.
func saveScript(r *request) (payload, error) {
	id, source, remark := r.id("id"), r.text("glueSource"), r.text("glueRemark")
	ref, err := r.jobByID(id, job.MayEdit)
	if err := cmp.Or(err, check.Text("glueRemark", remark, xxlmap.MaxRemarkBytes)); err != nil {
		return nil, err
	}
	return nil, r.changeJob(ref, func(e *catalog.Edit, _ store.Executor, d job.Definition) (job.Definition, error) {
		if d.Script == nil {
			return d, job.Errorf(job.ErrRefused, "job %s is not a script", ref)
		}
		if remark != "" {
			e.Audit(r.call.AuditEntry("job.remark", ref.String(), job.Scope(ref), "", service.JSON(map[string]string{"remark": remark})))
		}
		d.Script.Source = source
		return d, nil
	})
}

// changeJob reads and writes in one edit, for callers who know of no versions.
func (r *request) changeJob(ref job.Ref, change func(*catalog.Edit, store.Executor, job.Definition) (job.Definition, error)) error {
	return catalog.TransactOn(r.ctx, r.call, ref.Executor, func(e *catalog.Edit) error {
		x, badExecutor := catalog.FindExecutor(e.Conn, ref.Executor)
		row, err := catalog.FindJob(e.Conn, ref)
		if err = cmp.Or(badExecutor, err); err != nil {
			return err
		}
		d, err := catalog.RedactedDefinition(row)
		if err == nil {
			d, err = change(e, x, d)
		}
		if err != nil {
			return err
		}
		return e.ReplaceJob(x, d, row.Version)
	})
}

// onJob calls the API for the job that a request names.
func (r *request) onJob(p job.Permission, call func(job.Ref) error) error {
	ref, err := r.jobByID(r.id("id"), p)
	if err != nil {
		return err
	}
	return call(ref)
}

func deleteJob(r *request) (payload, error) {
	err := r.onJob(job.MayEdit, func(ref job.Ref) error { return r.catalog.DeleteJob(r.ctx, ref) })
	if errors.Is(err, job.ErrNotFound) {
		return nil, nil
	}
	return nil, err
}

func startJob(r *request) (payload, error) {
	return nil, r.onJob(job.MayPause, func(ref job.Ref) error { return r.catalog.ResumeJob(r.ctx, ref) })
}

func stopJob(r *request) (payload, error) {
	return nil, r.onJob(job.MayPause, func(ref job.Ref) error { return r.catalog.PauseJob(r.ctx, ref) })
}

func triggerJob(r *request) (payload, error) {
	// As there, parameters that are left out are empty, and not the stored ones.
	params := r.text("executorParam")
	if strings.TrimSpace(r.text("addressList")) != "" {
		r.fail("addressList", "a trigger cannot choose its addresses, as that would send the executor's token to any of them; leave it out")
	}
	return nil, r.onJob(job.MayTrigger, func(ref job.Ref) error {
		_, err := r.runs.Trigger(r.ctx, job.Trigger{Job: ref, Params: &params})
		return err
	})
}

func nextTimes(r *request) (payload, error) {
	kind, conf := r.schedule("cron")
	schedules, remarks := xxlmap.Schedules(kind, conf, "")
	if err := cmp.Or(r.err, remarks.Err()); err != nil || len(schedules) == 0 {
		return []string{}, err
	}
	times, err := r.catalog.PreviewSchedule(r.ctx, schedules[0])
	texts := []string{}
	for _, t := range times[:min(len(times), 5)] {
		texts = append(texts, t.Format(time.DateTime))
	}
	return texts, err
}

// jobByID returns the names of a job to one who has a permission for it.
func (r *request) jobByID(id int64, p job.Permission) (job.Ref, error) {
	if r.err != nil {
		return job.Ref{}, r.err
	}
	rows, err := store.Get(r.ctx, r.call.Engine.Store, func(db *store.Conn) ([]*store.Job, error) { return db.JobNames([]int64{id}) })
	if err != nil || len(rows) == 0 || rows[0].Deleted {
		return job.Ref{}, cmp.Or(err, job.Errorf(job.ErrNotFound, "there is no job %d", id))
	}
	allowed, err := r.call.Allowed(r.ctx, job.Scope(catalog.RefOf(rows[0])), p)
	if !allowed {
		return job.Ref{}, cmp.Or(err, r.call.DeniedByID(p, "job", id))
	}
	return catalog.RefOf(rows[0]), nil
}
