package cli

import (
	"context"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

type roleCommand struct {
	List     listRolesCommand  `cmd:"" help:"List roles with their permissions."`
	Save     saveRoleCommand   `cmd:"" help:"Create or replace a custom role."`
	Delete   deleteRoleCommand `cmd:"" help:"Remove a custom role that nobody has."`
	Grant    grantCommand      `cmd:"" help:"Give a role to a user, a group or a token."`
	Revoke   revokeRoleCommand `cmd:"" help:"Take back a role, in the scope that it was granted for."`
	Bindings bindingsCommand   `cmd:"" help:"List who has which role."`
}

type listRolesCommand struct{ jsonFlag }

func (c listRolesCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return listAll(ctx, s, c.jsonFlag, api.ListRoles, "ROLE SOURCE PERMISSIONS DESCRIPTION", func(r job.Role) [][]string {
		return [][]string{{r.Name, choose(r.Fixed, "fixed", "stored"), commas(r.Permissions), truncate(r.Description)}}
	})
}

type saveRoleCommand struct {
	Name        string           `arg:"" help:"The role."`
	Permissions []job.Permission `required:"" placeholder:"PERMISSION" help:"All that it allows."`
	Description string           `placeholder:"TEXT" help:"What it is for."`
}

func (saveRoleCommand) Help() string {
	return `The permissions are ` + strings.ReplaceAll(commas(job.Permissions()), ",", ", ") + `.

    belfry role save on-call --permissions read,pause,cancel`
}

func (c saveRoleCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.SaveRole(ctx, job.Role{Name: c.Name, Description: c.Description, Permissions: c.Permissions}), "saved role %s", c.Name)
}

type deleteRoleCommand struct {
	Name string `arg:"" help:"The role."`
}

func (c deleteRoleCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.DeleteRole(ctx, c.Name), "deleted role %s", c.Name)
}

// bindingArguments is embedded by commands that address a binding.
type bindingArguments struct {
	Role    string      `arg:"" help:"The role."`
	Subject job.Subject `arg:"" help:"account:NAME, group:NAME, token:NAME, user:ID or oidc:ISSUER#SUBJECT."`
	scopeFlags
}

func (a bindingArguments) binding() job.Binding {
	return job.Binding{Subject: a.Subject, Role: a.Role, Scope: a.scope()}
}

type grantCommand struct{ bindingArguments }

func (grantCommand) Help() string {
	return `Without --executor or --job, the role holds for everything.

    belfry role grant admin account:alice
    belfry role grant operator group:finance --executor billing`
}

func (c grantCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.Bind(ctx, c.binding()), "granted %s to %s for %s", c.Role, c.Subject, c.scope())
}

type revokeRoleCommand struct{ bindingArguments }

func (revokeRoleCommand) Help() string {
	return `For example:

    belfry role revoke operator group:finance --executor billing`
}

func (c revokeRoleCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.Unbind(ctx, c.binding()), "revoked %s from %s for %s", c.Role, c.Subject, c.scope())
}

type bindingsCommand struct{ jsonFlag }

func (c bindingsCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return listAll(ctx, s, c.jsonFlag, api.ListBindings, "SUBJECT ROLE SOURCE SCOPE", func(b job.Binding) [][]string {
		return [][]string{{string(b.Subject), b.Role, choose(b.Fixed, "fixed", "stored"), b.Scope.String()}}
	})
}

func describeRoles(bindings []job.Binding) string {
	var all []string
	for _, b := range bindings {
		all = append(all, b.Role+" for "+b.Scope.String())
	}
	return strings.Join(all, "; ")
}
