package convert

import (
	"reflect"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

func DefinitionToProto(v job.Definition) *belfryv1.Definition {
	return &belfryv1.Definition{
		Name:           v.Name,
		Description:    v.Description,
		Owner:          v.Owner,
		RenamedFrom:    v.RenamedFrom,
		Handler:        v.Handler,
		SharedHandler:  v.SharedHandler,
		Http:           httpToProto(v.HTTP),
		Script:         ScriptToProto(v.Script),
		Params:         v.Params,
		VerbatimParams: v.VerbatimParams,
		Schedules:      Each(v.Schedules, ScheduleToProto),
		Late:           string(v.Late),
		StartWithin:    DurationToProto(v.StartWithin),
		Overlap:        string(v.Overlap),
		OverlapPer:     string(v.OverlapPer),
		MaxRunning:     Int32(v.MaxRunning),
		MaxWaiting:     Int32(v.MaxWaiting),
		Routing:        string(v.Routing),
		Labels:         v.Labels,
		Shards:         shardsToProto(v.Shards),
		Timeout:        DurationToProto(v.Timeout),
		Retry:          retryToProto(v.Retry),
		Failover:       v.Failover,
		PauseAfter:     Int32(v.PauseAfter),
		StartPaused:    v.StartPaused,
		Retention:      retentionToProto(v.Retention),
		Steps:          Each(v.Steps, stepToProto),
		Then:           v.Then,
		Causes:         Each(v.Causes, func(c job.Cause) string { return string(c) }),
		Alerts:         alertsToProto(v.Alerts),
	}
}

func DefinitionFromProto(m *belfryv1.Definition) job.Definition {
	return job.Definition{
		Name:           m.GetName(),
		Description:    m.GetDescription(),
		Owner:          m.GetOwner(),
		RenamedFrom:    m.GetRenamedFrom(),
		Handler:        m.GetHandler(),
		SharedHandler:  m.GetSharedHandler(),
		HTTP:           httpFromProto(m.GetHttp()),
		Script:         ScriptFromProto(m.GetScript()),
		Params:         m.GetParams(),
		VerbatimParams: m.GetVerbatimParams(),
		Schedules:      Each(m.GetSchedules(), ScheduleFromProto),
		Late:           job.LateRule(m.GetLate()),
		StartWithin:    DurationFromProto(m.GetStartWithin()),
		Overlap:        job.Overlap(m.GetOverlap()),
		OverlapPer:     job.OverlapScope(m.GetOverlapPer()),
		MaxRunning:     int(m.GetMaxRunning()),
		MaxWaiting:     int(m.GetMaxWaiting()),
		Routing:        job.Routing(m.GetRouting()),
		Labels:         m.GetLabels(),
		Shards:         shardsFromProto(m.GetShards()),
		Timeout:        DurationFromProto(m.GetTimeout()),
		Retry:          retryFromProto(m.GetRetry()),
		Failover:       m.GetFailover(),
		PauseAfter:     int(m.GetPauseAfter()),
		StartPaused:    m.GetStartPaused(),
		Retention:      retentionFromProto(m.GetRetention()),
		Steps:          Each(m.GetSteps(), stepFromProto),
		Then:           m.GetThen(),
		Causes:         Each(m.GetCauses(), func(c string) job.Cause { return job.Cause(c) }),
		Alerts:         alertsFromProto(m.GetAlerts()),
	}
}

func stepToProto(v job.Step) *belfryv1.Step {
	return &belfryv1.Step{Name: v.Name, Job: v.Job, After: v.After, When: string(v.When), Params: v.Params}
}

func stepFromProto(m *belfryv1.Step) job.Step {
	return job.Step{Name: m.GetName(), Job: m.GetJob(), After: m.GetAfter(), When: job.When(m.GetWhen()), Params: m.Params}
}

func httpToProto(v *job.HTTPRequest) *belfryv1.HTTPRequest {
	if v == nil {
		return nil
	}
	return &belfryv1.HTTPRequest{
		Method:  v.Method,
		Url:     v.URL,
		Headers: v.Headers,
		Body:    v.Body,
		Success: Each(v.Success, Int32),
		Async:   v.Async,
	}
}

func httpFromProto(m *belfryv1.HTTPRequest) *job.HTTPRequest {
	if m == nil {
		return nil
	}
	return &job.HTTPRequest{
		Method:  m.GetMethod(),
		URL:     m.GetUrl(),
		Headers: m.GetHeaders(),
		Body:    m.GetBody(),
		Success: Each(m.GetSuccess(), func(n int32) int { return int(n) }),
		Async:   m.GetAsync(),
	}
}

func ScriptToProto(v *job.Script) *belfryv1.Script {
	if v == nil {
		return nil
	}
	return &belfryv1.Script{
		Language: string(v.Language),
		Source:   v.Source,
	}
}

func ScriptFromProto(m *belfryv1.Script) *job.Script {
	if m == nil {
		return nil
	}
	return &job.Script{
		Language: job.Language(m.GetLanguage()),
		Source:   m.GetSource(),
	}
}

func ScheduleToProto(v job.Schedule) *belfryv1.Schedule {
	return &belfryv1.Schedule{
		Cron:      v.Cron,
		Dialect:   string(v.Dialect),
		EveryDays: Int32(v.EveryDays),
		Anchor:    string(v.Anchor),
		Every:     DurationToProto(v.Every),
		Delay:     DurationToProto(v.Delay),
		At:        string(v.At),
		Zone:      v.Zone,
		Params:    v.Params,
		Start:     string(v.Start),
		End:       string(v.End),
		Times:     Int32(v.Times),
		Jitter:    DurationToProto(v.Jitter),
		Calendar:  v.Calendar,
	}
}

func ScheduleFromProto(m *belfryv1.Schedule) job.Schedule {
	return job.Schedule{
		Cron:      m.GetCron(),
		Dialect:   job.Dialect(m.GetDialect()),
		EveryDays: int(m.GetEveryDays()),
		Anchor:    job.Moment(m.GetAnchor()),
		Every:     DurationFromProto(m.GetEvery()),
		Delay:     DurationFromProto(m.GetDelay()),
		At:        job.Moment(m.GetAt()),
		Zone:      m.GetZone(),
		Params:    m.Params,
		Start:     job.Moment(m.GetStart()),
		End:       job.Moment(m.GetEnd()),
		Times:     int(m.GetTimes()),
		Jitter:    DurationFromProto(m.GetJitter()),
		Calendar:  m.GetCalendar(),
	}
}

func shardsToProto(v job.Shards) *belfryv1.Shards {
	if v.Count == 0 && !v.PerInstance && len(v.Params) == 0 && v.Allocation == "" {
		return nil
	}
	return &belfryv1.Shards{
		Count:       Int32(v.Count),
		PerInstance: v.PerInstance,
		Params:      v.Params,
		Allocation:  string(v.Allocation),
	}
}

func shardsFromProto(m *belfryv1.Shards) job.Shards {
	return job.Shards{
		Count:       int(m.GetCount()),
		PerInstance: m.GetPerInstance(),
		Params:      m.GetParams(),
		Allocation:  job.Allocation(m.GetAllocation()),
	}
}

func retryToProto(v job.Retry) *belfryv1.Retry {
	if v == (job.Retry{}) {
		return nil
	}
	return &belfryv1.Retry{
		Times:      Int32(v.Times),
		Backoff:    DurationToProto(v.Backoff),
		MaxBackoff: DurationToProto(v.MaxBackoff),
	}
}

func retryFromProto(m *belfryv1.Retry) job.Retry {
	return job.Retry{
		Times:      int(m.GetTimes()),
		Backoff:    DurationFromProto(m.GetBackoff()),
		MaxBackoff: DurationFromProto(m.GetMaxBackoff()),
	}
}

func retentionToProto(v job.Retention) *belfryv1.Retention {
	if v == (job.Retention{}) {
		return nil
	}
	return &belfryv1.Retention{
		Age:  DurationToProto(v.Age),
		Runs: Int32(v.Runs),
	}
}

func retentionFromProto(m *belfryv1.Retention) job.Retention {
	return job.Retention{
		Age:  DurationFromProto(m.GetAge()),
		Runs: int(m.GetRuns()),
	}
}

func alertsToProto(v job.Alerts) *belfryv1.Alerts {
	if reflect.ValueOf(v).IsZero() {
		return nil
	}
	return &belfryv1.Alerts{
		Off:          v.Off,
		On:           Each(v.On, func(k job.AlertKind) string { return string(k) }),
		SlowAfter:    DurationToProto(v.SlowAfter),
		NoSuccessFor: DurationToProto(v.NoSuccessFor),
		MinItems:     Int32(v.MinItems),
		FailedItems:  Int32(v.FailedItems),
		Channels:     v.Channels,
		Emails:       v.Emails,
	}
}

func alertsFromProto(m *belfryv1.Alerts) job.Alerts {
	return job.Alerts{
		Off:          m.GetOff(),
		On:           Each(m.GetOn(), func(k string) job.AlertKind { return job.AlertKind(k) }),
		SlowAfter:    DurationFromProto(m.GetSlowAfter()),
		NoSuccessFor: DurationFromProto(m.GetNoSuccessFor()),
		MinItems:     int(m.GetMinItems()),
		FailedItems:  int(m.GetFailedItems()),
		Channels:     m.GetChannels(),
		Emails:       m.GetEmails(),
	}
}
