// Package xxldb reads the database of an xxl-job-admin, of version 2.2 to 3.5. It reads
// only in read-only transactions, takes no locks, and needs no privilege but SELECT.
package xxldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/database"
	"github.com/belfryhq/belfry/module/job"
)

// DB is an open database.
type DB struct {
	pool *sql.DB
	// zone is that of its datetime values, which have none.
	zone *time.Location
}

// jdbcParameter matches the commonest, which our driver would send to the server as variables.
var jdbcParameter = regexp.MustCompile(`[?&](useUnicode|characterEncoding|autoReconnect|serverTimezone|useSSL|allowPublicKeyRetrieval)=`)

// Open connects to a mysql:// URL. zone is the one in which xxl-job-admin's driver writes times.
func Open(url string, zone *time.Location) (*DB, error) {
	if !strings.HasPrefix(url, "mysql://") || jdbcParameter.MatchString(url) {
		return nil, errors.New("write xxl-job-admin's database as mysql://user:password@host:port/xxl_job, without jdbc: and without JDBC's parameters")
	}
	db, err := database.Open(url)
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	return &DB{pool, zone}, err
}

// Close closes the connections.
func (db *DB) Close() error { return db.pool.Close() }

// view runs fn on one consistent picture of the database.
func (db *DB) view(ctx context.Context, fn func(*reader)) error {
	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	r := &reader{ctx: ctx, tx: tx, zone: db.zone, err: err}
	if err == nil {
		defer func() { _ = tx.Rollback() }() // it has changed nothing
		// A server may be set to overrule the character set that a client asks for on connecting, and would send ? for what its own lacks.
		_, r.err = tx.ExecContext(ctx, "SET NAMES utf8mb4")
		fn(r)
	}
	if r.err != nil {
		return fmt.Errorf("read xxl-job-admin's database: %w", r.err)
	}
	return nil
}

// Selection says what to read.
type Selection struct {
	// AppNames are those of the groups to import. Empty is all.
	AppNames               []string
	SkipUsers, SkipScripts bool
	// SkipHistory leaves out the earlier versions of scripts.
	SkipHistory bool
}

// Read returns the rows, with what the selection says filled in.
func (db *DB) Read(ctx context.Context, s Selection) (in job.XXLImport, err error) {
	in = job.XXLImport{SkipUsers: s.SkipUsers, SkipScripts: s.SkipScripts}
	err = db.view(ctx, func(r *reader) {
		in.Groups = r.groups()
		if r.err != nil {
			return
		}
		in.Only, r.err = groupIDs(in.Groups, s.AppNames)
		in.Jobs = r.jobs(in, !s.SkipHistory)
		r.lastFirings(in)
		in.NextLogID = r.nextLogID()
		if !s.SkipUsers {
			in.Users = r.users()
		}
	})
	return in, err
}

func groupIDs(groups []job.XXLGroup, appNames []string) (ids []int64, _ error) {
	for _, name := range appNames {
		found, known := false, make([]string, len(groups))
		for i, g := range groups {
			known[i] = g.AppName
			if strings.EqualFold(strings.TrimSpace(g.AppName), strings.TrimSpace(name)) {
				ids = append(ids, g.ID)
				found = true
			}
		}
		if !found {
			slices.Sort(known)
			return nil, fmt.Errorf("no group has the app name %q; there are %.1000s", name, strings.Join(slices.Compact(known), ", "))
		}
	}
	return ids, nil
}

// Selected reports whether an import covers a group.
func Selected(in job.XXLImport, groupID int64) bool {
	return len(in.Only) == 0 || slices.Contains(in.Only, groupID)
}

func (r *reader) groups() (groups []job.XXLGroup) {
	r.each("SELECT * FROM xxl_job_group ORDER BY id", func(row *row) {
		groups = append(groups, job.XXLGroup{
			ID: row.number("id"), AppName: row.text("app_name"), Title: row.text("title", "name"),
			Manual: row.number("address_type") != 0, Addresses: row.text("address_list"), Token: row.textOr("", "access_token"),
		})
	})
	return groups
}

