package xxldb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/internal/testkit/xxldump"
	"github.com/belfryhq/belfry/module/job"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// openDump connects with more parameters in the URL, and returns a way to change the dump as xxl-job-admin would.
func openDump(t *testing.T, parameters string) (*DB, func(statement string, args ...any)) {
	t.Helper()
	t.Parallel()
	if !slices.Contains(testdb.Kinds(t), testdb.MariaDB) {
		t.Skip("BELFRY_TEST_DB leaves out MariaDB, which holds the dump")
	}
	url, _, _ := strings.Cut(testdb.URL(t, testdb.MariaDB), "?")
	dump := xxldump.Load(t, url, "2.4")
	db, err := Open(url+"?"+parameters, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db, func(statement string, args ...any) {
		if err := dump.Exec(statement, args...).Error; err != nil {
			t.Fatal(err)
		}
	}
}

func TestTextSurvivesAConnectionInAnotherCharacterSet(t *testing.T) {
	const params = "华东 é 🔔"
	db, change := openDump(t, "charset=latin1")
	change("UPDATE xxl_job_info SET executor_param = ?", params)
	in, err := db.Read(t.Context(), Selection{})
	if err != nil {
		t.Fatal(err)
	}
	if got := in.Jobs[0].Params; got != params {
		t.Errorf("the parameters are %q, want %q", got, params)
	}
}

func TestTheWatchGoesOnWhileItsCallerIsNotReady(t *testing.T) {
	db, change := openDump(t, "")
	change("UPDATE xxl_job_info SET trigger_status = 0")
	err := db.AwaitSilence(t.Context(), job.XXLImport{}, Watch{
		Waiting: func(time.Duration) {},
		Ready: func(time.Duration) (bool, error) {
			change("UPDATE xxl_job_info SET trigger_status = 1 WHERE id = 3")
			return false, nil
		},
	})
	if !errors.Is(err, ErrAlive) || !strings.Contains(err.Error(), "too: 3;") {
		t.Errorf("a job was started there during the watch, which ended with %v", err)
	}
}

func TestADatabaseClockThatIsAheadDoesNotShortenTheWatch(t *testing.T) {
	db, change := openDump(t, fmt.Sprint("timestamp=", time.Now().Add(8*time.Hour).Unix()))
	for due, want := range map[time.Duration]time.Duration{time.Hour: heartbeat, -time.Hour: readAhead} {
		change("UPDATE xxl_job_info SET trigger_next_time = ?", time.Now().Add(due).UnixMilli())
		ctx, cancel := context.WithCancel(t.Context())
		var got time.Duration
		err := db.AwaitSilence(ctx, job.XXLImport{}, Watch{Waiting: func(most time.Duration) { got = most; cancel() }})
		if cancel(); !errors.Is(err, context.Canceled) || got != want {
			t.Errorf("with jobs due in %s it watches for %s, want %s (%v)", due, got, want, err)
		}
	}
}

func TestTheLogTellsWhenAStoppedJobsScheduleLastFired(t *testing.T) {
	db, change := openDump(t, "")
	change("UPDATE xxl_job_info SET trigger_status = 0, trigger_next_time = 0")
	causes := []string{
		"任务触发类型：Cron触发<br>retry", // the only one of the schedule
		"任务触发类型：手动触发<br>", "任务触发类型：API触发<br>", "任务触发类型：父任务触发<br>", "任务触发类型：失败重试触发<br>",
		"任務觸發類型：手動觸發<br>", "任務觸發類型：API觸發<br>", "任務觸發類型：父任務觸發<br>", "任務觸發類型：失敗重試觸發<br>",
		"Job trigger type：Manual trigger<br>", "Job trigger type：Api trigger<br>",
		"Job trigger type：Parent job trigger<br>", "Job trigger type：Fail retry trigger<br>",
	}
	for minute, cause := range causes {
		change("INSERT INTO xxl_job_log (job_group, job_id, trigger_time, trigger_code, trigger_msg, handle_code) VALUES (1, 1, ?, 200, ?, 200)",
			fmt.Sprintf("2027-01-02 03:%02d:00", minute), cause)
	}
	in, err := db.Read(t.Context(), Selection{})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := in.Jobs[0].NextAt, time.Date(2027, 1, 2, 3, 0, 1, 0, time.UTC); !got.Equal(want) {
		t.Errorf("it has not fired from %s on, want %s", got, want)
	}
}
