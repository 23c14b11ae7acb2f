package convert

import (
	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

func ImportToProto(v job.XXLImport) *belfryv1.ImportXXLJobRequest {
	return &belfryv1.ImportXXLJobRequest{
		Zone:           v.Zone,
		Groups:         Each(v.Groups, xxlGroupToProto),
		Jobs:           Each(v.Jobs, xxlInfoToProto),
		Users:          Each(v.Users, xxlUserToProto),
		NextLogId:      v.NextLogID,
		Only:           v.Only,
		Token:          v.Token,
		Allow:          Each(v.Allow, func(w job.Weakness) string { return string(w) }),
		SkipUsers:      v.SkipUsers,
		SkipScripts:    v.SkipScripts,
		Resume:         v.Resume,
		DryRun:         v.DryRun,
		IncludeUsers:   v.IncludeUsers,
		IncludeScripts: v.IncludeScripts,
		JdbcZone:       v.JDBCZone,
	}
}

func ImportFromProto(m *belfryv1.ImportXXLJobRequest) job.XXLImport {
	return job.XXLImport{
		Zone:           m.GetZone(),
		Groups:         Each(m.GetGroups(), xxlGroupFromProto),
		Jobs:           Each(m.GetJobs(), xxlInfoFromProto),
		Users:          Each(m.GetUsers(), xxlUserFromProto),
		NextLogID:      m.GetNextLogId(),
		Only:           m.GetOnly(),
		Token:          m.Token,
		Allow:          Each(m.GetAllow(), func(w string) job.Weakness { return job.Weakness(w) }),
		SkipUsers:      m.GetSkipUsers(),
		SkipScripts:    m.GetSkipScripts(),
		Resume:         m.GetResume(),
		DryRun:         m.GetDryRun(),
		IncludeUsers:   m.GetIncludeUsers(),
		IncludeScripts: m.GetIncludeScripts(),
		JDBCZone:       m.GetJdbcZone(),
	}
}

func xxlGroupToProto(v job.XXLGroup) *belfryv1.XXLGroup {
	return &belfryv1.XXLGroup{
		Id:        v.ID,
		AppName:   v.AppName,
		Title:     v.Title,
		Manual:    v.Manual,
		Addresses: v.Addresses,
		Token:     v.Token,
	}
}

func xxlGroupFromProto(m *belfryv1.XXLGroup) job.XXLGroup {
	return job.XXLGroup{
		ID:        m.GetId(),
		AppName:   m.GetAppName(),
		Title:     m.GetTitle(),
		Manual:    m.GetManual(),
		Addresses: m.GetAddresses(),
		Token:     m.GetToken(),
	}
}

func xxlInfoToProto(v job.XXLInfo) *belfryv1.XXLInfo {
	return &belfryv1.XXLInfo{
		Id:             v.ID,
		GroupId:        v.GroupID,
		Description:    v.Description,
		Author:         v.Author,
		AlarmEmails:    v.AlarmEmails,
		Children:       v.Children,
		ScheduleType:   v.ScheduleType,
		ScheduleConf:   v.ScheduleConf,
		Misfire:        v.Misfire,
		Route:          v.Route,
		Block:          v.Block,
		Handler:        v.Handler,
		Params:         v.Params,
		TimeoutSeconds: Int32(v.TimeoutSeconds),
		Retries:        Int32(v.Retries),
		GlueType:       v.GlueType,
		GlueSource:     v.GlueSource,
		GlueUpdatedAt:  TimeToProto(v.GlueUpdatedAt),
		GlueHistory:    Each(v.GlueHistory, xxlGlueToProto),
		Started:        v.Started,
		NextAt:         TimeToProto(v.NextAt),
		OpenRuns:       Int32(v.OpenRuns),
		OpenSince:      TimeToProto(v.OpenSince),
	}
}

func xxlInfoFromProto(m *belfryv1.XXLInfo) job.XXLInfo {
	return job.XXLInfo{
		ID:             m.GetId(),
		GroupID:        m.GetGroupId(),
		Description:    m.GetDescription(),
		Author:         m.GetAuthor(),
		AlarmEmails:    m.GetAlarmEmails(),
		Children:       m.GetChildren(),
		ScheduleType:   m.GetScheduleType(),
		ScheduleConf:   m.GetScheduleConf(),
		Misfire:        m.GetMisfire(),
		Route:          m.GetRoute(),
		Block:          m.GetBlock(),
		Handler:        m.GetHandler(),
		Params:         m.GetParams(),
		TimeoutSeconds: int(m.GetTimeoutSeconds()),
		Retries:        int(m.GetRetries()),
		GlueType:       m.GetGlueType(),
		GlueSource:     m.GetGlueSource(),
		GlueUpdatedAt:  TimeFromProto(m.GetGlueUpdatedAt()),
		GlueHistory:    Each(m.GetGlueHistory(), xxlGlueFromProto),
		Started:        m.GetStarted(),
		NextAt:         TimeFromProto(m.GetNextAt()),
		OpenRuns:       int(m.GetOpenRuns()),
		OpenSince:      TimeFromProto(m.GetOpenSince()),
	}
}

func xxlGlueToProto(v job.XXLGlue) *belfryv1.XXLGlue {
	return &belfryv1.XXLGlue{
		Type:    v.Type,
		Source:  v.Source,
		SavedAt: TimeToProto(v.SavedAt),
		Remark:  v.Remark,
	}
}

func xxlGlueFromProto(m *belfryv1.XXLGlue) job.XXLGlue {
	return job.XXLGlue{
		Type:    m.GetType(),
		Source:  m.GetSource(),
		SavedAt: TimeFromProto(m.GetSavedAt()),
		Remark:  m.GetRemark(),
	}
}

func xxlUserToProto(v job.XXLUser) *belfryv1.XXLUser {
	return &belfryv1.XXLUser{
		Name:         v.Name,
		PasswordHash: v.PasswordHash,
		Admin:        v.Admin,
		Groups:       v.Groups,
	}
}

func xxlUserFromProto(m *belfryv1.XXLUser) job.XXLUser {
	return job.XXLUser{
		Name:         m.GetName(),
		PasswordHash: m.GetPasswordHash(),
		Admin:        m.GetAdmin(),
		Groups:       m.GetGroups(),
	}
}

func ImportReportToProto(v job.ImportReport) *belfryv1.ImportXXLJobResponse {
	return &belfryv1.ImportXXLJobResponse{
		Executors:  v.Executors,
		Accounts:   v.Accounts,
		Jobs:       Each(v.Jobs, importedJobToProto),
		FirstRunId: v.FirstRunID,
		Notes:      Each(v.Notes, importNoteToProto),
	}
}

func ImportReportFromProto(m *belfryv1.ImportXXLJobResponse) job.ImportReport {
	return job.ImportReport{
		Executors:  m.GetExecutors(),
		Accounts:   m.GetAccounts(),
		Jobs:       Each(m.GetJobs(), importedJobFromProto),
		FirstRunID: m.GetFirstRunId(),
		Notes:      Each(m.GetNotes(), importNoteFromProto),
	}
}

func importedJobToProto(v job.ImportedJob) *belfryv1.ImportedJob {
	return &belfryv1.ImportedJob{
		Id:          v.ID,
		Executor:    v.Executor,
		Name:        v.Name,
		Description: v.Description,
		Outcome:     string(v.Outcome),
		State:       string(v.State),
	}
}

func importedJobFromProto(m *belfryv1.ImportedJob) job.ImportedJob {
	return job.ImportedJob{
		ID:          m.GetId(),
		Executor:    m.GetExecutor(),
		Name:        m.GetName(),
		Description: m.GetDescription(),
		Outcome:     job.ImportOutcome(m.GetOutcome()),
		State:       job.ImportState(m.GetState()),
	}
}

func importNoteToProto(v job.ImportNote) *belfryv1.ImportNote {
	return &belfryv1.ImportNote{
		Warning:  v.Warning,
		Text:     v.Text,
		Subjects: v.Subjects,
	}
}

func importNoteFromProto(m *belfryv1.ImportNote) job.ImportNote {
	return job.ImportNote{
		Warning:  m.GetWarning(),
		Text:     m.GetText(),
		Subjects: m.GetSubjects(),
	}
}
