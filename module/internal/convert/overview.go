package convert

import (
	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

func OverviewToProto(v job.Overview) *belfryv1.GetOverviewResponse {
	return &belfryv1.GetOverviewResponse{
		At:          TimeToProto(v.At),
		Problems:    Each(v.Problems, problemToProto),
		Failing:     Each(v.Failing, troubleToProto),
		FailingJobs: Int32(v.FailingJobs),
		Late:        Each(v.Late, troubleToProto),
		LateJobs:    Int32(v.LateJobs),
		Stuck:       Each(v.Stuck, troubleToProto),
		StuckRuns:   Int32(v.StuckRuns),
		Next:        Each(v.Next, JobToProto),
		History:     Each(v.History, tallyToProto),
	}
}

func OverviewFromProto(m *belfryv1.GetOverviewResponse) job.Overview {
	return job.Overview{
		At:          TimeFromProto(m.GetAt()),
		Problems:    Each(m.GetProblems(), problemFromProto),
		Failing:     Each(m.GetFailing(), troubleFromProto),
		FailingJobs: int(m.GetFailingJobs()),
		Late:        Each(m.GetLate(), troubleFromProto),
		LateJobs:    int(m.GetLateJobs()),
		Stuck:       Each(m.GetStuck(), troubleFromProto),
		StuckRuns:   int(m.GetStuckRuns()),
		Next:        Each(m.GetNext(), JobFromProto),
		History:     Each(m.GetHistory(), tallyFromProto),
	}
}

func problemToProto(v job.Problem) *belfryv1.Problem {
	return &belfryv1.Problem{
		Summary: v.Summary, Cause: v.Cause, Node: v.Node, Executor: v.Executor, Job: v.Job, Since: TimeToProto(v.Since), Critical: v.Critical,
	}
}

func problemFromProto(m *belfryv1.Problem) job.Problem {
	return job.Problem{
		Summary: m.GetSummary(), Cause: m.GetCause(), Node: m.GetNode(), Executor: m.GetExecutor(), Job: m.GetJob(),
		Since: TimeFromProto(m.GetSince()), Critical: m.GetCritical(),
	}
}

func troubleToProto(v job.Trouble) *belfryv1.Trouble {
	return &belfryv1.Trouble{Run: RunToProto(v.Run), Count: v.Count, Usual: DurationToProto(v.Usual)}
}

func troubleFromProto(m *belfryv1.Trouble) job.Trouble {
	return job.Trouble{Run: RunFromProto(m.GetRun()), Count: m.GetCount(), Usual: DurationFromProto(m.GetUsual())}
}

func tallyToProto(v job.Tally) *belfryv1.Tally {
	return &belfryv1.Tally{
		At:           TimeToProto(v.At),
		Succeeded:    v.Succeeded,
		Failed:       v.Failed,
		Dropped:      v.Dropped,
		Started:      v.Started,
		MeanLateness: DurationToProto(v.MeanLateness),
		MaxLateness:  DurationToProto(v.MaxLateness),
	}
}

func tallyFromProto(m *belfryv1.Tally) job.Tally {
	return job.Tally{
		At:           TimeFromProto(m.GetAt()),
		Succeeded:    m.GetSucceeded(),
		Failed:       m.GetFailed(),
		Dropped:      m.GetDropped(),
		Started:      m.GetStarted(),
		MeanLateness: DurationFromProto(m.GetMeanLateness()),
		MaxLateness:  DurationFromProto(m.GetMaxLateness()),
	}
}
