package rules

import (
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfryhq/belfry/module/job"
)

// The seed is fixed so that runs agree. Explore with -rapid.seed=0 -rapid.checks=10000.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestEveryAllocationIsFairAndOnlyRenamesTheInstancesOfEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The hash of this name is the least int32, which has no positive counterpart.
		ref := job.Ref{Executor: "shop", Job: rapid.OneOf(rapid.String(), rapid.Just("polygenelubricants")).Draw(t, "job")}
		instances := make([]string, rapid.OneOf(rapid.IntRange(1, 8), rapid.IntRange(1, 2000)).Draw(t, "instances"))
		shards := rapid.IntRange(1, job.MaxShards).Draw(t, "shards")
		even := new(Settings).Allocator(job.AllocateEven)(ref, instances, shards)
		if blocks := even[:shards-shards%len(instances)]; !slices.IsSorted(blocks) {
			t.Fatalf("even does not deal blocks: %v", blocks)
		}
		for _, name := range []job.Allocation{job.AllocateEven, job.AllocateOdevity, job.AllocateRotate} {
			owners := new(Settings).Allocator(name)(ref, instances, shards)
			if len(owners) != shards || slices.Min(owners) < 0 || slices.Max(owners) >= len(instances) {
				t.Fatalf("%s leaves a shard without an instance: %v", name, owners)
			}
			loads, renamed := make([]int, len(instances)), map[int]int{}
			for shard, owner := range owners {
				if earlier, seen := renamed[even[shard]]; seen && earlier != owner {
					t.Fatalf("%s parts shards that even keeps together: %v", name, owners)
				}
				loads[owner]++
				renamed[even[shard]] = owner
			}
			if slices.Max(loads)-slices.Min(loads) > 1 {
				t.Fatalf("%s gives the instances %v shards", name, loads)
			}
		}
	})
}
