package rules_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/job"
)

// longestList is the most rows that are shown of one job in one batch.
const longestList = 12

var (
	// idPattern matches the ids from sim.FirstID on.
	idPattern = regexp.MustCompile(`\b7\d{6}\b`)

	stalls = map[rules.Stall]string{
		rules.NoInstance:   "waits for an instance",
		rules.NoRoom:       "waits for room on an instance",
		rules.ExecutorFull: "waits for a place under its executor's max_running",
		rules.Unreadable:   "is left to a node that can read it",
		rules.SetAside:     "is set aside",
	}
	halts = []struct {
		reason rules.Halt
		text   string
	}{
		{rules.Paused, "paused"}, {rules.PausedByFailures, "paused by failures"}, {rules.StoppedThere, "being moved"},
		{rules.Retired, "retired"}, {rules.Deleted, "deleted"},
	}
)

// clock leaves out the date on the first day.
func clock(at int64) string {
	text := time.UnixMilli(at).UTC().Format("2006-01-02 15:04:05.999")
	return strings.TrimPrefix(text, start.Format("2006-01-02 "))
}

func (w *world) say(format string, values ...any) {
	effect := fmt.Sprintf(format, values...)
	if w.showTime {
		effect = clock(w.Now) + " " + effect
	}
	w.effects = append(w.effects, effect)
}

// withNames puts names in place of ids, which would change with every run that is added to a scenario.
func (w *world) withNames(effects []string) []string {
	for n, effect := range effects {
		effects[n] = idPattern.ReplaceAllStringFunc(effect, func(digits string) string {
			id, _ := strconv.ParseInt(digits, 10, 64) // the pattern has only digits
			return cmp.Or(w.names[id], "(no run)")
		})
	}
	return effects
}

// name gives a new row its name: report#2 for a job's second run, report#2.0 for a shard, and report#2.load for a step.
func (w *world) name(r *rules.Run) {
	w.attempts[attemptKey{r.ID, r.Number}] = r.AttemptID
	if w.names[r.ID] != "" {
		return
	}
	j := w.jobs[r.JobID-1]
	var name string
	switch {
	case r.ParentID == 0:
		j.runs++
		name = fmt.Sprintf("%s#%d", j.definition.Name, j.runs)
	case w.Store.Run(r.ParentID).IsWorkflow:
		name = w.names[r.ParentID] + "." + rules.StepOf(r).Name
	default:
		name = fmt.Sprintf("%s.%d", w.names[r.ParentID], r.Shard)
	}
	w.names[r.ID] = name
	w.ids[name] = r.ID
}

// show puts a batch's effects into words.
func (w *world) show(out *rules.Output) {
	if out.RolledBack {
		w.say("the node sees that the database was rolled back")
	}
	for _, j := range out.Jobs {
		w.showRuns(j)
		w.showJob(j)
	}
	for _, a := range out.Assignments {
		w.showTask(a)
	}
	for _, late := range out.LateResults {
		a := w.Store.Attempt(late.AttemptID)
		w.say("%d: attempt %d has the late result %q", a.RunID, a.Number, a.LateResult)
	}
	for _, f := range out.Backfills {
		if f.Differs() {
			w.say("backfill: %s, %d of %d runs made, %d succeeded, %d failed", f.Now.State, f.Now.Made, f.Now.Total, f.Now.Succeeded, f.Now.Failed)
		}
	}
	for _, log := range out.LogsToCollect {
		w.say("%d: its log is fetched from %s", log.Attempt.RunID, log.Attempt.Address)
	}
	if slices.Contains(out.WakeNodes, otherNodeID) {
		w.say("the other node is woken")
	}
	for _, entry := range out.Audit {
		w.say("audit: %s %s by %s", entry.Action, entry.Target, entry.Actor)
	}
	for _, a := range out.Alerts {
		w.showAlert(a)
	}
}

func (w *world) showRuns(j rules.JobChange) {
	var lines []string
	for _, r := range j.Runs {
		w.name(r.Now)
		now := describe(r.Now)
		switch {
		case r.Was == nil && r.Now.ParentID == 0 && r.Now.DueTimes == 0 && r.Now.ScheduledAt < w.Now:
			lines = append(lines, fmt.Sprintf("%d (for %s): %s", r.Now.ID, clock(r.Now.ScheduledAt), now))
		case r.Was == nil || now != describe(r.Was):
			lines = append(lines, fmt.Sprintf("%d: %s", r.Now.ID, now))
		}
	}
	if len(lines) > longestList {
		lines = slices.Concat(lines[:3], []string{fmt.Sprintf("(%d more)", len(lines)-4)}, lines[len(lines)-1:])
	}
	for _, line := range lines {
		w.say("%s", line)
	}
}

