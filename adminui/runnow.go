package adminui

import (
	"time"

	"github.com/belfryhq/belfry/module/job"
)

func showRunDialog(v *view) error {
	info, err := v.getJob(v.param("name"))
	if err != nil {
		return err
	}
	return v.render(v.runDialog(info))
}

func runJob(v *view) error {
	ref, err := job.ParseRef(v.param("name"))
	if err != nil {
		return job.Invalid("name", "%s", v.T("Choose a job from the list, or write it as executor/job."))
	}
	var delay job.Duration
	if err := (form{"delay": duration(&delay)}).read(v.r.Form); err != nil {
		return err
	}
	params, err := v.readRunParams(ref)
	if err != nil {
		return err
	}
	run, err := v.API.Trigger(v.ctx, job.Trigger{Job: ref, Params: params, Delay: time.Duration(delay)})
	return v.done(err, v.runURL(run.ID, ""), "")
}

// readRunParams returns nil for the stored parameters, which must still be those that the dialog showed.
func (v *view) readRunParams(ref job.Ref) (*string, error) {
	typed := asShown(v.r.Form.Get("params"))
	if v.param("use") == "typed" {
		return &typed, nil
	}
	var shown string
	if v.param("seen") != "" { // one who may not read the job was shown nothing
		info, err := v.API.GetJob(v.ctx, ref)
		if err != nil {
			return nil, err
		}
		if v.param("seen") != digest(edition(info)) {
			return nil, job.Errorf(job.ErrStale, "%s", v.T("Someone has changed the job. Close this dialog and open it again to see the parameters that it has now."))
		}
		shown = asShown(info.Definition.Params)
	}
	return choose(typed != shown, &typed, nil), nil
}
