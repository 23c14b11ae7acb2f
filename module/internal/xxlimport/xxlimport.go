// Package xxlimport takes over an xxl-job-admin's executors, jobs and users in one edit of the
// catalog. It can be repeated, and its report says what differs. "There" is XXL-JOB, and "here" is Belfry.
package xxlimport

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxlmap"
	"github.com/belfryhq/belfry/module/job"
)

// API is the part of job.API that imports. The method is documented there.
type API struct{ Caller access.Caller }

// runIDGap is the least distance from XXL-JOB's log ids to ours. It may go on numbering for
// the executors that have yet to move, and a late result of theirs must not land on a run of ours.
const runIDGap = 100_000_000

// importer is one import, inside its transaction.
type importer struct {
	*catalog.Edit
	c    *access.Call
	in   job.XXLImport
	zone *time.Location
	// all has every executor that the rows make, and chosen those to import.
	all    []*xxlmap.Executor
	chosen []*executorPlan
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

func (a API) ImportXXLJob(ctx context.Context, in job.XXLImport) (job.ImportReport, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (job.ImportReport, error) {
		if err := c.Require(ctx, job.Scope{}, job.Permissions()...); err != nil {
			return job.ImportReport{}, err
		}
		in.Groups = slices.SortedFunc(slices.Values(in.Groups), func(a, b job.XXLGroup) int { return cmp.Compare(a.ID, b.ID) })
		in.Jobs = slices.SortedFunc(slices.Values(in.Jobs), func(a, b job.XXLInfo) int { return cmp.Compare(a.ID, b.ID) })
		zone, err := c.Engine.Schedules.Zone(in.Zone)
		if err = cmp.Or(check.InvalidIf(in.Zone == "", "zone", "give the zone that xxl-job-admin runs in, such as Asia/Shanghai"), err, checkImport(in)); err != nil {
			return job.ImportReport{}, err
		}
		if err := xxlmap.CheckZone(in.Jobs, zone); err != nil {
			return job.ImportReport{}, err
		}
		all := xxlmap.Executors(in.Groups, in.Jobs)
		report, err := catalog.TransactWithReply(ctx, c, func(e *catalog.Edit) (*job.ImportReport, error) {
			e.DryRun = in.DryRun
			m := &importer{Edit: e, c: c, in: in, zone: zone, all: all, noted: map[string]int{}, weak: map[job.Weakness][]string{}}
			for _, step := range []func() error{m.readMarks, m.keepFlags, m.importExecutors, m.importJobs, m.importUsers, m.refuseWeaknesses, m.saveMarks, m.raiseRunIDs} {
				if err := step(); err != nil {
					return nil, err
				}
			}
			m.addGeneralNotes()
			e.Audit(c.AuditEntry("import.xxl_job", fmt.Sprintf("%d jobs", len(m.report.Jobs)), job.Scope{}, "",
				service.JSON(job.XXLImport{
					Zone: in.Zone, JDBCZone: in.JDBCZone, Only: in.Only, Allow: in.Allow, Resume: in.Resume,
					SkipUsers: in.SkipUsers, SkipScripts: in.SkipScripts, IncludeUsers: in.IncludeUsers, IncludeScripts: in.IncludeScripts,
				})))
			return &m.report, nil // the edit's last step has yet to add to it
		})
		if err != nil {
			return job.ImportReport{}, err
		}
		_ = c.ReloadPolicy(ctx) // the import is committed, and polling picks it up anyway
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
	warnings := slices.DeleteFunc(slices.Clone(report.Notes), func(n job.ImportNote) bool { return !n.Warning })
	others := slices.DeleteFunc(report.Notes, func(n job.ImportNote) bool { return n.Warning })
	report.Notes = append(warnings, others...)
	return report
}

// checkImport refuses what no database of XXL-JOB's could have held, however dirty.
func checkImport(in job.XXLImport) error {
	err := cmp.Or(
		check.InvalidIf(in.NextLogID < 0 || in.NextLogID > 1<<51, "next_log_id", "it leaves no room for run ids, which must stay below 2^53"),
		check.InvalidIf(len(slices.CompactFunc(slices.Clone(in.Groups), func(a, b job.XXLGroup) bool { return a.ID == b.ID })) < len(in.Groups), "groups", "two have the same id"),
		check.InvalidIf(len(slices.CompactFunc(slices.Clone(in.Jobs), func(a, b job.XXLInfo) bool { return a.ID == b.ID })) < len(in.Jobs), "jobs", "two have the same id"),
		check.InvalidIf(in.SkipUsers && in.IncludeUsers, "include_users", "the users cannot be both skipped and included"),
		check.InvalidIf(in.SkipScripts && in.IncludeScripts, "include_scripts", "the scripts cannot be both skipped and included"),
		check.Text("jdbc_zone", in.JDBCZone, maxZoneBytes),
	)
	for _, id := range in.Only {
		_, known := slices.BinarySearchFunc(in.Groups, id, func(g job.XXLGroup, id int64) int { return cmp.Compare(g.ID, id) })
		err = cmp.Or(err, check.InvalidIf(!known, "only", "there is no group %d", id))
	}
	for _, weakness := range in.Allow {
		err = cmp.Or(err, check.Choice("allow", cmp.Or(weakness, "(none)"), job.WeakEmptyToken, job.WeakDefaultToken, job.WeakStockPassword, job.WeakOpenRuns))
	}
	return err
}

// addNote adds a note to the report, or a subject to the note that has that text.
func (m *importer) addNote(warning bool, text string, subjects ...string) {
	i, known := m.noted[text]
	if !known {
		i, m.noted[text] = len(m.report.Notes), len(m.report.Notes)
		m.report.Notes = append(m.report.Notes, job.ImportNote{Warning: warning, Text: text})
	}
	m.report.Notes[i].Subjects = append(m.report.Notes[i].Subjects, subjects...)
}

func (m *importer) inform(text string, subjects ...string) { m.addNote(false, text, subjects...) }

func (m *importer) warn(text string, subjects ...string) { m.addNote(true, text, subjects...) }

func (m *importer) remark(subject string, remarks ...xxlmap.Remark) {
	for _, r := range remarks {
		m.addNote(r.Weight != xxlmap.Differs, r.Text, withDetail(subject, r.Detail))
	}
}

func withDetail(subject, detail string) string {
	if detail == "" {
		return subject
	}
	return subject + ": " + detail
}

// refuseWeaknesses comes after all else, so that one answer names them all.
func (m *importer) refuseWeaknesses() error {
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
func (m *importer) raiseRunIDs() error {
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

func (m *importer) addGeneralNotes() {
	m.inform(fmt.Sprintf("Past runs and their logs stay in the old database. Run ids start at %d, above its log ids.", m.report.FirstRunID))
	m.inform("A due time that is up to 60 s late just runs; there it was 5 s. An older one follows the job's misfire strategy, and is recorded as missed.")
	m.inform("A run that finds no free instance waits for one, where it failed or queued without limit. With 100 waiting, further due times are recorded as skipped.")
	if own := m.c.Engine.Zone.String(); own != m.in.Zone {
		m.inform(fmt.Sprintf("The imported schedules are in %s, but new ones get the scheduler's zone, %s, unless its configuration sets another.", m.in.Zone, own))
	}
}
