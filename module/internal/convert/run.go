package convert

import (
	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

func RunToProto(v job.RunInfo) *belfryv1.Run {
	return &belfryv1.Run{
		Shortened:   v.Shortened,
		Id:          v.ID,
		Executor:    v.Executor,
		Job:         v.Job,
		Cause:       string(v.Cause),
		Actor:       string(v.Actor),
		State:       string(v.State),
		Reason:      v.Reason,
		Stopping:    v.Stopping,
		Count:       v.Count,
		Params:      v.Params,
		Result:      v.Result,
		CutReason:   v.CutReason,
		Progress:    ProgressToProto(v.Progress),
		ScheduledAt: TimeToProto(v.ScheduledAt),
		StartedAt:   TimeToProto(v.StartedAt),
		EndedAt:     TimeToProto(v.EndedAt),
		Shards:      Int32(v.Shards),
		Attempts:    Each(v.Attempts, AttemptToProto),
		Origin:      v.Origin,
		Steps:       Each(v.Steps, stepInfoToProto),
	}
}

func RunFromProto(m *belfryv1.Run) job.RunInfo {
	return job.RunInfo{
		Shortened:   m.GetShortened(),
		ID:          m.GetId(),
		Executor:    m.GetExecutor(),
		Job:         m.GetJob(),
		Cause:       job.Cause(m.GetCause()),
		Actor:       job.Subject(m.GetActor()),
		State:       job.State(m.GetState()),
		Reason:      m.GetReason(),
		Stopping:    m.GetStopping(),
		Count:       m.GetCount(),
		Params:      m.GetParams(),
		Result:      m.GetResult(),
		CutReason:   m.GetCutReason(),
		Progress:    ProgressFromProto(m.GetProgress()),
		ScheduledAt: TimeFromProto(m.GetScheduledAt()),
		StartedAt:   TimeFromProto(m.GetStartedAt()),
		EndedAt:     TimeFromProto(m.GetEndedAt()),
		Shards:      int(m.GetShards()),
		Attempts:    Each(m.GetAttempts(), AttemptFromProto),
		Origin:      m.GetOrigin(),
		Steps:       Each(m.GetSteps(), stepInfoFromProto),
	}
}

func stepInfoToProto(v job.StepInfo) *belfryv1.StepInfo {
	return &belfryv1.StepInfo{
		Name:      v.Name,
		Job:       v.Job,
		After:     v.After,
		State:     string(v.State),
		RunId:     v.RunID,
		Result:    v.Result,
		CutReason: v.CutReason,
	}
}

func stepInfoFromProto(m *belfryv1.StepInfo) job.StepInfo {
	return job.StepInfo{
		Name:      m.GetName(),
		Job:       m.GetJob(),
		After:     m.GetAfter(),
		State:     job.State(m.GetState()),
		RunID:     m.GetRunId(),
		Result:    m.GetResult(),
		CutReason: m.GetCutReason(),
	}
}

func AttemptToProto(v job.AttemptInfo) *belfryv1.Attempt {
	return &belfryv1.Attempt{
		Id:         v.ID,
		Shard:      Int32(v.Shard),
		Number:     Int32(v.Number),
		State:      string(v.State),
		Instance:   v.Instance,
		Result:     v.Result,
		CutReason:  v.CutReason,
		LateResult: v.LateResult,
		Progress:   ProgressToProto(v.Progress),
		StartedAt:  TimeToProto(v.StartedAt),
		EndedAt:    TimeToProto(v.EndedAt),
	}
}

func AttemptFromProto(m *belfryv1.Attempt) job.AttemptInfo {
	return job.AttemptInfo{
		ID:         m.GetId(),
		Shard:      int(m.GetShard()),
		Number:     int(m.GetNumber()),
		State:      job.State(m.GetState()),
		Instance:   m.GetInstance(),
		Result:     m.GetResult(),
		CutReason:  m.GetCutReason(),
		LateResult: m.GetLateResult(),
		Progress:   ProgressFromProto(m.GetProgress()),
		StartedAt:  TimeFromProto(m.GetStartedAt()),
		EndedAt:    TimeFromProto(m.GetEndedAt()),
	}
}

func ProgressToProto(v job.Progress) *belfryv1.Progress {
	if v == (job.Progress{}) {
		return nil
	}
	return &belfryv1.Progress{
		Succeeded: v.Succeeded,
		Failed:    v.Failed,
		Total:     v.Total,
	}
}

func ProgressFromProto(m *belfryv1.Progress) job.Progress {
	return job.Progress{
		Succeeded: m.GetSucceeded(),
		Failed:    m.GetFailed(),
		Total:     m.GetTotal(),
	}
}

func RunQueryToProto(v job.RunQuery) *belfryv1.ListRunsRequest {
	return &belfryv1.ListRunsRequest{
		Executor:  v.Executor,
		Job:       v.Job,
		State:     string(v.State),
		From:      TimeToProto(v.From),
		To:        TimeToProto(v.To),
		PageSize:  Int32(v.Page.Size),
		PageToken: v.Page.Token,
	}
}

func RunQueryFromProto(m *belfryv1.ListRunsRequest) job.RunQuery {
	return job.RunQuery{
		Executor: m.GetExecutor(),
		Job:      m.GetJob(),
		State:    job.State(m.GetState()),
		From:     TimeFromProto(m.GetFrom()),
		To:       TimeFromProto(m.GetTo()),
		Page:     job.Page{Size: int(m.GetPageSize()), Token: m.GetPageToken()},
	}
}

func CancelQueryToProto(v job.CancelQuery) *belfryv1.CancelRunsRequest {
	return &belfryv1.CancelRunsRequest{Executor: v.Job.Executor, Job: v.Job.Job, State: string(v.State)}
}

func CancelQueryFromProto(m *belfryv1.CancelRunsRequest) job.CancelQuery {
	return job.CancelQuery{Job: job.Ref{Executor: m.GetExecutor(), Job: m.GetJob()}, State: job.State(m.GetState())}
}

func LogQueryToProto(v job.LogQuery) *belfryv1.ReadLogRequest {
	return &belfryv1.ReadLogRequest{
		RunId: v.RunID,
		Token: v.Token,
	}
}

func LogQueryFromProto(m *belfryv1.ReadLogRequest) job.LogQuery {
	return job.LogQuery{
		RunID: m.GetRunId(),
		Token: m.GetToken(),
	}
}

func LogPageToProto(v job.LogPage) *belfryv1.ReadLogResponse {
	return &belfryv1.ReadLogResponse{
		Parts:    Each(v.Parts, logPartToProto),
		Token:    v.Token,
		Complete: v.Complete,
	}
}

func LogPageFromProto(m *belfryv1.ReadLogResponse) job.LogPage {
	return job.LogPage{
		Parts:    Each(m.GetParts(), logPartFromProto),
		Token:    m.GetToken(),
		Complete: m.GetComplete(),
	}
}

func UpdateToProto(v job.RunUpdate) *belfryv1.WatchRunResponse {
	m := &belfryv1.WatchRunResponse{Parts: Each(v.Parts, logPartToProto), Token: v.Token}
	if v.Run != nil {
		m.Run = RunToProto(*v.Run)
	}
	return m
}

func logPartToProto(v job.LogPart) *belfryv1.LogPart {
	return &belfryv1.LogPart{
		Shard:   Int32(v.Shard),
		Attempt: Int32(v.Attempt),
		Text:    v.Text,
	}
}

func logPartFromProto(m *belfryv1.LogPart) job.LogPart {
	return job.LogPart{
		Shard:   int(m.GetShard()),
		Attempt: int(m.GetAttempt()),
		Text:    m.GetText(),
	}
}
