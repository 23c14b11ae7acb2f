package rules

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

const opening = "${belfry."

// expand is substitute for a text's last use: it also turns each escaped ${belfry..NAME} into ${belfry.NAME}.
func expand(text string, value func(name string) (string, bool)) string {
	return substitute(text, func(name string) (string, bool) {
		literal, escaped := strings.CutPrefix(name, ".")
		if escaped {
			return opening + literal + "}", true
		}
		return value(name)
	})
}

// expandForRun fills in what is known when a run is made. If that leaves the
// variables of a shard, the text is not final and keeps its escapes for them.
func expandForRun(text string, variables func(name string) (string, bool)) (_ string, final bool) {
	final = true
	whole := expand(text, func(name string) (string, bool) {
		value, known := variables(name)
		final = final && known
		return value, known
	})
	if final {
		return whole, true
	}
	return substitute(text, variables), false
}

// setParams gives a run stored parameters, with the variables filled in that are known by now.
func (r *run) setParams(stored string, verbatim bool) {
	r.Params, r.Verbatim = stored, verbatim
	if !verbatim {
		r.Params, r.Verbatim = expandForRun(stored, runVariables(r.ID, r.job.plan.scheduledTime(&r.Run)))
	}
}

// setCallersParams gives a run the parameters that came with it, or its job's if those are nil.
func (r *run) setCallersParams(params *string) {
	if params == nil {
		r.setParams(r.job.plan.params, r.job.plan.VerbatimParams)
	} else {
		r.setParams(*params, true)
	}
}

// textOf returns a run's parameters without their escapes.
func textOf(r *Run) string {
	if r.Verbatim {
		return r.Params
	}
	return expand(r.Params, func(string) (string, bool) { return "", false })
}

// substitute replaces each ${belfry.NAME} for which value has an answer. It never looks into what it has put in.
func substitute(text string, value func(name string) (string, bool)) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, opening)
		name, after, closed := strings.Cut(rest, "}")
		if !closed {
			if out.Len() == 0 {
				return text
			}
			return out.String() + text
		}
		out.WriteString(before)
		v, known := value(name)
		if known {
			out.WriteString(v)
		} else {
			out.WriteString(opening + name + "}")
		}
		text = after
	}
}

// runVariables are known when a run is made.
func runVariables(id int64, scheduled time.Time) func(string) (string, bool) {
	return func(name string) (string, bool) {
		switch name {
		case "scheduled":
			return scheduled.Format(time.RFC3339), true
		case "scheduled_ms":
			return strconv.FormatInt(scheduled.UnixMilli(), 10), true
		case "date":
			return scheduled.Format(time.DateOnly), true
		case "run_id":
			return strconv.FormatInt(id, 10), true
		}
		return "", false
	}
}

// taskVariables adds those that differ from shard to shard.
func taskVariables(t *work.Task) func(string) (string, bool) {
	return func(name string) (string, bool) {
		switch name {
		case "shard":
			return strconv.Itoa(t.Shard), true
		case "shard_param":
			return t.ShardParam, true
		}
		return runVariables(t.RunID, t.ScheduledAt)(name)
	}
}

// inURL makes values stay text in a path or a query.
func inURL(variables func(string) (string, bool)) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, known := variables(name)
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), known
	}
}

// StepsUsed returns the names of the steps whose results a step's parameters hold. It refuses an unknown variable.
func StepsUsed(params string) (names []string, err error) {
	expand(params, func(variable string) (string, bool) {
		_, known := runVariables(0, time.Time{})(variable)
		step, _, ofStep := stepVariable(variable)
		if ofStep {
			names = append(names, step)
		} else if !known && strings.TrimSuffix(variable, "_json") != "params" && err == nil {
			err = job.Invalid("", "${belfry.%.40s} is not a variable of a step; there are scheduled, scheduled_ms, date, "+
				"run_id, params, params_json, steps.NAME.result, steps.NAME.message, steps.NAME.state and each of those three with _json. "+
				"For that text itself write ${belfry..%.40s}", variable, variable)
		}
		return "", true
	})
	return names, err
}

// CheckVariables refuses text with an unknown variable, or that could be too long once they are filled in.
func CheckVariables(text, longestShardParam string) (err error) {
	size := len(text)
	sample := taskVariables(&work.Task{RunID: 1 << 52, Shard: job.MaxShards, ShardParam: longestShardParam, ScheduledAt: time.Unix(1<<32, 0)})
	expand(text, func(name string) (string, bool) {
		value, known := sample(name)
		if !known && err == nil {
			err = job.Invalid("", "${belfry.%.40s} is not a variable; there are scheduled, scheduled_ms, date, run_id, shard and shard_param. "+
				"For that text itself write ${belfry..%.40s}, or set verbatim_params", name, name)
		}
		size += len(value) - len("${belfry.}") - len(name)
		return "", true
	})
	if err == nil && size > job.MaxParamsBytes {
		return job.Invalid("", "with its variables filled in it is %d bytes, over the limit of %d", size, job.MaxParamsBytes)
	}
	return err
}
