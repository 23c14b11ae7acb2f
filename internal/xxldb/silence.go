package xxldb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
	"github.com/belfryhq/belfry/module/job"
)

const (
	// readAhead is a little over how early xxl-job-admin takes a firing into memory, and so also the longest that it leaves one overdue.
	readAhead = 6 * time.Second
	// heartbeat is a little over how often it rewrites its groups, and its executors their registrations.
	heartbeat = 35 * time.Second
	lookEvery = 250 * time.Millisecond
)

// ErrAlive says that xxl-job-admin is at work, and has jobs of the import started.
var ErrAlive = errors.New("xxl-job-admin is still running")

// A Watch is what AwaitSilence needs of its caller.
type Watch struct {
	// Waiting is told the longest that the watch may take.
	Waiting func(time.Duration)
	// Ready is asked once there is silence. Until it says yes the watch goes on, for the time that it is told at most.
	Ready func(left time.Duration) (bool, error)
}

// AwaitSilence returns once xxl-job-admin can no longer fire the jobs of an import: either all
// of them are stopped there, or it has shown no sign of life up to this moment.
func (db *DB) AwaitSilence(ctx context.Context, in job.XXLImport, w Watch) error {
	first, err := db.activity(ctx, in)
	if err != nil {
		return err
	}
	w.Waiting(first.watchTime())
	for began := time.Now(); ; {
		if err := wait.Sleep(ctx, lookEvery); err != nil {
			return err
		}
		now, err := db.activity(ctx, in)
		switch watched := time.Since(began); {
		case err != nil:
			return err
		case now.writes != first.writes && len(now.started) > 0:
			return fmt.Errorf("%w, and would fire these jobs too: %.500s; stop it, or stop those jobs there", ErrAlive, strings.Join(now.started, ", "))
		case watched >= heartbeat:
			return nil
		case watched >= now.watchTime():
			if ready, err := w.Ready(heartbeat - watched); ready || err != nil {
				return err
			}
		}
	}
}

// activity compares no datetime with a clock, so it holds whatever the zones are.
type activity struct {
	// writes changes whenever xxl-job-admin fires a job, hears from an executor or rewrites a group.
	writes string
	// started has the ids of the import's jobs that are.
	started []string
	// overdue says that a started job is past its time.
	overdue bool
}

// watchTime is short if a job is overdue, as an xxl-job-admin at work would have got to it by then.
func (s activity) watchTime() time.Duration {
	if len(s.started) == 0 || s.overdue {
		return readAhead
	}
	return heartbeat
}

func (db *DB) activity(ctx context.Context, in job.XXLImport) (s activity, err error) {
	err = db.view(ctx, func(r *reader) {
		var writes strings.Builder
		var now int64
		r.each("SELECT (SELECT MAX(update_time) FROM xxl_job_registry) AS beat, (SELECT MAX(id) FROM xxl_job_log) AS fired, UNIX_TIMESTAMP() AS now", func(row *row) {
			fmt.Fprintln(&writes, row.text("beat"), row.text("fired"))
			// xxl-job-admin's own clock is unknown, and one that is ahead of it would cut the watch short.
			now = min(row.number("now")*1000, time.Now().UnixMilli())
		})
		r.each("SELECT id, job_group, trigger_next_time FROM xxl_job_info WHERE trigger_status = 1 ORDER BY id", func(row *row) {
			due := row.number("trigger_next_time")
			fmt.Fprintln(&writes, row.text("id"), due)
			s.overdue = s.overdue || 0 < due && due <= now
			if Selected(in, row.number("job_group")) {
				s.started = append(s.started, row.text("id"))
			}
		})
		r.each("SELECT * FROM xxl_job_group ORDER BY id", func(row *row) { fmt.Fprintln(&writes, row.textOr("", "update_time")) })
		s.writes = writes.String()
	})
	return s, err
}
