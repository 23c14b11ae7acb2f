package convert_test

import (
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfryhq/belfry/module/internal/convert"
	"github.com/belfryhq/belfry/module/job"
)

func TestEmptyParamsAreNotAbsentParams(t *testing.T) {
	got := convert.TriggerFromProto(overTheWire(t, convert.TriggerToProto(job.Trigger{Params: new("")})))
	if got.Params == nil {
		t.Error("empty parameters arrived as none")
	}
}

func TestAnAbsentMessageIsAZeroValue(t *testing.T) {
	if got := convert.ScheduleFromProto(nil); got != (job.Schedule{}) {
		t.Errorf("got %+v", got)
	}
}

func TestAMalformedTraceDoesNotFailItsTrigger(t *testing.T) {
	got := convert.TriggerFromProto(overTheWire(t, convert.TriggerToProto(job.Trigger{IdempotencyKey: "k", Trace: job.Trace{Parent: "\xff", State: "\xff"}})))
	if got.IdempotencyKey != "k" {
		t.Errorf("got %+v", got)
	}
}

func TestApplyOptionsSurviveTheWire(t *testing.T) {
	for _, want := range [][]job.ApplyOption{nil, {job.DryRun}, {job.Prune}, {job.DryRun, job.Prune}} {
		request, err := convert.ApplyToProto(job.Manifest{}, want)
		if _, got := convert.ApplyFromProto(request); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	if _, err := convert.ApplyToProto(job.Manifest{}, []job.ApplyOption{"dry-run"}); !errors.Is(err, job.ErrInvalid) {
		t.Errorf("a misspelt option gave %v", err)
	}
}

func TestEachOfManyTriggersKeepsItsAnswer(t *testing.T) {
	send := func(v job.Triggered) job.Triggered {
		return convert.TriggeredFromProto(overTheWire(t, convert.TriggeredToProto(v)))
	}
	for _, want := range []job.Triggered{{Run: job.RunInfo{ID: 7}}, {Err: job.Invalid("delay", "too long")}, {Err: job.Errorf(job.ErrRefused, "full")}} {
		if got := send(want); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if got := send(job.Triggered{Err: errors.New("secret cause")}); got.Err == nil || strings.Contains(got.Err.Error(), "secret") {
		t.Errorf("a fault arrived as %v", got.Err)
	}
}

func TestHugeNumbersDoNotWrap(t *testing.T) {
	if got := convert.Int32(math.MaxInt); got != math.MaxInt32 {
		t.Errorf("got %d", got)
	}
}

// roundTrip sends a zero value, and one with every field filled in. The generated test calls it for each type.
func roundTrip[T any, M proto.Message](t *testing.T, to func(T) M, from func(M) T) {
	t.Run(reflect.TypeFor[T]().Name(), func(t *testing.T) {
		var zero, full T
		fill(t, reflect.ValueOf(&full).Elem(), new(0))
		for _, want := range []T{zero, full} {
			if got := from(overTheWire(t, to(want))); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		}
	})
}

func overTheWire[M proto.Message](t *testing.T, sent M) M {
	t.Helper()
	data, err := proto.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	received := sent.ProtoReflect().New().Interface().(M)
	if err := proto.Unmarshal(data, received); err != nil {
		t.Fatal(err)
	}
	return received
}

// fill gives every field a value of its own, so that swapped fields show too.
func fill(t *testing.T, v reflect.Value, count *int) {
	*count++
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMilli(int64(*count)).UTC()))
	case v.Type() == reflect.TypeFor[[]job.Phrase](): // which contains itself
		v.Set(reflect.ValueOf([]job.Phrase{{Text: strconv.Itoa(*count)}}))
	case v.CanInt():
		v.SetInt(int64(*count))
	case v.Kind() == reflect.String:
		v.SetString(strconv.Itoa(*count))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), count)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0), count)
	case v.Kind() == reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(t, value, count)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), value)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field, count)
		}
	default:
		t.Fatalf("cannot fill a %s", v.Type())
	}
}
