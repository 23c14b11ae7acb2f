package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/xxldb"
	"github.com/belfryhq/belfry/module/job"
)

type importCommand struct {
	XXLJob importXXLJobCommand `cmd:"" name:"xxl-job" help:"Take over the executors, jobs and users of an xxl-job-admin."`
}

type importXXLJobCommand struct {
	From     nonEmpty       `required:"" env:"XXL_JOB_DB" placeholder:"URL" help:"Its database, as mysql://user:password@host:port/xxl_job. It is only read."`
	Zone     nonEmpty       `required:"" placeholder:"ZONE" help:"The time zone of its JVM, such as Asia/Shanghai."`
	JDBCZone nonEmpty       `name:"jdbc-zone" placeholder:"ZONE" help:"The serverTimezone of its JDBC URL, if that is another zone."`
	TokenEnv nonEmpty       `placeholder:"VARIABLE" help:"The environment variable that holds its xxl.job.accessToken, for the executors to keep."`
	Executor []string       `placeholder:"APPNAME" sep:"none" help:"Import only this executor; repeat for more."`
	Skip     []string       `enum:"users,scripts,script-history" placeholder:"WHAT" help:"Leave out users, scripts or script-history."`
	Include  []string       `enum:"users,scripts" placeholder:"WHAT" help:"Bring in the users or scripts that an earlier import skipped."`
	Allow    []job.Weakness `enum:"empty-token,default-token,stock-password,open-runs" placeholder:"WEAKNESS" help:"Take over empty-token, default-token or stock-password, or resume despite open-runs."`
	DryRun   bool           `help:"Print the report, and change nothing."`
	Resume   bool           `help:"End the move: see that xxl-job-admin no longer fires the jobs, and resume those that were started."`
	NoWatch  bool           `help:"With --resume, wait for nothing: take your word that it no longer fires them."`
	JSON     bool           `help:"Print the report as JSON."`
}

func (importXXLJobCommand) Help() string {
	return `An import is all or nothing, and jobs arrive paused. Repeating it carries over what has changed there, and keeps what has been changed here.

    export XXL_JOB_DB=mysql://reader:secret@db/xxl_job FLEET_TOKEN=...
    belfry import xxl-job --zone Asia/Shanghai --token-env FLEET_TOKEN --dry-run
    belfry import xxl-job --zone Asia/Shanghai --token-env FLEET_TOKEN
    # let its runs end, stop xxl-job-admin, and give its address to Belfry
    belfry import xxl-job --zone Asia/Shanghai --token-env FLEET_TOKEN --resume`
}

func (c importXXLJobCommand) Validate() error {
	if c.NoWatch && !c.Resume {
		return errors.New("--no-watch goes with --resume")
	}
	return nil
}

func (c importXXLJobCommand) Run(ctx context.Context, api job.API, s Streams) error {
	token, err := c.token()
	if err != nil {
		return err
	}
	in, err := c.read(ctx, api, s)
	if err != nil {
		return err
	}
	in.Zone, in.Token, in.Allow, in.DryRun, in.Resume = string(c.Zone), token, c.Allow, c.DryRun, c.Resume
	in.JDBCZone, in.IncludeUsers, in.IncludeScripts = string(c.JDBCZone), slices.Contains(c.Include, "users"), slices.Contains(c.Include, "scripts")
	report, err := api.ImportXXLJob(ctx, in)
	switch {
	case errors.Is(err, job.ErrInvalid) && scriptBytes(in) > job.MaxRequestBytes/2:
		return fmt.Errorf("%w; an import may have 32 MiB and its scripts have %d, so name fewer executors with --executor, or --skip script-history", err, scriptBytes(in)>>20)
	case err != nil:
		return err
	case c.JSON:
		return jsonLines(s.Out, report)
	}
	return c.print(s, report)
}

func scriptBytes(in job.XXLImport) (n int) {
	for _, x := range in.Jobs {
		n += len(x.GlueSource)
		for _, glue := range x.GlueHistory {
			n += len(glue.Source)
		}
	}
	return n
}

// token tells a variable that is unset, which is a slip, from a fleet that has no token.
func (c importXXLJobCommand) token() (*string, error) {
	if c.TokenEnv == "" {
		if slices.Contains(c.Allow, job.WeakEmptyToken) {
			return new(""), nil
		}
		return nil, nil
	}
	token, set := os.LookupEnv(string(c.TokenEnv))
	if !set { // its name is not quoted, as it may be the token itself
		return nil, errors.New("--token-env takes the name of an environment variable, and none of that name is set")
	}
	return &token, nil
}

