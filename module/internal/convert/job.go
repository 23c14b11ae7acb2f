package convert

import (
	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

// ApplyToProto refuses an option that it cannot send, since dropping a misspelt dry run would make it real.
func ApplyToProto(v job.Manifest, options []job.ApplyOption) (*belfryv1.ApplyRequest, error) {
	m := &belfryv1.ApplyRequest{
		Calendars: Each(v.Calendars, CalendarToProto),
		Executors: Each(v.Executors, ExecutorToProto),
	}
	for _, option := range options {
		switch option {
		case job.DryRun:
			m.DryRun = true
		case job.Prune:
			m.Prune = true
		default:
			return nil, job.Invalid("options", "%q is neither %s nor %s", option, job.DryRun, job.Prune)
		}
	}
	return m, nil
}

func ApplyFromProto(m *belfryv1.ApplyRequest) (_ job.Manifest, options []job.ApplyOption) {
	if m.GetDryRun() {
		options = append(options, job.DryRun)
	}
	if m.GetPrune() {
		options = append(options, job.Prune)
	}
	return job.Manifest{
		Calendars: Each(m.GetCalendars(), CalendarFromProto),
		Executors: Each(m.GetExecutors(), ExecutorFromProto),
	}, options
}

func ChangeToProto(v job.Change) *belfryv1.Change {
	return &belfryv1.Change{
		Kind:             v.Kind,
		Name:             v.Name,
		Created:          v.Created,
		Deleted:          v.Deleted,
		Before:           v.Before,
		After:            v.After,
		SchedulesInWords: v.SchedulesInWords,
	}
}

func ChangeFromProto(m *belfryv1.Change) job.Change {
	return job.Change{
		Kind:             m.GetKind(),
		Name:             m.GetName(),
		Created:          m.GetCreated(),
		Deleted:          m.GetDeleted(),
		Before:           m.GetBefore(),
		After:            m.GetAfter(),
		SchedulesInWords: m.GetSchedulesInWords(),
	}
}

func CalendarToProto(v job.Calendar) *belfryv1.Calendar {
	return &belfryv1.Calendar{
		Name:            v.Name,
		Description:     v.Description,
		ExcludeDates:    v.ExcludeDates,
		ExcludeWeekdays: v.ExcludeWeekdays,
		ExcludeHours:    v.ExcludeHours,
		IncludeDates:    v.IncludeDates,
		Unreadable:      v.Unreadable,
	}
}

func CalendarFromProto(m *belfryv1.Calendar) job.Calendar {
	return job.Calendar{
		Name:            m.GetName(),
		Description:     m.GetDescription(),
		ExcludeDates:    m.GetExcludeDates(),
		ExcludeWeekdays: m.GetExcludeWeekdays(),
		ExcludeHours:    m.GetExcludeHours(),
		IncludeDates:    m.GetIncludeDates(),
		Unreadable:      m.GetUnreadable(),
	}
}

func JobToProto(v job.Info) *belfryv1.Job {
	return &belfryv1.Job{
		Id:               v.ID,
		Executor:         v.Executor,
		Definition:       DefinitionToProto(v.Definition),
		Source:           string(v.Source),
		Version:          v.Version,
		Paused:           v.Paused,
		PauseReason:      v.PauseReason,
		Retired:          v.Retired,
		NextAt:           TimeToProto(v.NextAt),
		Running:          Int32(v.Running),
		Waiting:          Int32(v.Waiting),
		FailedRun:        v.FailedRun,
		Recent:           Each(v.Recent, RunToProto),
		Unreadable:       v.Unreadable,
		SchedulesInWords: v.SchedulesInWords,
	}
}

func JobFromProto(m *belfryv1.Job) job.Info {
	return job.Info{
		ID:               m.GetId(),
		Executor:         m.GetExecutor(),
		Definition:       DefinitionFromProto(m.GetDefinition()),
		Source:           job.Source(m.GetSource()),
		Version:          m.GetVersion(),
		Paused:           m.GetPaused(),
		PauseReason:      m.GetPauseReason(),
		Retired:          m.GetRetired(),
		NextAt:           TimeFromProto(m.GetNextAt()),
		Running:          int(m.GetRunning()),
		Waiting:          int(m.GetWaiting()),
		FailedRun:        m.GetFailedRun(),
		Recent:           Each(m.GetRecent(), RunFromProto),
		Unreadable:       m.GetUnreadable(),
		SchedulesInWords: m.GetSchedulesInWords(),
	}
}

func ScriptVersionToProto(v job.ScriptVersion) *belfryv1.ScriptVersion {
	return &belfryv1.ScriptVersion{
		Version: v.Version,
		Script:  ScriptToProto(&v.Script),
		SavedAt: TimeToProto(v.SavedAt),
	}
}

func ScriptVersionFromProto(m *belfryv1.ScriptVersion) job.ScriptVersion {
	return job.ScriptVersion{
		Version: m.GetVersion(),
		Script:  job.Script{Language: job.Language(m.GetScript().GetLanguage()), Source: m.GetScript().GetSource()},
		SavedAt: TimeFromProto(m.GetSavedAt()),
	}
}

func QueryToProto(v job.Query) *belfryv1.ListJobsRequest {
	return &belfryv1.ListJobsRequest{
		Executor:  v.Executor,
		Search:    v.Search,
		Status:    string(v.Status),
		Recent:    Int32(v.Recent),
		PageSize:  Int32(v.Page.Size),
		PageToken: v.Page.Token,
	}
}

func QueryFromProto(m *belfryv1.ListJobsRequest) job.Query {
	return job.Query{
		Executor: m.GetExecutor(),
		Search:   m.GetSearch(),
		Status:   job.Status(m.GetStatus()),
		Recent:   int(m.GetRecent()),
		Page:     job.Page{Size: int(m.GetPageSize()), Token: m.GetPageToken()},
	}
}

// RefFromProto reads the job that a request addresses.
func RefFromProto(m interface {
	GetExecutor() string
	GetJob() string
}) job.Ref {
	return job.Ref{Executor: m.GetExecutor(), Job: m.GetJob()}
}
