package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/cron"
	"github.com/belfryhq/belfry/module/job"
)

type cronCommand struct {
	Next cronNextCommand `cmd:"" help:"Print an expression's next due times."`
}

type cronNextCommand struct {
	Expr    string       `arg:"" help:"A cron expression, in quotes."`
	Dialect cron.Dialect `placeholder:"NAME" help:"The scheduler that it was written for: quartz, spring, unix or kubernetes."`
	Zone    nonEmpty     `default:"UTC" help:"The IANA zone in which to read it."`
	After   job.Moment   `placeholder:"TIME" help:"Start after this time instead of now: RFC 3339, or a date or time in the zone."`
	Count   int          `default:"5" help:"How many to print."`
}

func (cronNextCommand) Help() string {
	return `It says the schedule in words on standard error. For example:

    belfry cron next "0 0 9 ? * 1-5" --dialect spring
    belfry cron next "0 30 2 * * ?" --zone Europe/Berlin --after 2027-03-27`
}

func (c cronNextCommand) Validate() error {
	if c.Count < 1 {
		return errors.New("--count must be at least 1")
	}
	return c.Dialect.Validate()
}

func (c cronNextCommand) Run(ctx context.Context, s Streams) error {
	expr, err := cron.ParseDialect(c.Expr, c.Dialect)
	if err != nil {
		return err
	}
	zone, err := zoneOf("--zone", c.Zone)
	if err != nil {
		return err
	}
	at := time.Now()
	if c.After != "" {
		if at, err = c.After.In(zone); err != nil {
			return fmt.Errorf("--after: %w", err)
		}
	}
	schedule := job.Cron(c.Expr).As(job.Dialect(c.Dialect)).In(zone.String())
	s.notef("%s", wording.Schedules(schedule))
	if expr.Ambiguity() != nil {
		s.notef("a new schedule would be refused: %v", expr.Ambiguity())
	}
	for range c.Count {
		next, found := expr.Next(at.In(zone))
		if !found {
			s.notef("it does not fire after %s", at.In(zone).Format(time.RFC3339))
			return nil
		}
		if err := s.done(ctx.Err(), "%s", next.In(zone).Format(time.RFC3339)); err != nil {
			return err
		}
		at = next
	}
	return nil
}
