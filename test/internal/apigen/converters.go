package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// generatedConverters are in the order of their names, so that a new one moves no other.
func (a *api) generatedConverters() []*converter {
	generated := slices.DeleteFunc(slices.Clone(a.converters), func(c *converter) bool { return slices.Contains(ownConverters, c.name) })
	slices.SortFunc(generated, func(x, y *converter) int { return strings.Compare(x.name, y.name) })
	return generated
}

func writeConverters(out *code, a *api) {
	for _, c := range a.generatedConverters() {
		goType := spell(c.goType)
		message := "*belfryv1." + c.message.GoIdent.GoName

		out.line("\nfunc %sToProto(v %s) %s {", c.name, goType, message)
		emptyIsNil := slices.Contains(unsetWhenEmpty, c.name)
		if emptyIsNil || slices.Contains(unsetWhenZero, c.name) {
			out.line("if %s {\nreturn nil\n}", a.isZero("v", c.goType, emptyIsNil))
		}
		out.line("return %s\n}", c.toProto("v."))

		out.line("\nfunc %sFromProto(m %s) %s {", c.name, message, goType)
		if slices.ContainsFunc(c.members, member.isOptional) {
			out.line("if m == nil {\nreturn %s{}\n}", goType)
		}
		out.line("return %s\n}", literal(goType, fieldsFromProto(c.members, "m")))
	}
}

// isZero returns a condition that needs no reflection, also for a struct that cannot be compared.
func (a *api) isZero(value string, t types.Type, emptyIsNil bool) string {
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		if types.Comparable(t) {
			return fmt.Sprintf("%s == (%s{})", value, spell(t))
		}
		var conditions []string
		for _, field := range a.fieldsOf(t, "") {
			conditions = append(conditions, a.isZero(value+"."+field.goName, field.goType, emptyIsNil))
		}
		return strings.Join(conditions, " &&\n")
	case *types.Basic:
		switch {
		case underlying.Kind() == types.Bool:
			return "!" + value
		case underlying.Kind() == types.String:
			return value + ` == ""`
		}
		return value + " == 0"
	case *types.Slice, *types.Map:
		if emptyIsNil {
			return "len(" + value + ") == 0"
		}
	}
	return value + " == nil"
}

func writeRoundTrips(out *code, a *api) {
	out.line("func TestEveryFieldSurvivesTheWire(t *testing.T) {")
	for _, c := range a.generatedConverters() {
		out.line("roundTrip(t, convert.%sToProto, convert.%[1]sFromProto)", c.name)
	}
	out.line("}")
}
