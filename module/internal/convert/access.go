package convert

import (
	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

func ScopeToProto(v job.Scope) *belfryv1.Scope {
	if v == (job.Scope{}) {
		return nil
	}
	return &belfryv1.Scope{Executor: v.Executor, Job: v.Job}
}

func ScopeFromProto(m *belfryv1.Scope) job.Scope { return job.Scope(RefFromProto(m)) }

func UserToProto(v job.User) *belfryv1.User {
	return &belfryv1.User{
		Kind:   string(v.Kind),
		Id:     v.ID,
		Name:   v.Name,
		Groups: v.Groups,
	}
}

func UserFromProto(m *belfryv1.User) job.User {
	return job.User{
		Kind:   job.SubjectKind(m.GetKind()),
		ID:     m.GetId(),
		Name:   m.GetName(),
		Groups: m.GetGroups(),
	}
}

func permissionToProto(p job.Permission) string { return string(p) }

func permissionFromProto(p string) job.Permission { return job.Permission(p) }

func RightsToProto(v job.Rights) *belfryv1.Rights {
	return &belfryv1.Rights{Whole: Each(v.Whole, permissionToProto), Part: Each(v.Part, permissionToProto)}
}

func RightsFromProto(m *belfryv1.Rights) job.Rights {
	return job.Rights{Whole: Each(m.GetWhole(), permissionFromProto), Part: Each(m.GetPart(), permissionFromProto)}
}

func RoleToProto(v job.Role) *belfryv1.Role {
	return &belfryv1.Role{
		Name:        v.Name,
		Description: v.Description,
		Permissions: Each(v.Permissions, permissionToProto),
		Fixed:       v.Fixed,
	}
}

func RoleFromProto(m *belfryv1.Role) job.Role {
	return job.Role{
		Name:        m.GetName(),
		Description: m.GetDescription(),
		Permissions: Each(m.GetPermissions(), permissionFromProto),
		Fixed:       m.GetFixed(),
	}
}

func BindingToProto(v job.Binding) *belfryv1.Binding {
	return &belfryv1.Binding{
		Subject: string(v.Subject),
		Role:    v.Role,
		Scope:   ScopeToProto(v.Scope),
		Fixed:   v.Fixed,
	}
}

func BindingFromProto(m *belfryv1.Binding) job.Binding {
	return job.Binding{
		Subject: job.Subject(m.GetSubject()),
		Role:    m.GetRole(),
		Scope:   ScopeFromProto(m.GetScope()),
		Fixed:   m.GetFixed(),
	}
}

func NewTokenToProto(v job.TokenRequest) *belfryv1.CreateTokenRequest {
	return &belfryv1.CreateTokenRequest{
		Name:     v.Name,
		Role:     v.Role,
		Scope:    ScopeToProto(v.Scope),
		Lifetime: DurationToProto(v.Lifetime),
	}
}

func NewTokenFromProto(m *belfryv1.CreateTokenRequest) job.TokenRequest {
	return job.TokenRequest{
		Name:     m.GetName(),
		Role:     m.GetRole(),
		Scope:    ScopeFromProto(m.GetScope()),
		Lifetime: DurationFromProto(m.GetLifetime()),
	}
}

func TokenToProto(v job.TokenInfo) *belfryv1.Token {
	return &belfryv1.Token{
		Name:      v.Name,
		Bindings:  Each(v.Bindings, BindingToProto),
		State:     string(v.State),
		Reason:    v.Reason,
		CreatedBy: string(v.CreatedBy),
		CreatedAt: TimeToProto(v.CreatedAt),
		ExpiresAt: TimeToProto(v.ExpiresAt),
	}
}

func TokenFromProto(m *belfryv1.Token) job.TokenInfo {
	return job.TokenInfo{
		Name:      m.GetName(),
		Bindings:  Each(m.GetBindings(), BindingFromProto),
		State:     job.TokenState(m.GetState()),
		Reason:    m.GetReason(),
		CreatedBy: job.Subject(m.GetCreatedBy()),
		CreatedAt: TimeFromProto(m.GetCreatedAt()),
		ExpiresAt: TimeFromProto(m.GetExpiresAt()),
	}
}

func AccountToProto(v job.AccountInfo) *belfryv1.Account {
	return &belfryv1.Account{
		Name:      v.Name,
		CreatedAt: TimeToProto(v.CreatedAt),
	}
}

func AccountFromProto(m *belfryv1.Account) job.AccountInfo {
	return job.AccountInfo{
		Name:      m.GetName(),
		CreatedAt: TimeFromProto(m.GetCreatedAt()),
	}
}

func LoginToProto(v job.LoginInfo) *belfryv1.Login {
	return &belfryv1.Login{
		User:      UserToProto(v.User),
		Address:   v.Address,
		CreatedAt: TimeToProto(v.CreatedAt),
		ExpiresAt: TimeToProto(v.ExpiresAt),
	}
}

func LoginFromProto(m *belfryv1.Login) job.LoginInfo {
	return job.LoginInfo{
		User:      UserFromProto(m.GetUser()),
		Address:   m.GetAddress(),
		CreatedAt: TimeFromProto(m.GetCreatedAt()),
		ExpiresAt: TimeFromProto(m.GetExpiresAt()),
	}
}

func AuditEntryToProto(v job.AuditEntry) *belfryv1.AuditEntry {
	return &belfryv1.AuditEntry{
		At:        TimeToProto(v.At),
		Actor:     string(v.Actor),
		ActorName: v.ActorName,
		Address:   v.Address,
		Action:    v.Action,
		Target:    v.Target,
		Scope:     ScopeToProto(v.Scope),
		Before:    v.Before,
		After:     v.After,
	}
}

func AuditEntryFromProto(m *belfryv1.AuditEntry) job.AuditEntry {
	return job.AuditEntry{
		At:        TimeFromProto(m.GetAt()),
		Actor:     job.Subject(m.GetActor()),
		ActorName: m.GetActorName(),
		Address:   m.GetAddress(),
		Action:    m.GetAction(),
		Target:    m.GetTarget(),
		Scope:     ScopeFromProto(m.GetScope()),
		Before:    m.GetBefore(),
		After:     m.GetAfter(),
	}
}

func AuditQueryToProto(v job.AuditQuery) *belfryv1.ListAuditRequest {
	return &belfryv1.ListAuditRequest{
		Scope:      ScopeToProto(v.Scope),
		Actor:      string(v.Actor),
		NoTriggers: v.NoTriggers,
		PageSize:   Int32(v.Page.Size),
		PageToken:  v.Page.Token,
	}
}

func AuditQueryFromProto(m *belfryv1.ListAuditRequest) job.AuditQuery {
	return job.AuditQuery{
		Scope:      ScopeFromProto(m.GetScope()),
		Actor:      job.Subject(m.GetActor()),
		NoTriggers: m.GetNoTriggers(),
		Page:       job.Page{Size: int(m.GetPageSize()), Token: m.GetPageToken()},
	}
}
