package cli

import (
	"context"

	"github.com/belfryhq/belfry/module/job"
)

type userCommand struct {
	Create   createUserCommand `cmd:"" help:"Add a local account, which has no role yet."`
	Password passwordCommand   `cmd:"" help:"Change an account's password, and end its logins."`
	Delete   deleteUserCommand `cmd:"" help:"Remove an account with its roles and logins."`
	List     listUsersCommand  `cmd:"" help:"List local accounts."`
}

// accountArgument is embedded by commands that address a local account.
type accountArgument struct {
	Name string `arg:"" help:"The account."`
}

const passwordHelp = `On a terminal it asks for the password. Otherwise the password is the first line of standard input.

`

type createUserCommand struct{ accountArgument }

func (createUserCommand) Help() string {
	return passwordHelp + `    belfry user create alice
    belfry role grant operator account:alice`
}

func (c createUserCommand) Run(ctx context.Context, api job.API, s Streams) error {
	password, err := s.password(ctx)
	if err != nil {
		return err
	}
	return s.done(api.CreateAccount(ctx, c.Name, password), "created account %s", c.Name)
}

type passwordCommand struct{ accountArgument }

func (passwordCommand) Help() string {
	return passwordHelp + `    belfry user password alice < password.txt`
}

func (c passwordCommand) Run(ctx context.Context, api job.API, s Streams) error {
	password, err := s.password(ctx)
	if err != nil {
		return err
	}
	// The caller is a token, never the account itself, so it needs no current password.
	return s.done(api.SetPassword(ctx, c.Name, password, ""), "changed the password of account %s", c.Name)
}

type deleteUserCommand struct{ accountArgument }

func (c deleteUserCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.DeleteAccount(ctx, c.Name), "deleted account %s", c.Name)
}

type listUsersCommand struct{ jsonFlag }

func (c listUsersCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return listAll(ctx, s, c.jsonFlag, api.ListAccounts, "ACCOUNT CREATED", func(a job.AccountInfo) [][]string {
		return [][]string{{a.Name, formatTime(a.CreatedAt)}}
	})
}

type loginsCommand struct {
	List   listLoginsCommand   `cmd:"" default:"withargs" help:"List browsers' logins, newest first. This is the default."`
	Revoke revokeLoginsCommand `cmd:"" help:"End all of a subject's logins."`
}

type listLoginsCommand struct{ jsonFlag }

func (c listLoginsCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return listAll(ctx, s, c.jsonFlag, api.ListLogins, "SUBJECT NAME ADDRESS CREATED EXPIRES", func(l job.LoginInfo) [][]string {
		return [][]string{{string(l.User.Subject()), truncate(l.User.Name), l.Address, formatTime(l.CreatedAt), formatTime(l.ExpiresAt)}}
	})
}

type revokeLoginsCommand struct {
	Subject job.Subject `arg:"" help:"A subject from \"belfry logins\"."`
}

func (revokeLoginsCommand) Help() string {
	return `The subject keeps its roles, and can sign in again.

    belfry logins revoke account:alice`
}

func (c revokeLoginsCommand) Run(ctx context.Context, api job.API, s Streams) error {
	count, err := api.RevokeLogins(ctx, c.Subject)
	return s.done(err, "ended %d %s of %s", count, choose(count == 1, "login", "logins"), c.Subject)
}

type whoamiCommand struct{ jsonFlag }

func (c whoamiCommand) Run(ctx context.Context, api job.API, s Streams) error {
	user, bindings, err := api.WhoAmI(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return jsonLines(s.Out, struct {
			Subject  job.Subject   `json:"subject"`
			User     job.User      `json:"user"`
			Bindings []job.Binding `json:"bindings,omitempty"`
		}{user.Subject(), user, bindings})
	}
	roles := describeRoles(bindings)
	if roles == "" {
		roles = choose(user.Kind == job.KindSystem, "needs none, and may do everything", "none")
	}
	return keyValueTable(s.Out, [][]string{
		{"Subject", string(user.Subject())},
		{"Name", user.Name},
		{"Groups", commas(user.Groups)},
		{"Roles", roles},
	})
}
