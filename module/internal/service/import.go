package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

// runIDGap is the least distance from XXL-JOB's log ids to ours. It may go on numbering for
// the executors that have yet to move, and a late result of theirs must not land on a run of ours.
const runIDGap = 100_000_000

// move is one import, inside its transaction.
type move struct {
	*edit
	in   job.XXLImport
	zone *time.Location
	// all has every executor that the rows make, and chosen those to import.
	all    []*xxlmap.Executor
	chosen []*movedExecutor
	// earlier has the marks of what earlier imports have made, and marks those that this one adds.
	earlier map[string]bool
	marks   []*store.Imported

	report job.ImportReport
	// noted has the index of each note in the report, by its text.
	noted map[string]int
	// weak has who would be given each weakness.
	weak map[job.Weakness][]string
	// inFlight has the jobs whose runs there may yet end.
	inFlight []string
}

func (a api) ImportXXLJob(ctx context.Context, in job.XXLImport) (job.ImportReport, error) {
	return get(ctx, a, func(c *call) (job.ImportReport, error) {
		if err := c.need(ctx, job.Scope{}, job.Permissions()...); err != nil {
			return job.ImportReport{}, err
		}
		in.Groups = slices.SortedFunc(slices.Values(in.Groups), func(a, b job.XXLGroup) int { return cmp.Compare(a.ID, b.ID) })
		in.Jobs = slices.SortedFunc(slices.Values(in.Jobs), func(a, b job.XXLInfo) int { return cmp.Compare(a.ID, b.ID) })
		zone, err := c.engine.Schedules.Zone(in.Zone)
		if err = cmp.Or(refuseIf(in.Zone == "", "zone", "give the zone that xxl-job-admin runs in, such as Asia/Shanghai"), err, checkImport(in)); err != nil {
			return job.ImportReport{}, err
		}
		if err := xxlmap.CheckZone(in.Jobs, zone); err != nil {
			return job.ImportReport{}, err
		}
		all := xxlmap.Executors(in.Groups, in.Jobs)
		report, err := editWithReply(ctx, c, func(e *edit) (*job.ImportReport, error) {
			e.dryRun = in.DryRun
			m := &move{edit: e, in: in, zone: zone, all: all, noted: map[string]int{}, weak: map[job.Weakness][]string{}}
			for _, step := range []func() error{m.readMarks, m.keepFlags, m.moveExecutors, m.moveJobs, m.moveUsers, m.refuseWeaknesses, m.saveMarks, m.raiseRunIDs} {
				if err := step(); err != nil {
					return nil, err
				}
			}
			m.noteWhatHoldsForAll()
			e.Audit(c.entry("import.xxl_job", fmt.Sprintf("%d jobs", len(m.report.Jobs)), job.Scope{}, "",
				encode(job.XXLImport{
					Zone: in.Zone, JDBCZone: in.JDBCZone, Only: in.Only, Allow: in.Allow, Resume: in.Resume,
					SkipUsers: in.SkipUsers, SkipScripts: in.SkipScripts, IncludeUsers: in.IncludeUsers, IncludeScripts: in.IncludeScripts,
				})))
			return &m.report, nil // the edit's last step has yet to add to it
		})
		if err != nil {
			return job.ImportReport{}, err
		}
		_ = c.policyReloads.Do(ctx, struct{}{}) // the import stands, and the next pulse would bring the news too
		return finalReport(*report, in.Resume), nil
	})
}

// finalReport is for after the edit, whose last step gives the jobs their states.
func finalReport(report job.ImportReport, resume bool) job.ImportReport {
	firing := func(j job.ImportedJob) bool { return j.State == job.ImportResumed || j.State == job.ImportActive }
	if resume && !slices.ContainsFunc(report.Jobs, firing) {
		report.Notes = append(report.Notes, job.ImportNote{Warning: true,
			Text: "No job has been resumed. Those that were stopped there before any import had seen them started must be resumed by hand."})
	}
	var warnings, others []job.ImportNote
	for _, note := range report.Notes {
		if note.Warning {
			warnings = append(warnings, note)
		} else {
			others = append(others, note)
		}
	}
	report.Notes = append(warnings, others...)
	return report
}

// checkImport refuses what no database of XXL-JOB's could have held, however dirty.
func checkImport(in job.XXLImport) error {
	err := cmp.Or(
		refuseIf(in.NextLogID < 0 || in.NextLogID > 1<<51, "next_log_id", "it leaves no room for run ids, which must stay below 2^53"),
		refuseIf(len(slices.CompactFunc(slices.Clone(in.Groups), func(a, b job.XXLGroup) bool { return a.ID == b.ID })) < len(in.Groups), "groups", "two have the same id"),
		refuseIf(len(slices.CompactFunc(slices.Clone(in.Jobs), func(a, b job.XXLInfo) bool { return a.ID == b.ID })) < len(in.Jobs), "jobs", "two have the same id"),
		refuseIf(in.SkipUsers && in.IncludeUsers, "include_users", "the users cannot be both skipped and included"),
		refuseIf(in.SkipScripts && in.IncludeScripts, "include_scripts", "the scripts cannot be both skipped and included"),
		checkText("jdbc_zone", in.JDBCZone, maxZoneBytes),
	)
	for _, id := range in.Only {
		_, known := slices.BinarySearchFunc(in.Groups, id, func(g job.XXLGroup, id int64) int { return cmp.Compare(g.ID, id) })
		err = cmp.Or(err, refuseIf(!known, "only", fmt.Sprintf("there is no group %d", id)))
	}
	for _, weakness := range in.Allow {
		err = cmp.Or(err, checkChoice("allow", cmp.Or(weakness, "(none)"), job.WeakEmptyToken, job.WeakDefaultToken, job.WeakStockPassword, job.WeakOpenRuns))
	}
	return err
}

