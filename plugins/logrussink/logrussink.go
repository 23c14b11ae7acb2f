// Package logrussink copies events to a logrus logger, and so to its hooks.
package logrussink

import (
	"cmp"
	"context"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/describe"
)

// Config needs nothing.
type Config struct {
	// Logger gets the entries. It defaults to a logger of its own, on standard error.
	Logger logrus.FieldLogger `json:"-"`
	// Level is that of the entries: "trace", "debug" or "info", the default. A run's bad end is always a warning.
	Level string `json:"level"`
}

// Sink is a [job.Sink]. It has nothing to close.
type Sink struct {
	log   logrus.FieldLogger
	level logrus.Level
}

var _ job.Sink = (*Sink)(nil)

// New checks the configuration.
func New(cfg Config) (*Sink, error) {
	level, err := logrus.ParseLevel(cmp.Or(cfg.Level, "info"))
	if err != nil || level < logrus.InfoLevel {
		return nil, job.Invalid("level", "%q is none of trace, debug and info", cfg.Level)
	}
	if cfg.Logger == nil {
		own := logrus.New()
		own.SetLevel(level)
		cfg.Logger = own
	}
	return &Sink{log: cfg.Logger, level: level}, nil
}

// Write makes an entry of each event, dated by the event.
func (s *Sink) Write(_ context.Context, events []job.Event) error {
	for _, e := range events {
		fields := logrus.Fields{"kind": string(e.Kind)}
		for name, value := range describe.Fields(e) {
			fields[name] = value
		}
		if e.Run != 0 {
			fields["run"] = e.Run
		}
		if e.Attempt != 0 {
			fields["attempt"] = e.Attempt
		}
		level := s.level
		if describe.IsFailure(e) {
			level = logrus.WarnLevel
		}
		s.log.WithFields(fields).WithTime(e.At).Log(level, describe.Message(e))
	}
	return nil
}
