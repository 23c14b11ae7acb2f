package databases_test

import (
	"cmp"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/libtnb/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/belfryhq/belfry/internal/testkit/testdb"
	"github.com/belfryhq/belfry/module/job"
)

// setting is some parameters of a DSN. Belfry works with them, unless its start is refused with an error that has refusal.
type setting struct{ params, refusal string }

func settingsOf(kind testdb.Kind) []setting {
	switch kind {
	case testdb.SQLite:
		return []setting{
			{params: "_txlock=deferred"},
			{params: "_pragma=journal_mode(DELETE)"},
			{params: "_pragma=foreign_keys(1)&_pragma=case_sensitive_like(1)&_pragma=reverse_unordered_selects(1)&_pragma=count_changes(1)"},
			{"_pragma=full_column_names(1)&_pragma=short_column_names(0)", "full_column_names"},
			{"_pragma=journal_mode(OFF)", "journal_mode"},
			{"_pragma=locking_mode(EXCLUSIVE)", "locking_mode"},
			{"cache=shared&_pragma=read_uncommitted(1)", "read_uncommitted"},
			{"_pragma=query_only(1)", "query_only"},
		}
	case testdb.Postgres:
		return []setting{
			{params: "default_query_exec_mode=simple_protocol"},
			{params: "default_query_exec_mode=exec&standard_conforming_strings=off&backslash_quote=off"},
			{params: "default_query_exec_mode=describe_exec&statement_cache_capacity=0"},
			{params: "default_transaction_isolation=serializable&default_transaction_deferrable=on"},
			{params: "client_encoding=LATIN1&timezone=Asia/Kathmandu&DateStyle=German&bytea_output=escape&transform_null_equals=on"},
			{params: "search_path=absent,public"},
			{"default_query_exec_mode=simple_protocol&standard_conforming_strings=off", "standard_conforming_strings"},
			{"client_encoding=GBK", "client_encoding"},
			{"array_nulls=off", "array_nulls"},
			{"search_path=absent", "search_path"},
			{"default_transaction_read_only=on", "read-only"},
		}
	default:
		isolation, readOnly, own := "transaction_isolation", "transaction_read_only", []setting(nil)
		if kind == testdb.MariaDB {
			isolation, readOnly = "tx_isolation", "tx_read_only"
			own = []setting{
				{params: "sql_mode='SIMULTANEOUS_ASSIGNMENT,MSSQL'"},
				{"sql_mode='EMPTY_STRING_IS_NULL'", "EMPTY_STRING_IS_NULL"},
				{"sql_mode='ORACLE'", "ORACLE"},
			}
		}
		return append(own, []setting{
			{params: "clientFoundRows=true&multiStatements=true&rejectReadOnly=true&compress=true"},
			{params: "interpolateParams=false&parseTime=false&tinyInt1IsBool=false&time_zone='-11:00'"},
			{params: "charset=latin1"},
			{params: "charset=utf8mb3&interpolateParams=false"},
			{params: "charset=gbk&interpolateParams=false"},
			{params: "sql_mode='ANSI,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE'"},
			{params: "sql_mode='TRADITIONAL,ONLY_FULL_GROUP_BY'"},
			{params: "sql_mode=''&sql_auto_is_null=1"},
			{params: isolation + "='SERIALIZABLE'"},
			{"character_set_client=gbk&character_set_connection=gbk", "character set"},
			{"character_set_connection=latin1", "character set"},
			{"columnsWithAlias=true", "columnsWithAlias"},
			{"completion_type=1", "completion_type"},
			{"completion_type=2", "completion_type"},
			{"autocommit=0", "autocommit"},
			{"sql_safe_updates=1", "sql_safe_updates"},
			{"sql_select_limit=1000", "sql_select_limit"},
			{"max_join_size=1000", "max_join_size"},
			{"unique_checks=0", "unique_checks"},
			{"timestamp=1700000000", "timestamp"},
			{isolation + "='READ-UNCOMMITTED'", "READ UNCOMMITTED"},
			{readOnly + "=1", "read-only"},
		}...)
	}
}

func openWith(t *testing.T, kind testdb.Kind, params string) *gorm.DB {
	t.Helper()
	if kind != testdb.SQLite {
		return testdb.Open(t, withParams(t, testdb.URL(t, kind), params))
	}
	dsn := "file:" + filepath.Join(t.TempDir(), "shop.db") + "?_pragma=busy_timeout(30000)&" + params
	return openOwn(t, sqlite.Open(dsn), gorm.Config{})
}

// openOwn opens a pool as a host does.
func openOwn(t *testing.T, dialector gorm.Dialector, cfg gorm.Config) *gorm.DB {
	t.Helper()
	cfg.Logger = logger.Discard
	db, err := gorm.Open(dialector, &cfg)
	ok(t, err)
	pool, err := db.DB()
	ok(t, err)
	t.Cleanup(func() { pool.Close() })
	return db
}

func TestEachSettingWorksOrIsRefusedByName(t *testing.T) {
	t.Parallel()
	for _, kind := range testdb.Kinds(t) {
		for _, s := range settingsOf(kind) {
			t.Run(string(kind)+"/"+cmp.Or(s.refusal, s.params), func(t *testing.T) {
				t.Parallel()
				n := newNode(t, openWith(t, kind, s.params))
				err := n.Start(t.Context())
				if s.refusal != "" {
					refused(t, err, s.refusal)
					return
				}
				ok(t, err)
				n.works()
			})
		}
	}
}

func TestASettingThatComesLaterIsNamedToo(t *testing.T) {
	t.Parallel()
	server := testdb.Own(t, testdb.MariaDB, testdb.Options{})
	url, err := server.NewDatabase()
	ok(t, err)
	n, admin := startNode(t, url), testdb.Open(t, url)
	reconnectWith := func(value string) {
		execute(t, admin, "SET GLOBAL completion_type = "+value, "KILL USER belfry")
	}
	reconnectWith("1")
	n.alerts(job.AlertDatabase, "completion_type")
	n.answersReadiness(http.StatusServiceUnavailable, "database")
	reconnectWith("0")
	n.answersReadiness(http.StatusOK, "ok")
}

// GORM keeps each statement that it has prepared, and ours differ in their numbers.
func TestTriggersInATransactionLeaveNoPreparedStatements(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, url string) {
		db := testdb.Open(t, url).Session(&gorm.Session{PrepareStmt: true})
		n := newNode(t, db)
		ok(t, n.Start(t.Context()))
		n.works()
		if kept := db.Statement.ConnPool.(*gorm.PreparedStmtDB).Stmts.Keys(); len(kept) > 0 {
			t.Errorf("the host's GORM keeps %q", kept)
		}
	})
}
