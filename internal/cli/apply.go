package cli

import (
	"context"
	"reflect"
	"strings"

	"github.com/belfryhq/belfry/internal/yamlfile"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/module/jobfile"
)

type applyCommand struct {
	File   []nonEmpty `short:"f" required:"" sep:"none" placeholder:"FILE" help:"The jobs file, or - for standard input. Repeat it to apply several as one."`
	DryRun bool       `help:"Check everything and print what would change, but change nothing."`
	Prune  bool       `help:"Also delete, from the file's executors, the jobs that came from a file and are not in this one, and clear the executors' settings that it leaves out."`
}

func (applyCommand) Help() string {
	return `It applies all or nothing, and removes nothing without --prune. A pruned job's history goes with it.

An executor's settings that the file leaves out, or gives as zero, stay as they are. With --prune they are cleared, all but the token.

    BILLING_TOKEN=... belfry apply -f jobs.yaml
    belfry apply -f billing.yaml -f reports.yaml --prune --dry-run`
}

func (c applyCommand) Run(ctx context.Context, api job.API, s Streams) error {
	var file jobfile.File
	for _, path := range c.File {
		data, err := readFile(ctx, string(path), s.In)
		if err != nil {
			return err
		}
		if err := file.Add(fileName(string(path)), data); err != nil {
			return err
		}
	}
	var stored []job.ExecutorInfo
	if c.Prune && !c.DryRun {
		stored, _ = api.ListExecutors(ctx) // Only for the output: a caller who may not list may still apply.
	}
	var options []job.ApplyOption
	if c.DryRun {
		options = append(options, job.DryRun)
	}
	if c.Prune {
		options = append(options, job.Prune)
	}
	changes, err := api.Apply(ctx, file.Manifest, options...)
	if err != nil {
		return file.Locate(err)
	}
	if len(changes) == 0 {
		return s.linef("nothing to change")
	}
	for _, change := range changes {
		if err := c.print(s, change); err != nil {
			return err
		}
		for line := range strings.Lines(change.SchedulesInWords) {
			s.notef("%s: %s", change.Name, strings.TrimSpace(line))
		}
	}
	for _, was := range stored {
		if keys := cleared(was.Executor, file.Manifest); len(keys) > 0 {
			if err := s.linef("cleared of executor %s: %s", was.Executor.Name, strings.Join(keys, ", ")); err != nil {
				return err
			}
		}
	}
	return nil
}

// cleared names the settings of an executor that pruning with the manifest clears.
func cleared(was job.Executor, m job.Manifest) (keys []string) {
	for _, now := range m.Executors {
		if !strings.EqualFold(strings.TrimSpace(now.Name), was.Name) {
			continue
		}
		for field, value := range reflect.ValueOf(was).Fields() {
			if !value.IsZero() && reflect.ValueOf(now).FieldByIndex(field.Index).IsZero() {
				keys = append(keys, yamlfile.Key(field))
			}
		}
	}
	return keys
}

func (c applyCommand) print(s Streams, change job.Change) error {
	verb := choose(change.Created, "create", choose(change.Deleted, "delete", "update"))
	if !c.DryRun {
		return s.linef("%sd %s %s", verb, change.Kind, change.Name)
	}
	diff, err := jobfile.Diff(change)
	if err != nil {
		return err
	}
	if len(diff) == 0 && verb == "update" {
		diff = []string{"  (only a secret or the source differs)"}
	}
	return s.lines(append([]string{"would " + verb + " " + change.Kind + " " + change.Name}, diff...)...)
}
