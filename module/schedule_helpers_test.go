package module_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

// written reads a job of "shop" from a jobs file. keys are the rest of its flow mapping.
func (s site) written(name, keys string) job.Definition {
	s.Helper()
	text := fmt.Sprintf("executors: [{name: shop, jobs: [{name: %s, handler: work, shared_handler: true, %s}]}]", name, keys)
	file, err := jobfile.Parse("jobs.yaml", []byte(text))
	s.ok(err)
	return file.Manifest.Executors[0].Jobs[0]
}

func (s site) writtenSchedule(keys string) job.Schedule {
	s.Helper()
	return s.written("any", "schedules: [{"+keys+"}]").Schedules[0]
}

// exported returns the jobs file of some jobs of "shop", and what is read back from it.
func (n node) exported(names ...string) (string, job.Executor) {
	n.Helper()
	shop := shopWith()
	for _, name := range names {
		shop.Jobs = append(shop.Jobs, n.job(name).Definition)
	}
	text, err := jobfile.Format(job.Manifest{Executors: []job.Executor{shop}})
	n.ok(err)
	file, err := jobfile.Parse("export.yaml", text)
	n.ok(err)
	return string(text), file.Manifest.Executors[0]
}

// hasDueTimes checks a job's first due times, written in a layout.
func (n node) hasDueTimes(name, layout string, want ...string) {
	n.Helper()
	times, err := n.ListDueTimes(n.Context(), ref(name))
	n.ok(err)
	wantSame(n.site, "the due times of "+name, formatTimes(times[:min(len(times), len(want))], layout), strings.Join(want, ", "))
}

func formatTimes(times []time.Time, layout string) string {
	var texts []string
	for _, t := range times {
		texts = append(texts, t.Format(layout))
	}
	return strings.Join(texts, ", ")
}

// storeAsFirstRelease rewrites a part of the stored definitions to what release 0.1.0 would have stored.
func (s site) storeAsFirstRelease(now, then string) {
	s.Helper()
	s.ok(testdb.Open(s, s.url).Exec("UPDATE belfry_jobs SET spec = REPLACE(spec, ?, ?)", now, then).Error)
}
