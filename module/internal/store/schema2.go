package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/rules"
)

// secondSchema changes only the definitions of the large tables, and leaves their rows to [Conn.ConvertOldRows].
// It alters each table at most once.
func secondSchema(s *Store) []string {
	first := map[string]table{}
	for _, t := range s.firstTables() {
		first[t.name] = t
	}
	// This comes first, since it stops the nodes of version 1: each of their batches names the column job_id.
	gates := alteration{table: first["gates"], renames: "job_id>id stamp>version edition>definition_version holding>active_runs queued>queued_runs " +
		"ready>ready_runs filling>backfill_runs filling_queued>queued_backfill_runs usual>usual_duration kept>stored_runs"}
	var live []string
	if s.traits.liveTable != nil {
		live = s.alter(alteration{table: first["live"], renames: "live_job>state_id", columns: "partition_no"})
	}
	return slices.Concat(
		s.alter(gates),
		// Nor can they renew their leases after this, so their work is taken over.
		s.alter(alteration{table: first["nodes"], renames: "unreachable>out_of_reach", columns: "problems:text"}),
		s.alter(alteration{table: first["runs"],
			renames: "live_job>state_id shelf>state_group dues>due_times stamp>assigned_version yields>is_backfill flow>is_workflow result>output",
			columns: "partition_no eligible_at priority step_run_id waits_for after_failure:bool worst_part:word tenant:key entity:key reason:key error:text step:text"}),
		live,
		s.replaceGates(gates.result()),
		s.alter(alteration{table: first["attempts"], renames: "result>output", columns: "partition_no reason:key error:text"}),
		s.alter(alteration{table: first["inbox"], renames: "yields>is_backfill", columns: "partition_no repeats priority tenant:key entity:key reason:key",
			indexes: []index{{name: "key", on: "key_digest", where: "key_digest <> ''"}}}),
		s.createDrains(),
		s.alter(alteration{table: first["instances"], columns: "ended_token:text state_by_handler:bool"}),
		s.alter(alteration{table: first["alerts"], columns: "streak busy_until tries recipient:key title:text"}),
		s.alter(alteration{table: first["logs"], renames: "spared>counted"}),
		[]string{s.markOldRows()},
		s.create(table{name: "log_sizes", key: "attempt_id", columns: "attempt_id job_id space stored_at evicted spared:bool",
			indexes: []index{{name: "age", on: "job_id, spared, stored_at"}}}),
		s.create(table{name: "log_usage", key: "job_id", columns: "job_id space", indexes: []index{{name: "space", on: "space"}}}),
		s.alter(alteration{table: first["jobs"], columns: "tenant:key author:text former_handlers:text"}),
		s.create(table{name: "aliases", key: "executor_key, name_key", columns: "executor_key:key name_key:key job_id"}),
		s.alter(alteration{table: first["tokens"], columns: "maker_removed:bool"}),
		s.alter(alteration{table: first["bindings"], columns: "granted_at"}),
		// With the time in the key, a new row cannot clash with one of a dump that is being loaded.
		s.create(table{name: "revocations", key: "digest, ended_at", columns: "digest:key ended_at"}),
	)
}

// replaceGates moves the jobs' rows to the table states. The columns of gates have their new names already.
func (s *Store) replaceGates(gates table) []string {
	states := table{name: "states", key: "id", busy: true,
		columns: "id job_id partition_no version definition_version halt wake_at fired_at timer_at " +
			"active_runs waiting_runs queued_runs ready_runs deferred_runs queued_due_times backfill_runs queued_backfill_runs " +
			"stalled_on stalled_at stall no_instance_since deadline_at failures streak failed_run failed_at usual_duration " +
			"slow_at succeeded_at alerted alert_expiry stored_runs oldest_at tenant:key entity:key cursors:text routes:text",
		indexes: []index{
			{name: "entity", unique: true, on: "job_id, tenant, entity, partition_no", where: "id <> job_id"},
			{name: "wake", on: "wake_at, id"},
			{name: "stalled", on: "stalled_on, stalled_at", where: "stalled_on > 0"},
			{name: "failed", on: "failed_at, id", where: "failed_at > 0"},
			{name: "halted", on: "halt, id", where: "halt > 0"},
		}}
	kept := strings.Join(each(parseColumns(gates.columns), func(col columnDef) string { return col.name }), ", ")
	dueTimes := "SELECT COUNT(*) FROM " + (&Conn{Store: s}).liveRuns(rules.Queued.Only()) + " AND state_id = g.id AND cause = 'schedule' AND redo = 0"
	// Runs that wait get their deadlines checked at once. Without a WHERE, SQLite would take what follows for a join's ON.
	fill := fmt.Sprintf("INSERT INTO ~states (%s, job_id, partition_no, waiting_runs, deadline_at, queued_due_times) SELECT %[1]s, id, id %% %d + 1, queued_runs, "+
		"CASE WHEN queued_runs + ready_runs > 0 THEN 1 ELSE 0 END, CASE WHEN queued_runs > 0 THEN (%s) ELSE 0 END FROM ~gates g WHERE TRUE",
		kept, rules.Partitions, dueTimes)
	return slices.Concat(
		s.create(states),
		s.create(table{name: gates.name, key: gates.key, columns: gates.columns}), // an interrupted migration may have dropped it
		[]string{s.ignoringDuplicates(s.sql(fill)), s.sql("DROP TABLE ~gates")},
	)
}
