package main

import (
	"fmt"
	"go/types"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
)

// conversion says how a Go type is carried. It is zero for a type that cannot be.
type conversion struct {
	// protoType is the field's type in the .proto file, and wireType that of one value in the generated Go.
	protoType, wireType string
	// to and from are Go expressions, with %s for the value.
	to, from string
}

// basicConversions has the Go types that are carried without a converter of their own.
var basicConversions = map[string]conversion{
	"string":            {"string", "string", "%s", "%s"},
	"bool":              {"bool", "bool", "%s", "%s"},
	"int64":             {"int64", "int64", "%s", "%s"},
	"int":               {"int32", "int32", "convert.Int32(%s)", "int(%s)"},
	"*string":           {"optional string", "", "%s", "%s"},
	"*bool":             {"optional bool", "", "%s", "%s"},
	"*int64":            {"optional int64", "", "%s", "%s"},
	"map[string]string": {"map<string, string>", "", "%s", "%s"},
	"time.Time":         byFunctions("google.protobuf.Timestamp", "*timestamppb.Timestamp", "Time"),
	"job.Duration":      byFunctions("google.protobuf.Duration", "*durationpb.Duration", "Duration"),
	"time.Duration": {"google.protobuf.Duration", "*durationpb.Duration",
		"convert.DurationToProto(job.Duration(%s))", "time.Duration(convert.DurationFromProto(%s))"},
	"map[string]map[string]string": byFunctions("map<string, Labels>", "", "Labels"),
}

// dueTimes carries a result that is a list of times as text, which keeps their offsets. Reading it can fail, so the client does that.
var dueTimes = conversion{"repeated string", "", "convert.DueTimesToProto(%s)", "%s"}

func byFunctions(protoType, wireType, name string) conversion {
	return conversion{protoType, wireType, "convert." + name + "ToProto(%s)", "convert." + name + "FromProto(%s)"}
}

// conversionOf takes the message that the field holds. That is nil if it holds none, or is yet to be added.
func (a *api) conversionOf(t types.Type, message *protogen.Message) conversion {
	if basic, ok := basicConversions[spell(t)]; ok {
		return basic
	}
	if name, _ := jobStruct(t); name != nil {
		if message == nil {
			return conversion{protoType: a.messageFor(name), wireType: "unknown"}
		}
		return a.addConverter(t, message, false)
	}
	switch underlying := t.Underlying().(type) {
	case *types.Basic:
		// An enum is carried as its text, so a value that one side does not know still arrives.
		if underlying.Kind() == types.String {
			return conversion{"string", "string", "string(%s)", spell(t) + "(%s)"}
		}
	case *types.Pointer:
		if name, _ := jobStruct(underlying.Elem()); name != nil {
			one := a.conversionOf(underlying.Elem(), message)
			return one.through("", "convert.OptionalToProto", "convert.OptionalFromProto", underlying.Elem())
		}
	case *types.Slice:
		if one := a.conversionOf(underlying.Elem(), message); one.wireType != "" {
			return one.through("repeated ", "convert.Each", "convert.Each", underlying.Elem())
		}
	}
	return conversion{}
}

// messageFor returns the message that carries a struct elsewhere, or the name for a new one.
func (a *api) messageFor(name *types.TypeName) string {
	for _, c := range a.converters {
		if !c.flat && types.Identical(c.goType, name.Type()) {
			return nameOf(c.message)
		}
	}
	return name.Name()
}

// through returns the conversion of a list or a pointer, whose helpers apply c to what it holds.
func (c conversion) through(label, helperTo, helperFrom string, held types.Type) conversion {
	if c.to == "%s" {
		return conversion{label + c.protoType, "", "%s", "%s"}
	}
	return conversion{
		protoType: label + c.protoType,
		to:        helperTo + "(%s, " + asFunction(c.to, spell(held), c.wireType) + ")",
		from:      helperFrom + "(%s, " + asFunction(c.from, c.wireType, spell(held)) + ")",
	}
}

func asFunction(expression, in, out string) string {
	if name, ok := strings.CutSuffix(expression, "(%s)"); ok && strings.HasPrefix(name, "convert.") {
		return name
	}
	return fmt.Sprintf("func(v %s) %s { return %s }", in, out, fmt.Sprintf(expression, "v"))
}
