package cli

import (
	"context"

	"github.com/belfryhq/belfry/module/job"
)

type clockCommand struct {
	Accept clockAcceptCommand `cmd:"" help:"Follow the database's clock after it has leapt, and go on firing."`
}

type clockAcceptCommand struct{}

func (clockAcceptCommand) Help() string {
	return `Run it only if the database's clock is right now. Otherwise set that right, and the nodes go on by themselves.

After a leap ahead, the time in between counts as having passed: due times are late, and runs, logins, tokens and history expire.`
}

func (clockAcceptCommand) Run(ctx context.Context, api job.API, s Streams) error {
	leap, err := api.AcceptClock(ctx)
	if leap == 0 {
		return s.done(err, "the database's clock has not leapt")
	}
	return s.done(err, "accepted a leap of %s %s", job.Duration(leap.Abs()), choose(leap > 0, "ahead", "back"))
}
