package client

import (
	"context"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

// WhoAmI implements [job.API].
func (c *Client) WhoAmI(ctx context.Context) (job.User, []job.Binding, error) {
	res, err := call(ctx, c, repeatable, (*node).WhoAmI, &belfryv1.WhoAmIRequest{})
	return convert.UserFromProto(res.GetUser()), convert.Each(res.GetBindings(), convert.BindingFromProto), err
}

// ListRights implements [job.API].
func (c *Client) ListRights(ctx context.Context, scopes []job.Scope) ([]job.Rights, error) {
	res, err := call(ctx, c, repeatable, (*node).ListRights, &belfryv1.ListRightsRequest{Scopes: convert.Each(scopes, convert.ScopeToProto)})
	return convert.Each(res.GetRights(), convert.RightsFromProto), err
}

// ListRoles implements [job.API].
func (c *Client) ListRoles(ctx context.Context) ([]job.Role, error) {
	res, err := call(ctx, c, repeatable, (*node).ListRoles, &belfryv1.ListRolesRequest{})
	return convert.Each(res.GetRoles(), convert.RoleFromProto), err
}

// SaveRole implements [job.API].
func (c *Client) SaveRole(ctx context.Context, r job.Role) error {
	_, err := call(ctx, c, repeatable, (*node).SaveRole, &belfryv1.SaveRoleRequest{Role: convert.RoleToProto(r)})
	return err
}

// DeleteRole implements [job.API].
func (c *Client) DeleteRole(ctx context.Context, name string) error {
	_, err := call(ctx, c, once, (*node).DeleteRole, &belfryv1.DeleteRoleRequest{Name: name})
	return err
}

// ListBindings implements [job.API].
func (c *Client) ListBindings(ctx context.Context) ([]job.Binding, error) {
	res, err := call(ctx, c, repeatable, (*node).ListBindings, &belfryv1.ListBindingsRequest{})
	return convert.Each(res.GetBindings(), convert.BindingFromProto), err
}

// Bind implements [job.API].
func (c *Client) Bind(ctx context.Context, b job.Binding) error {
	_, err := call(ctx, c, repeatable, (*node).Bind, &belfryv1.BindRequest{Binding: convert.BindingToProto(b)})
	return err
}

// Unbind implements [job.API].
func (c *Client) Unbind(ctx context.Context, b job.Binding) error {
	_, err := call(ctx, c, once, (*node).Unbind, &belfryv1.UnbindRequest{Binding: convert.BindingToProto(b)})
	return err
}

// CreateToken implements [job.API].
func (c *Client) CreateToken(ctx context.Context, t job.TokenRequest) (job.TokenInfo, string, error) {
	res, err := call(ctx, c, once, (*node).CreateToken, convert.NewTokenToProto(t))
	return convert.TokenFromProto(res.GetToken()), res.GetSecret(), err
}

// ListTokens implements [job.API].
func (c *Client) ListTokens(ctx context.Context) ([]job.TokenInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).ListTokens, &belfryv1.ListTokensRequest{})
	return convert.Each(res.GetTokens(), convert.TokenFromProto), err
}

// RevokeToken implements [job.API].
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	_, err := call(ctx, c, once, (*node).RevokeToken, &belfryv1.RevokeTokenRequest{Name: name})
	return err
}

// TakeOverToken implements [job.API].
func (c *Client) TakeOverToken(ctx context.Context, name string) error {
	_, err := call(ctx, c, repeatable, (*node).TakeOverToken, &belfryv1.TakeOverTokenRequest{Name: name})
	return err
}

// RotateExecutorToken implements [job.API].
func (c *Client) RotateExecutorToken(ctx context.Context, executor, token string) (string, error) {
	res, err := call(ctx, c, once, (*node).RotateExecutorToken, &belfryv1.RotateExecutorTokenRequest{Executor: executor, Token: token})
	return res.GetToken(), err
}

// FinishRotation implements [job.API].
func (c *Client) FinishRotation(ctx context.Context, executor string) error {
	_, err := call(ctx, c, once, (*node).FinishRotation, &belfryv1.FinishRotationRequest{Executor: executor})
	return err
}

// ListAccounts implements [job.API].
func (c *Client) ListAccounts(ctx context.Context) ([]job.AccountInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).ListAccounts, &belfryv1.ListAccountsRequest{})
	return convert.Each(res.GetAccounts(), convert.AccountFromProto), err
}

// CreateAccount implements [job.API].
func (c *Client) CreateAccount(ctx context.Context, name, password string) error {
	_, err := call(ctx, c, once, (*node).CreateAccount, &belfryv1.CreateAccountRequest{Name: name, Password: password})
	return err
}

// SetPassword implements [job.API].
func (c *Client) SetPassword(ctx context.Context, name, password, current string) error {
	_, err := call(ctx, c, once, (*node).SetPassword, &belfryv1.SetPasswordRequest{Name: name, Password: password, Current: current})
	return err
}

// DeleteAccount implements [job.API].
func (c *Client) DeleteAccount(ctx context.Context, name string) error {
	_, err := call(ctx, c, once, (*node).DeleteAccount, &belfryv1.DeleteAccountRequest{Name: name})
	return err
}

// ListLogins implements [job.API].
func (c *Client) ListLogins(ctx context.Context) ([]job.LoginInfo, error) {
	res, err := call(ctx, c, repeatable, (*node).ListLogins, &belfryv1.ListLoginsRequest{})
	return convert.Each(res.GetLogins(), convert.LoginFromProto), err
}

// RevokeLogins implements [job.API].
func (c *Client) RevokeLogins(ctx context.Context, subject job.Subject) (int, error) {
	res, err := call(ctx, c, once, (*node).RevokeLogins, &belfryv1.RevokeLoginsRequest{Subject: string(subject)})
	return int(res.GetCount()), err
}

// ListAudit implements [job.API].
func (c *Client) ListAudit(ctx context.Context, q job.AuditQuery) ([]job.AuditEntry, string, error) {
	res, err := call(ctx, c, repeatable, (*node).ListAudit, convert.AuditQueryToProto(q))
	return convert.Each(res.GetEntries(), convert.AuditEntryFromProto), res.GetNextPageToken(), err
}