func (c importXXLJobCommand) read(ctx context.Context, api job.API, s Streams) (in job.XXLImport, err error) {
	zone, err := zoneOf("--zone", c.Zone)
	if err == nil && c.JDBCZone != "" {
		zone, err = zoneOf("--jdbc-zone", c.JDBCZone)
	}
	if err != nil {
		return in, err
	}
	db, err := xxldb.Open(string(c.From), zone)
	if err != nil {
		return in, fmt.Errorf("--from: %w", err)
	}
	defer db.Close()
	skips := func(what string) bool { return slices.Contains(c.Skip, what) }
	selection := xxldb.Selection{AppNames: c.Executor, SkipUsers: skips("users"), SkipScripts: skips("scripts"), SkipHistory: skips("script-history")}
	in, err = db.Read(ctx, selection)
	if err != nil || !c.Resume || c.NoWatch {
		return in, err
	}
	err = db.AwaitSilence(ctx, in, xxldb.Watch{
		Waiting: func(most time.Duration) {
			s.notef("watching the old database for up to %s, to see that xxl-job-admin no longer fires these jobs", most)
		},
		Ready: instancesHere(ctx, api, in, s),
	})
	if err != nil {
		return in, err
	}
	return db.Read(ctx, selection) // it may have fired once more just before the watch
}

// instancesHere has the watch go on while instances find their way here, or the first runs would all go
// to whichever came first. The report names those that have not.
func instancesHere(ctx context.Context, api job.API, in job.XXLImport, s Streams) func(time.Duration) (bool, error) {
	told := false
	return func(left time.Duration) (bool, error) {
		executors, err := api.ListExecutors(ctx)
		lacking := slices.ContainsFunc(executors, func(x job.ExecutorInfo) bool { return lacksInstances(x, in) })
		if lacking && !told {
			s.notef("waiting up to %s for the instances to register here", left.Round(time.Second))
			told = true
		}
		return !lacking, err
	}
}

// lacksInstances goes by their number, as an instance that has been restarted for the move may have a new address.
func lacksInstances(x job.ExecutorInfo, in job.XXLImport) bool {
	return x.HasToken && slices.ContainsFunc(in.Groups, func(g job.XXLGroup) bool {
		return xxldb.Selected(in, g.ID) && !g.Manual && strings.EqualFold(g.AppName, x.Executor.Name) && len(x.Instances) < strings.Count(g.Addresses, "://")
	})
}

func (c importXXLJobCommand) print(s Streams, report job.ImportReport) error {
	outcomes, states := map[job.ImportOutcome]int{}, map[job.ImportState]int{}
	err := list(s, jsonFlag{}, report.Jobs, "ID EXECUTOR JOB IMPORT STATE DESCRIPTION", func(j job.ImportedJob) [][]string {
		outcomes[j.Outcome]++
		states[j.State]++
		return [][]string{{number(j.ID), j.Executor, j.Name, spaced(j.Outcome), spaced(j.State), truncate(j.Description)}}
	})
	if err != nil {
		return err
	}
	var lines []string
	for _, note := range report.Notes {
		lines = append(lines, "", choose(note.Warning, "warning: ", "note: ")+note.Text)
		for _, subject := range note.Subjects {
			lines = append(lines, "    "+subject)
		}
	}
	lines = append(lines, "", fmt.Sprintf("executors: %d; accounts: %d; jobs: %d created, %d updated, %d unchanged, %d left out",
		len(report.Executors), len(report.Accounts),
		outcomes[job.ImportCreated], outcomes[job.ImportUpdated], outcomes[job.ImportUnchanged], outcomes[job.ImportLeftOut]))
	if c.Resume {
		lines = append(lines, fmt.Sprintf("resumed: %d; active before: %d; paused: %d", states[job.ImportResumed], states[job.ImportActive], states[job.ImportPaused]))
	} else if n := states[job.ImportToResume]; n > 0 {
		lines = append(lines, fmt.Sprintf("to resume: %d; once xxl-job-admin no longer fires them, run this again with --resume", n))
	}
	if c.DryRun {
		lines = append(lines, "this was a dry run, and changed nothing")
	}
	return s.lines(lines...)
}

func spaced[S ~string](word S) string { return strings.ReplaceAll(string(word), "_", " ") }
