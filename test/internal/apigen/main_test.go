package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/module/job"
)

const (
	root            = "../../.."
	definitionProto = "module/api/belfry/v1/definition.proto"
	calendarProto   = "module/api/belfry/v1/calendar.proto"
	convertersFile  = "module/internal/convert/types.gen.go"
)

func TestTheCommittedFilesAreCurrent(t *testing.T) {
	need.Program(t, "buf", "run .ci/run install")
	generated, err := generate(os.DirFS(root), services)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range generated {
		got, err := os.ReadFile(root + "/" + path)
		if err != nil || string(got) != want {
			t.Errorf("%s is stale; run go run -C test ./internal/apigen", path)
		}
	}
}

// edited returns a copy of the generator's input. Each edit is a text and what replaces it.
func edited(t *testing.T, edits ...string) fstest.MapFS {
	t.Helper()
	need.Program(t, "buf", "run .ci/run install")
	replacer := strings.NewReplacer(edits...)
	copied := fstest.MapFS{}
	for _, pattern := range []string{"module/job/*.go", protoRoot + "belfry/v1/*.proto"} {
		found, err := readFiles(os.DirFS(root), pattern)
		if err != nil {
			t.Fatal(err)
		}
		for path, text := range found {
			copied[path] = &fstest.MapFile{Data: []byte(replacer.Replace(text))}
		}
	}
	return copied
}

// wantIn ignores how the texts are spaced.
func wantIn(t *testing.T, text string, wanted ...string) {
	t.Helper()
	squeezed := strings.Join(strings.Fields(text), " ")
	for _, want := range wanted {
		if !strings.Contains(squeezed, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestNewFieldsGetFreeNumbersAndConverters(t *testing.T) {
	generated, err := generate(edited(t,
		"type Retention struct {", `type Retention struct {
				// RunIDs are kept.
				RunIDs []int64
				Trial *Trial
				Causes []Cause`,
		"// RunInfo is the record", "// Trial is a new type.\ntype Trial struct{ Until time.Time }\n\n// RunInfo is the record",
		"message Retention {", "message Retention {\n  reserved 90;",
	), services)
	if err != nil {
		t.Fatal(err)
	}
	wantIn(t, generated[definitionProto],
		`import "google/protobuf/timestamp.proto";`,
		"// RunIDs are kept. repeated int64 run_ids = 91; Trial trial = 92; repeated string causes = 93; }",
		"// Trial is a new type. message Trial { google.protobuf.Timestamp until = 1; }")
	wantIn(t, generated[convertersFile],
		"RunIds: v.RunIDs,", "RunIDs: m.GetRunIds(),", "v.RunIDs == nil &&",
		"Trial: OptionalToProto(v.Trial, TrialToProto),", "job.Trial{Until: TimeFromProto(m.GetUntil())}")
}

func TestANewMethodGetsItsMessagesHandlerAndClient(t *testing.T) {
	list := slices.Clone(services)
	at := slices.IndexFunc(list, func(s service) bool { return s.name == "CalendarService" })
	list[at].methods = append(slices.Clone(list[at].methods), method{name: "Trial", permission: job.MayAudit, repeat: safe, results: "runs"})
	generated, err := generate(edited(t,
		"type API interface {", "type API interface {\n// Trial is new.\nTrial(ctx context.Context, ref Ref, limit int) ([]RunInfo, error)",
	), list)
	if err != nil {
		t.Fatal(err)
	}
	wantIn(t, generated[calendarProto],
		`import "belfry/v1/run.proto";`,
		"// Trial is new. rpc Trial(TrialRequest) returns (TrialResponse) { option idempotency_level = IDEMPOTENT; }",
		"message TrialRequest { string executor = 1; string job = 2; int32 limit = 3; }",
		"message TrialResponse { repeated Run runs = 1; }")
	wantIn(t, generated["module/internal/rpc/handlers.gen.go"], "runs, err := api(ctx).Trial(ctx, job.Ref{")
	wantIn(t, generated["module/internal/rpc/methods.gen.go"], `case "Trial": return "audit"`)
	wantIn(t, generated["module/client/methods.gen.go"], "call(ctx, c, repeatable, (*node).Trial, req)")
}

func TestWhatCannotBeGeneratedIsNamed(t *testing.T) {
	for _, c := range []struct{ name, text, replacement, want string }{
		{"a renamed field", "\tRuns int `", "\tCount int `", "Retention.runs has no counterpart in package job"},
		{"a changed type", "\tRuns int `", "\tRuns string `", "Retention.runs is int32, which cannot carry Runs string"},
		{"an unknown type", "type Retention struct {", "type Retention struct {\nTrial func()", "Retention cannot carry Trial func()"},
		{"a name in use", "type CancelQuery struct {", "type CancelQuery struct {\nTrial Ref", "CancelRunsRequest.executor would carry two Go values"},
		{"an unlisted method", "type API interface {", "type API interface {\nTrial(ctx context.Context) error", "job.API.Trial is not listed"},
		{"an unmarked method", "(AcceptClockResponse) {\n    option idempotency_level = IDEMPOTENT;", "(AcceptClockResponse) {", "AcceptClock is safe to repeat in methods.go"},
		{"an unsafe method", "returns (RerunResponse);", "returns (RerunResponse) { option idempotency_level = IDEMPOTENT; }", "Rerun is IDEMPOTENT in its .proto file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := generate(edited(t, c.text, c.replacement), services)
			if err == nil {
				t.Fatal("it was accepted")
			}
			wantIn(t, err.Error(), c.want)
		})
	}
}

func TestSnakeCase(t *testing.T) {
	for name, want := range map[string]string{
		"HTTP": "http", "NextLogID": "next_log_id", "JDBCZone": "jdbc_zone", "URLs": "urls", "instanceID": "instance_id",
	} {
		if got := snakeCase(name); got != want {
			t.Errorf("%s became %s, want %s", name, got, want)
		}
	}
}
