package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

type tokenCommand struct {
	Create   createTokenCommand   `cmd:"" help:"Make an API token, and print it. It is never shown again."`
	List     listTokensCommand    `cmd:"" help:"List API tokens."`
	Revoke   revokeTokenCommand   `cmd:"" help:"Remove an API token."`
	TakeOver takeOverTokenCommand `cmd:"" help:"Become an API token's maker, so that it follows your rights."`
	Rotate   rotateTokenCommand   `cmd:"" help:"Give an executor a new token, and print it."`
}

type createTokenCommand struct {
	Name string `arg:"" help:"A name for the token. Its subject is token:NAME."`
	Role string `required:"" placeholder:"ROLE" help:"One from \"belfry role list\"."`
	scopeFlags
	Expires *job.Duration `placeholder:"DURATION" help:"How long it is valid, such as 12h or 90d. Defaults to a year."`
}

func (createTokenCommand) Help() string {
	return `Without --executor or --job, the role holds for everything.

    belfry token create deploy --role editor --executor billing
    belfry token create shop --role caller --job billing/close-day --expires 90d`
}

func (c createTokenCommand) Validate() error {
	if c.Expires != nil && *c.Expires <= 0 {
		return errors.New("--expires must be more than zero, as every token expires")
	}
	return nil
}

func (c createTokenCommand) Run(ctx context.Context, api job.API, s Streams) error {
	token := job.TokenRequest{Name: c.Name, Role: c.Role, Scope: c.scope()}
	if c.Expires != nil {
		token.Lifetime = *c.Expires
	}
	info, secret, err := api.CreateToken(ctx, token)
	if err != nil {
		return err
	}
	s.notef("token %s expires at %s, and is shown only this once", info.Name, formatTime(info.ExpiresAt))
	return s.linef("%s", secret)
}

type listTokensCommand struct{ jsonFlag }

func (c listTokensCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return listAll(ctx, s, c.jsonFlag, api.ListTokens, "TOKEN CREATOR CREATED EXPIRES STATE ROLES", func(t job.TokenInfo) [][]string {
		roles := describeRoles(t.Bindings) + choose(t.Reason == "", "", " ("+t.Reason+")")
		return [][]string{{t.Name, string(t.CreatedBy), formatTime(t.CreatedAt), formatTime(t.ExpiresAt), string(t.State), roles}}
	})
}

type revokeTokenCommand struct {
	Name string `arg:"" help:"The token's name, from \"belfry token list\"."`
}

func (c revokeTokenCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.RevokeToken(ctx, c.Name), "revoked token %s, and suspended any that it had made", c.Name)
}

type takeOverTokenCommand struct {
	Name string `arg:"" help:"The token's name, from \"belfry token list\"."`
}

func (takeOverTokenCommand) Help() string {
	return `The secret stays the same. If the earlier maker may have kept it, revoke the token and create another instead.`
}

func (c takeOverTokenCommand) Run(ctx context.Context, api job.API, s Streams) error {
	return s.done(api.TakeOverToken(ctx, c.Name), "took over token %s", c.Name)
}

type rotateTokenCommand struct {
	Executor string   `arg:"" help:"The executor."`
	TokenEnv nonEmpty `xor:"step" placeholder:"VARIABLE" help:"Take the new token from this environment variable instead of generating one."`
	Finish   bool     `xor:"step" help:"End the old token, and remove the instances that still use it."`
}

func (rotateTokenCommand) Help() string {
	return `Both tokens are valid until --finish. Restart the instances with the new one, and finish once "belfry executors" shows none with the old.

    belfry token rotate billing > new-token
    belfry token rotate billing --finish`
}

func (c rotateTokenCommand) Run(ctx context.Context, api job.API, s Streams) error {
	if c.Finish {
		return s.done(api.FinishRotation(ctx, c.Executor), "ended the old token of executor %s", c.Executor)
	}
	token := strings.TrimSpace(os.Getenv(string(c.TokenEnv)))
	if c.TokenEnv != "" && token == "" { // its name is not quoted, as it may be the token itself
		return errors.New("--token-env takes the name of an environment variable, and that one is unset or empty")
	}
	token, err := api.RotateExecutorToken(ctx, c.Executor, token)
	if err != nil {
		return err
	}
	s.notef("the old token stays valid until you run this command with --finish")
	return s.linef("%s", token)
}