// describe returns a row's phase, and what else matters in that phase.
func describe(r *rules.Run) string {
	parts := []string{r.Phase.String()}
	add := func(matters bool, format string, values ...any) {
		if matters {
			parts = append(parts, fmt.Sprintf(format, values...))
		}
	}
	open := r.Phase.In(rules.OpenPhases)
	if open {
		parts[0] += " on " + r.Address
	}
	add(r.Number > 1, "attempt %d", r.Number)
	add(r.State.Final(), "%s", r.State)
	add(r.Phase == rules.Stopping && !r.State.Final(), "attempt %s", r.Outcome)
	add(r.Phase == rules.Joining && r.ParentID != 0, "%s", r.State)
	add(r.DueTimes == 1, "the due time %s", clock(r.ScheduledAt))
	add(r.DueTimes > 1, "%d due times from %s", r.DueTimes, clock(r.ScheduledAt))
	add(r.Phase == rules.Running && r.DueAt != rules.Never, "times out at %s", clock(r.DueAt))
	add(r.Phase.In(rules.TimedPhases) && r.Phase != rules.Running && r.DueAt != rules.Never, "until %s", clock(r.DueAt))
	add(open && r.NodeID == 0, "needs no node")
	add(open && r.NodeID == otherNodeID, "in the other node's care")
	progress := rules.DecodeProgress(r.Progress)
	add(r.Progress != "", "%d items succeeded and %d failed", progress.Succeeded, progress.Failed)
	add(r.LateResult != "", "late result %q", r.LateResult)
	text := strings.Join(parts, ", ")
	if rules.ShownResult(r.Result()) != "" {
		text += " (" + r.Result() + ")"
	}
	return text
}

func (w *world) showJob(j rules.JobChange) {
	was, name := cmp.Or(j.Was, &rules.JobState{}), j.Plan.Ref.Job
	for _, h := range halts {
		switch {
		case j.Now.Halt&^was.Halt&h.reason != 0:
			w.say("%s is %s", name, h.text)
		case was.Halt&^j.Now.Halt&h.reason != 0:
			w.say("%s is no longer %s", name, h.text)
		}
	}
	if j.Now.Stall != was.Stall && j.Now.Stall != 0 {
		w.say("%s %s", name, stalls[j.Now.Stall])
	}
	if j.Recovered() {
		w.say("%s works again", name)
	}
}

// showTask shows what an attempt is given, if there is more than its job's name.
func (w *world) showTask(a rules.Assignment) {
	task := a.Task()
	request := a.Plan.Request(&task)
	switch {
	case request != nil:
		w.say("%d calls %s", a.Row.ID, strings.TrimSpace(request.URL+" "+request.Body))
	case task.Params != "":
		w.say("%d gets the parameters: %s", a.Row.ID, task.Params)
	}
	if task.Handler != a.Plan.Handler {
		w.say("%d uses the handler %s", a.Row.ID, task.Handler)
	}
	if task.Trace != (job.Trace{}) {
		w.say("%d is in the trace %s", a.Row.ID, task.Trace.Parent)
	}
}

func (w *world) showAlert(a *rules.Alert) {
	if a.Times == 0 { // nobody is told
		return
	}
	text := fmt.Sprintf("alert %s for %s", a.Kind, cmp.Or(w.names[a.RunID], a.Job))
	if a.Times > 1 {
		text += fmt.Sprintf(", %d times", a.Times)
	}
	if a.Text != "" {
		text += ": " + a.Text
	}
	w.say("%s", text)
}

// showWakes says when each job next needs a node, if that has changed and there is such a time.
func (w *world) showWakes() {
	for _, j := range w.jobs {
		state := w.Store.State(j.id)
		if state == nil || state.WakeAt == j.shownWakeAt {
			continue
		}
		j.shownWakeAt = state.WakeAt
		if state.WakeAt != rules.Never {
			w.say("%s wakes at %s", j.definition.Name, clock(state.WakeAt))
		}
	}
}
