package rules

import (
	"fmt"
	"slices"
	"testing"

	"github.com/belfryhq/belfry/module/job"
)

// The expected hosts were computed with XXL-JOB 2.4.2's own router.
func TestConsistentHashPlacesJobsWhereXXLJobDoes(t *testing.T) {
	var instances []*Instance
	for host := 1; host <= 3; host++ {
		points := RingPoints(fmt.Sprintf("http://10.0.0.%d:9999/", host))
		instances = append(instances, &Instance{Ring: func() []uint32 { return points }})
	}
	var hosts []int
	for jobID := int64(1); jobID <= 10; jobID++ {
		hosts = append(hosts, 1+slices.Index(instances, onRing(instances, jobID)))
	}
	if want := []int{3, 3, 1, 3, 1, 3, 2, 2, 1, 1}; !slices.Equal(hosts, want) {
		t.Fatalf("jobs 1 to 10 went to hosts %v, want %v", hosts, want)
	}
}

func TestTheRingWrapsRoundToItsFirstPoint(t *testing.T) {
	at := ringHash("1")
	with := func(points ...uint32) *Instance { return &Instance{Ring: func() []uint32 { return points }} }
	lowest, higher, exact := with(1, at-2), with(2, at-1), with(at)
	if onRing([]*Instance{higher, lowest}, 1) != lowest {
		t.Error("a job past the last point did not go to the first")
	}
	if onRing([]*Instance{exact, lowest}, 1) != exact {
		t.Error("a job on a point did not go to that point")
	}
}

func TestAllocationsPlaceShardsWhereElasticJobDoes(t *testing.T) {
	for _, c := range []struct {
		allocation job.Allocation
		name       string
		want       []int
	}{
		// From ElasticJob's manual and its tests.
		{job.AllocateEven, "any", []int{0, 0, 0, 1, 1, 1, 2, 2, 2}},
		{job.AllocateEven, "any", []int{0, 0, 1, 1, 2, 2, 0, 1}},
		{job.AllocateEven, "any", []int{0, 0, 0, 1, 1, 1, 2, 2, 2, 0}},
		{job.AllocateOdevity, "1", []int{0, 1}},
		{job.AllocateOdevity, "0", []int{2, 1}},
		{job.AllocateRotate, "1", []int{1, 2}},
		{job.AllocateRotate, "2", []int{2, 0}},
		// Java's hashes of these names are -483648953 and, from UTF-16 units, 737926532.
		{job.AllocateOdevity, "close-day", []int{0, 1, 2, 0}},
		{job.AllocateRotate, "close-day", []int{2, 0, 1, 2}},
		{job.AllocateOdevity, "对账🔔", []int{2, 1, 0, 2}},
		{job.AllocateRotate, "对账🔔", []int{2, 0, 1, 2}},
	} {
		got := new(Settings).Allocator(c.allocation)(job.Ref{Executor: "shop", Job: c.name}, []string{"a", "b", "c"}, len(c.want))
		if !slices.Equal(got, c.want) {
			t.Errorf("%s of job %q: got %v, want %v", c.allocation, c.name, got, c.want)
		}
	}
}
