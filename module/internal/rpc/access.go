package rpc

import (
	"context"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

type access struct{}

func (access) WhoAmI(ctx context.Context, _ *belfryv1.WhoAmIRequest) (*belfryv1.WhoAmIResponse, error) {
	user, bindings, err := api(ctx).WhoAmI(ctx)
	return &belfryv1.WhoAmIResponse{User: convert.UserToProto(user), Bindings: convert.Each(bindings, convert.BindingToProto)}, err
}

func (access) ListRights(ctx context.Context, req *belfryv1.ListRightsRequest) (*belfryv1.ListRightsResponse, error) {
	rights, err := api(ctx).ListRights(ctx, convert.Each(req.GetScopes(), convert.ScopeFromProto))
	return &belfryv1.ListRightsResponse{Rights: convert.Each(rights, convert.RightsToProto)}, err
}

func (access) ListRoles(ctx context.Context, _ *belfryv1.ListRolesRequest) (*belfryv1.ListRolesResponse, error) {
	all, err := api(ctx).ListRoles(ctx)
	return &belfryv1.ListRolesResponse{Roles: convert.Each(all, convert.RoleToProto)}, err
}

func (access) SaveRole(ctx context.Context, req *belfryv1.SaveRoleRequest) (*belfryv1.SaveRoleResponse, error) {
	return &belfryv1.SaveRoleResponse{}, api(ctx).SaveRole(ctx, convert.RoleFromProto(req.GetRole()))
}

func (access) DeleteRole(ctx context.Context, req *belfryv1.DeleteRoleRequest) (*belfryv1.DeleteRoleResponse, error) {
	return &belfryv1.DeleteRoleResponse{}, api(ctx).DeleteRole(ctx, req.GetName())
}

func (access) ListBindings(ctx context.Context, _ *belfryv1.ListBindingsRequest) (*belfryv1.ListBindingsResponse, error) {
	all, err := api(ctx).ListBindings(ctx)
	return &belfryv1.ListBindingsResponse{Bindings: convert.Each(all, convert.BindingToProto)}, err
}

func (access) Bind(ctx context.Context, req *belfryv1.BindRequest) (*belfryv1.BindResponse, error) {
	return &belfryv1.BindResponse{}, api(ctx).Bind(ctx, convert.BindingFromProto(req.GetBinding()))
}

func (access) Unbind(ctx context.Context, req *belfryv1.UnbindRequest) (*belfryv1.UnbindResponse, error) {
	return &belfryv1.UnbindResponse{}, api(ctx).Unbind(ctx, convert.BindingFromProto(req.GetBinding()))
}

func (access) CreateToken(ctx context.Context, req *belfryv1.CreateTokenRequest) (*belfryv1.CreateTokenResponse, error) {
	info, secret, err := api(ctx).CreateToken(ctx, convert.NewTokenFromProto(req))
	return &belfryv1.CreateTokenResponse{Token: convert.TokenToProto(info), Secret: secret}, err
}

func (access) ListTokens(ctx context.Context, _ *belfryv1.ListTokensRequest) (*belfryv1.ListTokensResponse, error) {
	all, err := api(ctx).ListTokens(ctx)
	return &belfryv1.ListTokensResponse{Tokens: convert.Each(all, convert.TokenToProto)}, err
}

func (access) RevokeToken(ctx context.Context, req *belfryv1.RevokeTokenRequest) (*belfryv1.RevokeTokenResponse, error) {
	return &belfryv1.RevokeTokenResponse{}, api(ctx).RevokeToken(ctx, req.GetName())
}

func (access) TakeOverToken(ctx context.Context, req *belfryv1.TakeOverTokenRequest) (*belfryv1.TakeOverTokenResponse, error) {
	return &belfryv1.TakeOverTokenResponse{}, api(ctx).TakeOverToken(ctx, req.GetName())
}

func (access) RotateExecutorToken(ctx context.Context, req *belfryv1.RotateExecutorTokenRequest) (*belfryv1.RotateExecutorTokenResponse, error) {
	token, err := api(ctx).RotateExecutorToken(ctx, req.GetExecutor(), req.GetToken())
	return &belfryv1.RotateExecutorTokenResponse{Token: token}, err
}

func (access) FinishRotation(ctx context.Context, req *belfryv1.FinishRotationRequest) (*belfryv1.FinishRotationResponse, error) {
	return &belfryv1.FinishRotationResponse{}, api(ctx).FinishRotation(ctx, req.GetExecutor())
}

func (access) ListAccounts(ctx context.Context, _ *belfryv1.ListAccountsRequest) (*belfryv1.ListAccountsResponse, error) {
	all, err := api(ctx).ListAccounts(ctx)
	return &belfryv1.ListAccountsResponse{Accounts: convert.Each(all, convert.AccountToProto)}, err
}

func (access) CreateAccount(ctx context.Context, req *belfryv1.CreateAccountRequest) (*belfryv1.CreateAccountResponse, error) {
	return &belfryv1.CreateAccountResponse{}, api(ctx).CreateAccount(ctx, req.GetName(), req.GetPassword())
}

func (access) SetPassword(ctx context.Context, req *belfryv1.SetPasswordRequest) (*belfryv1.SetPasswordResponse, error) {
	return &belfryv1.SetPasswordResponse{}, api(ctx).SetPassword(ctx, req.GetName(), req.GetPassword(), req.GetCurrent())
}

func (access) DeleteAccount(ctx context.Context, req *belfryv1.DeleteAccountRequest) (*belfryv1.DeleteAccountResponse, error) {
	return &belfryv1.DeleteAccountResponse{}, api(ctx).DeleteAccount(ctx, req.GetName())
}

func (access) ListLogins(ctx context.Context, _ *belfryv1.ListLoginsRequest) (*belfryv1.ListLoginsResponse, error) {
	all, err := api(ctx).ListLogins(ctx)
	return &belfryv1.ListLoginsResponse{Logins: convert.Each(all, convert.LoginToProto)}, err
}

func (access) RevokeLogins(ctx context.Context, req *belfryv1.RevokeLoginsRequest) (*belfryv1.RevokeLoginsResponse, error) {
	count, err := api(ctx).RevokeLogins(ctx, job.Subject(req.GetSubject()))
	return &belfryv1.RevokeLoginsResponse{Count: convert.Int32(count)}, err
}

func (access) ListAudit(ctx context.Context, req *belfryv1.ListAuditRequest) (*belfryv1.ListAuditResponse, error) {
	page, next, err := api(ctx).ListAudit(ctx, convert.AuditQueryFromProto(req))
	return &belfryv1.ListAuditResponse{Entries: convert.Each(page, convert.AuditEntryToProto), NextPageToken: next}, err
}