func (r *reader) jobs(in job.XXLImport, withHistory bool) (jobs []job.XXLInfo) {
	withScript := map[int64]int{}
	r.each("SELECT * FROM xxl_job_info ORDER BY id", func(row *row) {
		x := job.XXLInfo{ID: row.number("id"), GroupID: row.number("job_group"), Children: row.text("child_jobid"), Started: row.number("trigger_status") == 1}
		if Selected(in, x.GroupID) {
			fill(&x, row)
		}
		if x.GlueType == "BEAN" || x.GlueType == "" || in.SkipScripts {
			x.GlueSource = "" // a request has only so much room
		} else {
			withScript[x.ID] = len(jobs)
		}
		jobs = append(jobs, x)
	})
	if withHistory && len(withScript) > 0 {
		r.each("SELECT * FROM xxl_job_logglue ORDER BY id", func(row *row) {
			if i, wanted := withScript[row.number("job_id")]; wanted {
				jobs[i].GlueHistory = append(jobs[i].GlueHistory, job.XXLGlue{
					Type: row.text("glue_type"), Source: row.text("glue_source"), SavedAt: row.time("add_time"), Remark: row.text("glue_remark"),
				})
			}
		})
	}
	r.each("SELECT job_id, COUNT(*) AS runs, MAX(trigger_time) AS latest FROM xxl_job_log "+
		"WHERE handle_code = 0 AND trigger_code IN (0, 200) OR "+awaitsRetry+" GROUP BY job_id", func(row *row) {
		if x := find(jobs, row.number("job_id")); x != nil {
			x.OpenRuns, x.OpenSince = int(row.number("runs")), row.time("latest")
		}
	})
	return jobs
}

// awaitsRetry holds for a failed run until xxl-job-admin's next look at those, which sends its alarm and starts its retry.
const awaitsRetry = "handle_code <> 200 AND alarm_status IN (0, -1)"

// otherCauses matches the first line of a run's trigger_msg if it came by hand, by the API, from a parent or as a retry, in the
// admin's three languages. Any other run counts as the schedule's, which can only keep a due time from firing twice.
const otherCauses = "Manual|Api|API|Parent|retry|手动|手動|父任|重试|重試"

// lastFirings reads the whole log, so it does so only once all the jobs have been stopped, as for a move.
func (r *reader) lastFirings(in job.XXLImport) {
	if slices.ContainsFunc(in.Jobs, func(x job.XXLInfo) bool { return x.Started && Selected(in, x.GroupID) }) {
		return
	}
	r.each("SELECT job_id, MAX(trigger_time) AS latest FROM xxl_job_log "+
		"WHERE CONVERT(SUBSTRING_INDEX(COALESCE(trigger_msg, ''), '<br>', 1) USING utf8mb4) NOT REGEXP '"+otherCauses+"' GROUP BY job_id", func(row *row) {
		x, latest := find(in.Jobs, row.number("job_id")), row.time("latest")
		if x != nil && Selected(in, x.GroupID) && !latest.IsZero() {
			x.NextAt = latest.Add(time.Second) // a fixed rate's due time may lie anywhere in the second of its firing
		}
	})
}

// find returns nil for a job that has been deleted.
func find(jobs []job.XXLInfo, id int64) *job.XXLInfo {
	i, found := slices.BinarySearchFunc(jobs, id, func(x job.XXLInfo, id int64) int { return int(x.ID - id) })
	if !found {
		return nil
	}
	return &jobs[i]
}

// fill knows the versions by their columns: 2.2 has only cron schedules, and 3.5 calls the description a name.
func fill(x *job.XXLInfo, row *row) {
	x.Description, x.Author, x.AlarmEmails = row.text("job_desc", "name"), row.text("author"), row.text("alarm_email")
	x.ScheduleType, x.ScheduleConf = row.textOr("CRON", "schedule_type"), row.text("schedule_conf", "job_cron")
	x.Misfire = row.textOr("DO_NOTHING", "misfire_strategy")
	x.Route, x.Block = row.text("executor_route_strategy"), row.text("executor_block_strategy")
	x.Handler, x.Params = row.text("executor_handler"), row.text("executor_param")
	x.TimeoutSeconds, x.Retries = int(row.number("executor_timeout")), int(row.number("executor_fail_retry_count"))
	x.GlueType, x.GlueSource, x.GlueUpdatedAt = row.text("glue_type"), row.text("glue_source"), row.time("glue_updatetime")
	if next := row.number("trigger_next_time"); next > 0 && x.Started {
		x.NextAt = time.UnixMilli(next).UTC()
	}
}

func (r *reader) users() (users []job.XXLUser) {
	r.each("SELECT username, password, role, permission FROM xxl_job_user ORDER BY id", func(row *row) {
		users = append(users, job.XXLUser{Name: row.text("username"), PasswordHash: row.text("password"), Admin: row.number("role") == 1, Groups: row.text("permission")})
	})
	return users
}

var autoIncrement = regexp.MustCompile(`(?m)^\).* AUTO_INCREMENT=(\d+)`)

// nextLogID also counts the runs that have been cleared. information_schema would say it too, but MySQL keeps that answer for a day.
func (r *reader) nextLogID() (next int64) {
	r.each("SELECT MAX(id) AS id FROM xxl_job_log", func(row *row) { next = row.number("id") + 1 })
	r.each("SHOW CREATE TABLE xxl_job_log", func(row *row) {
		if found := autoIncrement.FindStringSubmatch(row.textOr("", "create table")); found != nil {
			counter, _ := strconv.ParseInt(found[1], 10, 64)
			next = max(next, counter)
		}
	})
	return next
}