// A mark stands for something that an import has made. What has one, and is not here, has been deleted here and stays so.
func executorMark(name string) string { return "executor " + store.Key(name) }

func accountMark(name string) string { return "account " + store.Key(name) }

// jobMark holds for one executor's row, so a job can follow its group, and an executor that is brought back has all its jobs.
func jobMark(j *movedJob) string { return fmt.Sprintf("job %d of %d", j.ID, j.executor.row.ID) }

func (m *move) readMarks() error {
	rows, err := m.Imports()
	m.earlier = make(map[string]bool, len(rows))
	for _, row := range rows {
		m.earlier[row.Name] = true
	}
	return err
}

func (m *move) mark(name string) {
	if !m.earlier[name] {
		m.marks = append(m.marks, &store.Imported{Name: name})
	}
}

func (m *move) saveMarks() error { return m.AddImports(m.marks) }

// tell adds a note to the report, or a subject to the note that has that text.
func (m *move) tell(warning bool, text string, subjects ...string) {
	i, known := m.noted[text]
	if !known {
		i, m.noted[text] = len(m.report.Notes), len(m.report.Notes)
		m.report.Notes = append(m.report.Notes, job.ImportNote{Warning: warning, Text: text})
	}
	m.report.Notes[i].Subjects = append(m.report.Notes[i].Subjects, subjects...)
}

func (m *move) inform(text string, subjects ...string) { m.tell(false, text, subjects...) }

func (m *move) warn(text string, subjects ...string) { m.tell(true, text, subjects...) }

func (m *move) remark(subject string, remarks ...xxlmap.Remark) {
	for _, r := range remarks {
		m.tell(r.Weight != xxlmap.Differs, r.Text, detailed(subject, r.Detail))
	}
}

func detailed(subject, detail string) string {
	if detail == "" {
		return subject
	}
	return subject + ": " + detail
}

// refuseWeaknesses comes after all else, so that one answer names them all.
func (m *move) refuseWeaknesses() error {
	var refusals []string
	for _, weakness := range slices.Sorted(maps.Keys(m.weak)) {
		danger := map[job.Weakness]string{
			job.WeakEmptyToken:    "an empty token lets anyone who can reach the scheduler register as an instance, and be sent its jobs",
			job.WeakDefaultToken:  "default_token is public, and lets anyone who can reach the scheduler register as an instance, and be sent its jobs",
			job.WeakStockPassword: "the stock password is public",
		}[weakness]
		if slices.Contains(m.in.Allow, weakness) {
			m.warn("Change this soon: "+danger+".", m.weak[weakness]...)
		} else {
			refusals = append(refusals, fmt.Sprintf("%s (%.300s): change it first, or allow %s", danger, strings.Join(m.weak[weakness], ", "), weakness))
		}
	}
	if len(m.inFlight) > 0 && m.in.Resume && !slices.Contains(m.in.Allow, job.WeakOpenRuns) {
		refusals = append(refusals, fmt.Sprintf("runs are in flight there, and would start no child, retry or alert (%.1000s): "+
			"let them end while xxl-job-admin runs, or allow %s", strings.Join(m.inFlight, ", "), job.WeakOpenRuns))
	}
	if len(refusals) > 0 {
		return job.Errorf(job.ErrRefused, "nothing was imported: %s", strings.Join(refusals, "; "))
	}
	return nil
}

// raiseRunIDs keeps the counter, which every node needs, unlocked unless it has to move.
func (m *move) raiseRunIDs() error {
	floor, err := m.Count(store.RunFloor)
	m.report.FirstRunID = max(floor, (m.in.NextLogID/runIDGap+2)*runIDGap)
	if err != nil || floor == m.report.FirstRunID {
		return err
	}
	if err := m.SetCount(store.RunFloor, m.report.FirstRunID); err != nil {
		return err
	}
	return m.RaiseCount(store.RunIDs, m.report.FirstRunID)
}

func (m *move) noteWhatHoldsForAll() {
	m.inform(fmt.Sprintf("Past runs and their logs stay in the old database. Run ids start at %d, above its log ids.", m.report.FirstRunID))
	m.inform("A due time that is up to 60 s late just runs; there it was 5 s. An older one follows the job's misfire strategy, and is recorded as missed.")
	m.inform("A run that finds no free instance waits for one, where it failed or queued without limit. With 100 waiting, further due times are recorded as skipped.")
	if own := m.c.engine.Zone.String(); own != m.in.Zone {
		m.inform(fmt.Sprintf("The imported schedules are in %s, but new ones get the scheduler's zone, %s, unless its configuration sets another.", m.in.Zone, own))
	}
}
