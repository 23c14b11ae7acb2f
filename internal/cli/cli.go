// Package cli holds the commands of the belfry program.
package cli

import (
	"context"
	"errors"

	"github.com/alecthomas/kong"

	"github.com/belfryhq/belfry/module/job"
)

type commands struct {
	VersionFlag kong.VersionFlag `name:"version" help:"Print the version."`

	Serve    serveCommand    `cmd:"" group:"Processes" help:"Run a scheduler node."`
	Executor executorCommand `cmd:"" group:"Processes" help:"Run an instance that executes script jobs."`

	Apply   applyCommand   `cmd:"" group:"Jobs" help:"Create or update everything in a jobs file."`
	Export  exportCommand  `cmd:"" group:"Jobs" help:"Print calendars, executors and jobs as a jobs file."`
	Import  importCommand  `cmd:"" group:"Jobs" help:"Move in from another scheduler."`
	Jobs    jobsCommand    `cmd:"" group:"Jobs" help:"List jobs."`
	Pause   pauseCommand   `cmd:"" group:"Jobs" help:"Stop a job's schedules. Triggers and existing runs go on."`
	Resume  resumeCommand  `cmd:"" group:"Jobs" help:"Start a job's schedules again from now."`
	Scripts scriptsCommand `cmd:"" group:"Jobs" help:"List the versions of a job's script."`
	Delete  deleteCommand  `cmd:"" group:"Jobs" help:"Remove a job, an executor or a calendar."`

	Trigger triggerCommand `cmd:"" group:"Runs" help:"Run a job, and print the run's id."`
	Runs    runsCommand    `cmd:"" group:"Runs" help:"List runs, newest first."`
	OneRun  runCommand     `cmd:"" group:"Runs" help:"Show a run with its attempts or steps." name:"run"`
	Logs    logsCommand    `cmd:"" group:"Runs" help:"Print a run's log."`
	Cancel  cancelCommand  `cmd:"" group:"Runs" help:"End a waiting or running run, or all those of a job."`

	Rerun     rerunCommand     `cmd:"" group:"Repair" help:"Run a run that has ended again."`
	Backfill  backfillCommand  `cmd:"" group:"Repair" help:"Run a job for its due times in a past range, and print the backfill's id."`
	Backfills backfillsCommand `cmd:"" group:"Repair" help:"List or cancel backfills."`
	Restored  restoredCommand  `cmd:"" group:"Repair" help:"Prepare a database that has just been restored from a backup."`
	Clock     clockCommand     `cmd:"" group:"Repair" help:"End the hold after a leap of the database's clock."`

	Executors executorsCommand `cmd:"" group:"Cluster" help:"List executors and their instances."`
	Drain     drainCommand     `cmd:"" group:"Cluster" help:"Stop giving an instance new work."`
	Nodes     nodesCommand     `cmd:"" group:"Cluster" help:"List scheduler nodes, and how their plugins do."`
	Health    healthCommand    `cmd:"" group:"Cluster" help:"Exit 0 only if the node is ready. It needs no token."`
	Alert     alertCommand     `cmd:"" group:"Cluster" help:"Try out alert channels."`

	Whoami whoamiCommand `cmd:"" group:"Access" help:"Show who the server takes you for, and your roles."`
	Token  tokenCommand  `cmd:"" group:"Access" help:"Manage API tokens and executors' tokens."`
	User   userCommand   `cmd:"" group:"Access" help:"Manage local accounts."`
	Logins loginsCommand `cmd:"" group:"Access" help:"List or end browsers' logins."`
	Role   roleCommand   `cmd:"" group:"Access" help:"Manage roles, and who has them."`
	Audit  auditCommand  `cmd:"" group:"Access" help:"List who changed or did what, newest first."`

	Cron    cronCommand    `cmd:"" group:"Offline" help:"Try out cron expressions."`
	Routes  routesCommand  `cmd:"" group:"Offline" help:"List the routes that a node serves."`
	Schema  schemaCommand  `cmd:"" group:"Offline" help:"Print the SQL that creates the tables."`
	Version versionCommand `cmd:"" group:"Offline" help:"Print the version."`
}

const description = `Belfry is a distributed job scheduler.

Commands call the server at BELFRY_URL (default ` + defaultURL + `) with BELFRY_TOKEN. Where these are unset, they read the ` + envFileName + ` that "belfry serve" left in this folder.

    belfry serve &
    belfry apply -f jobs.yaml
    belfry trigger billing/close-day --wait`

// Exit statuses.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// Run runs a command line and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parse(args, streams)
	if err != nil {
		streams.notef("belfry: %v (see --help)", err)
		return exitUsage
	}
	if command == nil {
		return exitOK
	}
	command.BindTo(ctx, (*context.Context)(nil))
	err = command.Run()
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, job.ErrUnauthenticated):
		streams.notef("belfry: %v\nSet BELFRY_TOKEN to a token of the server at BELFRY_URL. The one in ./%s is sent only to the host and port named there.", err, envFileName)
	default:
		streams.notef("belfry: %v", err)
	}
	return exitFailed
}

// parse returns no command once it has answered --help or --version.
func parse(args []string, streams Streams) (*kong.Context, error) {
	answered := false
	command, err := kong.Must(&commands{},
		kong.Name("belfry"),
		kong.Description(description),
		kong.Vars{"version": version()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Writers(streams.Out, streams.Err),
		kong.Exit(func(int) { answered = true }),
		kong.Bind(streams),
		kong.BindToProvider(connect),
	).Parse(args)
	switch {
	case answered:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return command, refuseRepeats(command.Path)
}
