package store

// A migration's statements must each survive being run twice, since MySQL
// cannot roll them back.
type migration struct {
	// oldest is the earliest schema version whose code can still use the database afterwards.
	oldest     int64
	statements func(s *Store) []string
}

// migrations are numbered from 1.
func migrations() []migration {
	return []migration{{oldest: 1, statements: firstSchema}, {oldest: 2, statements: secondSchema}}
}

func firstSchema(s *Store) (statements []string) {
	for _, t := range s.firstTables() {
		statements = append(statements, s.create(t)...)
	}
	return append(statements, s.ignoringDuplicates(s.sql(
		"INSERT INTO ~counters (name, value) VALUES ('runs', 1), ('jobs', 1000000000), ('others', 1), ('catalog', 0), ('fleet', 1), ('access', 1)")))
}

func (s *Store) firstTables() (first []table) {
	live := index{name: "live", on: "phase, live_job, due_at, id", where: "phase > 0"}
	runs := table{name: "runs", key: "id", updated: true,
		columns: "id job_id executor_id parent_id scheduled_at slot phase live_job due_at shelf dues shard shards pending retries failovers started_at " +
			"attempt_id number via instance_id node_id stamp attempt_at ended_at awaits retry_at origin_id reply_job reply_to redo " +
			"verbatim:bool yields:bool flow:bool followed:bool " +
			"actor:key state:state outcome:state cause:word address:key progress:key zone:key trace:key params:text result:text late_result:text",
		indexes: []index{
			{name: "due", unique: true, on: "job_id, parent_id, scheduled_at, slot"},
			{name: "shelf", on: "shelf, scheduled_at, id"},
			{name: "executor", on: "executor_id, shelf, scheduled_at, id, job_id"},
			{name: "actor", on: "actor, scheduled_at, id", where: "actor <> ''"},
		}}
	if s.traits.liveTable != nil {
		first = []table{{name: "live", key: "id", busy: true, columns: "id phase live_job due_at", indexes: []index{{name: "phase", on: live.on}}}}
	} else {
		runs.indexes = append(runs.indexes, live)
	}
	tables := []table{
		{name: "counters", key: "name", columns: "name:key value"},
		{name: "nodes", key: "id",
			columns: "id name:text api_only:bool started_at lease_until steady_since nudges unreachable:text plugins:text"},
		{name: "executors", key: "id",
			columns: "id name:key name_key:key source:word spec:text token_hash:key token_sealed:text old_hash:key old_sealed:text ended_hashes:text xxl_groups:text",
			indexes: []index{{name: "name", unique: true, on: "name_key"}}},
		{name: "instances", key: "id",
			columns: "id executor_id kind:word identity:key address:key node_id offer:text declared:text " +
				"token_hash:key modern:bool position drained:bool stopping:bool gone:bool expires_at",
			indexes: []index{{name: "identity", unique: true, on: "executor_id, identity"}, {name: "expiry", on: "expires_at"}}},
		{name: "calendars", key: "name_key", columns: "name_key:key spec:text"},
		{name: "jobs", key: "id",
			columns: "id executor_id executor_name:key executor_key:key name:key name_key:key handler:key sole_handler:nullkey " +
				"source:word version spec:text uses_calendar:bool links:text linked:bool script_at digests:text baseline:key undeclared_at " +
				"default_alerts:text keep_runs keep_millis deleted:bool words:key",
			indexes: []index{
				{name: "name", unique: true, on: "executor_key, name_key"},
				{name: "handler", unique: true, on: "executor_id, sole_handler"},
				{name: "using", on: "handler, executor_id"},
				{name: "linked", on: "linked"},
				{name: "words", on: "executor_key, name_key, words, id"},
			}},
		{name: "scripts", key: "job_id, version", columns: "job_id version language:word source:text saved_at"},
		{name: "imported", key: "name", columns: "name:key"},
		{name: "gates", key: "job_id", busy: true,
			columns: "job_id stamp edition halt wake_at fired_at timer_at holding queued ready deferred_runs filling filling_queued " +
				"stalled_on stalled_at stall failures streak failed_run failed_at usual slow_at succeeded_at alerted kept oldest_at cursors:text routes:text",
			indexes: []index{
				{name: "wake", on: "wake_at, job_id"},
				{name: "stalled", on: "stalled_on, stalled_at", where: "stalled_on > 0"},
				{name: "failed", on: "failed_at, job_id", where: "failed_at > 0"},
				{name: "halted", on: "halt, job_id", where: "halt > 0"},
			}},
		runs,
		{name: "attempts", key: "id",
			columns: "id next_id run_id number outcome:word via address:key attempt_at ended_at result:text late_result:text progress:key",
			indexes: []index{{name: "next", on: "next_id"}, {name: "run", on: "run_id"}}},
		{name: "inbox", key: "id", busy: true,
			columns: "id job_id posted_at kind run_id text:text verbatim:bool cause:word actor:key scheduled_at zone:key origin_id " +
				"reply_job reply_to redo yields:bool trace:key state:word key_digest:key request_digest:key",
			indexes: []index{{name: "job", on: "job_id, posted_at, kind"}}},
		{name: "backfills", key: "id",
			columns: "id job_id actor:key state:word schedules:text first_at last_at width total made made_at made_of succeeded failed " +
				"created_at ended_at expires_at",
			indexes: []index{{name: "job", on: "job_id, created_at"}, {name: "expiry", on: "expires_at"}}},
		{name: "raised", key: "id", busy: true,
			columns: "id executor_id job_id executor:key job:key kind:word run_id text:text times raised_at expires_at rules:text",
			indexes: []index{{name: "expiry", on: "expires_at, id"}}},
		{name: "alerts", key: "id", busy: true,
			columns: "id channel:key executor:key job:key kind:word run_id text:text emails:text times first_at last_at send_at",
			indexes: []index{{name: "due", on: "send_at"}}},
		{name: "trigger_keys", key: "digest", columns: "digest:key request_digest:key run_id expires_at",
			indexes: []index{{name: "expiry", on: "expires_at"}}},
		{name: "logs", key: "attempt_id, start", columns: "attempt_id start size next_line stored_at spared:bool content:text",
			indexes: []index{{name: "age", on: "spared, stored_at"}}},
		{name: "tallies", key: "id", columns: "id executor_id span begins_at succeeded failed dropped started late_sum late_max expires_at",
			indexes: []index{{name: "span", on: "executor_id, span, begins_at"}, {name: "expiry", on: "expires_at"}}},
		{name: "roles", key: "name_key", columns: "name_key:key spec:text"},
		{name: "bindings", key: "digest", columns: "digest:key subject:key role:key executor:key job:key"},
		{name: "tokens", key: "name_key", columns: "name_key:key name:key hash:key executor:key job:key created_by:key maker_groups:text created_at expires_at"},
		{name: "accounts", key: "name_key", columns: "name_key:key name:key password_hash:key granted:text created_at"},
		{name: "logins", key: "hash", columns: "hash:key subject:key profile:text provider:key hint:text address:key created_at expires_at",
			indexes: []index{{name: "subject", on: "subject"}, {name: "expiry", on: "expires_at"}}},
		{name: "tries", key: "digest", columns: "digest:key tries expires_at", indexes: []index{{name: "expiry", on: "expires_at"}}},
		{name: "audit", key: "is_trigger, id",
			columns: "id is_trigger:bool done_at actor:key actor_name:key address:key action:key target:key executor_key:key job_key:key " +
				"was:text became:text expires_at",
			indexes: []index{
				{name: "executor", on: "is_trigger, executor_key, id, job_key"},
				{name: "actor", on: "is_trigger, actor, id"},
				{name: "expiry", on: "expires_at"},
			}},
	}
	return append(first, tables...)
}
