// Package remote carries a work.Link over Connect: Mount is the scheduler's
// end, and Dial the Go executor's.
package remote

import (
	"time"

	"google.golang.org/protobuf/proto"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// silenceLimit is how long either end of a stream waits before it takes the other for frozen.
const silenceLimit = 3 * work.BeatEvery

// ordersBytes is the size at which orders continue in another message, since a
// thousand tasks may each carry a script.
const ordersBytes = 1 << 20

func identityToProto(v work.Identity) *belfryv1.Identity {
	return &belfryv1.Identity{Executor: v.Executor, Key: v.Key}
}

func identityFromProto(m *belfryv1.Identity) work.Identity {
	return work.Identity{Executor: m.GetExecutor(), Key: m.GetKey()}
}

func offerToProto(v work.Offer, held []int64) *belfryv1.AttachRequest {
	return &belfryv1.AttachRequest{
		Identity:  identityToProto(v.Identity),
		Address:   v.Address,
		Handlers:  v.Handlers,
		Languages: convert.Each(v.Languages, func(l job.Language) string { return string(l) }),
		Labels:    v.Labels,
		Capacity:  convert.Int32(v.Capacity),
		Jobs:      convert.Each(v.Jobs, convert.DefinitionToProto),
		Held:      held,
	}
}

func offerFromProto(m *belfryv1.AttachRequest) work.Offer {
	return work.Offer{
		Identity:  identityFromProto(m.GetIdentity()),
		Address:   m.GetAddress(),
		Handlers:  m.GetHandlers(),
		Languages: convert.Each(m.GetLanguages(), func(l string) job.Language { return job.Language(l) }),
		Labels:    m.GetLabels(),
		Capacity:  int(m.GetCapacity()),
		Jobs:      convert.Each(m.GetJobs(), convert.DefinitionFromProto),
	}
}

// ordersToProto returns at least one message.
func ordersToProto(v work.Orders) []*belfryv1.AttachResponse {
	messages, size := []*belfryv1.AttachResponse{{Stop: v.Stop}}, 0
	for _, task := range v.Start {
		if size >= ordersBytes {
			messages = append(messages, &belfryv1.AttachResponse{})
			size = 0
		}
		m, last := taskToProto(task), messages[len(messages)-1]
		last.Start = append(last.Start, m)
		size += proto.Size(m)
	}
	return messages
}

func ordersFromProto(m *belfryv1.AttachResponse) work.Orders {
	return work.Orders{Start: convert.Each(m.GetStart(), taskFromProto), Stop: m.GetStop()}
}

func taskToProto(v work.Task) *belfryv1.Task {
	return &belfryv1.Task{
		AttemptId:   v.AttemptID,
		RunId:       v.RunID,
		JobId:       v.JobID,
		Executor:    v.Job.Executor,
		Job:         v.Job.Job,
		ScheduledAt: convert.TimeToProto(v.ScheduledAt),
		Zone:        v.Zone,
		Attempt:     convert.Int32(v.Attempt),
		Shard:       convert.Int32(v.Shard),
		Shards:      convert.Int32(v.Shards),
		ShardParam:  v.ShardParam,
		Params:      v.Params,
		Timeout:     convert.DurationToProto(job.Duration(v.Timeout)),
		Handler:     v.Handler,
		Script:      convert.ScriptToProto(v.Script),
		Trace:       convert.TraceToProto(v.Trace),
	}
}

func taskFromProto(m *belfryv1.Task) work.Task {
	return work.Task{
		AttemptID:   m.GetAttemptId(),
		RunID:       m.GetRunId(),
		JobID:       m.GetJobId(),
		Job:         convert.RefFromProto(m),
		ScheduledAt: convert.TimeFromProto(m.GetScheduledAt()),
		Zone:        m.GetZone(),
		Attempt:     int(m.GetAttempt()),
		Shard:       int(m.GetShard()),
		Shards:      int(m.GetShards()),
		ShardParam:  m.GetShardParam(),
		Params:      m.GetParams(),
		Timeout:     time.Duration(convert.DurationFromProto(m.GetTimeout())),
		Handler:     m.GetHandler(),
		Script:      convert.ScriptFromProto(m.GetScript()),
		Trace:       convert.TraceFromProto(m.GetTrace()),
	}
}

func reportToProto(who work.Identity, v work.Report) *belfryv1.ReportRequest {
	return &belfryv1.ReportRequest{
		Identity: identityToProto(who),
		Logs: convert.Each(v.Logs, func(v work.LogChunk) *belfryv1.AttemptLog {
			return &belfryv1.AttemptLog{AttemptId: v.AttemptID, Offset: v.Offset, Text: v.Text}
		}),
		Updates: convert.Each(v.Updates, func(v work.Update) *belfryv1.AttemptProgress {
			return &belfryv1.AttemptProgress{AttemptId: v.AttemptID, Progress: convert.ProgressToProto(v.Progress)}
		}),
		Results: convert.Each(v.Results, resultToProto),
	}
}

func reportFromProto(m *belfryv1.ReportRequest) work.Report {
	return work.Report{
		Logs: convert.Each(m.GetLogs(), func(m *belfryv1.AttemptLog) work.LogChunk {
			return work.LogChunk{AttemptID: m.GetAttemptId(), Offset: m.GetOffset(), Text: m.GetText()}
		}),
		Updates: convert.Each(m.GetUpdates(), func(m *belfryv1.AttemptProgress) work.Update {
			return work.Update{AttemptID: m.GetAttemptId(), Progress: convert.ProgressFromProto(m.GetProgress())}
		}),
		Results: convert.Each(m.GetResults(), resultFromProto),
	}
}

func resultToProto(v work.Result) *belfryv1.AttemptResult {
	return &belfryv1.AttemptResult{
		AttemptId:    v.AttemptID,
		State:        string(v.State),
		Text:         v.Text,
		Progress:     convert.ProgressToProto(v.Progress),
		StillRunning: v.StillRunning,
		NoRetry:      v.NoRetry,
		RetryAfter:   convert.DurationToProto(job.Duration(v.RetryAfter)),
	}
}

func resultFromProto(m *belfryv1.AttemptResult) work.Result {
	return work.Result{
		AttemptID:    m.GetAttemptId(),
		State:        job.State(m.GetState()),
		Text:         m.GetText(),
		Progress:     convert.ProgressFromProto(m.GetProgress()),
		StillRunning: m.GetStillRunning(),
		NoRetry:      m.GetNoRetry(),
		RetryAfter:   time.Duration(convert.DurationFromProto(m.GetRetryAfter())),
	}
}
