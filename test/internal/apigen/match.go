package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/types"
	"maps"
	"slices"

	"google.golang.org/protobuf/compiler/protogen"
)

// api is package job matched with the .proto files.
type api struct {
	source   source
	schema   schema
	services []service

	calls      []call
	converters []*converter

	missingMethods []missingMethod
	missingFields  []missingField
	errors         []error
}

// call is a method with its messages.
type call struct {
	method
	service           string
	signature         *types.Signature
	request, response mapping
}

// converter is a struct with its message.
type converter struct {
	name   string
	goType types.Type
	// flat says that the message is a request or a response, which no field should hold.
	flat bool
	mapping
}

// mapping says which Go values a message carries.
type mapping struct {
	message *protogen.Message
	members []member
}

// member is a Go field, parameter or result.
type member struct {
	goName    string
	goType    types.Type
	protoName string
	comment   string

	// field is nil for a member that is the whole message, and for an inlined one, which has parts.
	field      *protogen.Field
	conversion conversion
	parts      []member
}

type missingMethod struct {
	method
	service *protogen.Service
}

type missingField struct {
	member
	message *protogen.Message
}

func match(source source, schema schema, list []service) (*api, error) {
	a := &api{source: source, schema: schema, services: list}
	listed := slices.Clone(clientOnly)
	for _, service := range list {
		for _, method := range service.methods {
			method.goName = cmp.Or(method.goName, method.name)
			listed = append(listed, method.goName)
			a.matchMethod(service.name, method)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(source.methods)) {
		if !slices.Contains(listed, name) {
			a.fail("job.API.%s is not listed; add it to test/internal/apigen/methods.go", name)
		}
	}
	return a, errors.Join(a.errors...)
}

func (a *api) fail(format string, args ...any) {
	a.errors = append(a.errors, fmt.Errorf(format, args...))
}

// addConverter matches a struct with a message, unless that has been done.
func (a *api) addConverter(t types.Type, message *protogen.Message, flat bool) conversion {
	name := cmp.Or(converterNames[nameOf(message)], nameOf(message))
	known := slices.ContainsFunc(a.converters, func(c *converter) bool { return c.name == name })
	if !known {
		c := &converter{name: name, goType: t, flat: flat, mapping: mapping{message: message}}
		// It is added before its fields are matched, since a type may contain itself.
		a.converters = append(a.converters, c)
		if !slices.Contains(ownConverters, name) {
			c.mapping = a.matchMessage(message, a.fieldsOf(t, ""))
		}
	}
	return byFunctions(nameOf(message), "*belfryv1."+message.GoIdent.GoName, name)
}

func (a *api) fieldsOf(t types.Type, prefix string) (members []member) {
	_, fields := jobStruct(t)
	if fields == nil {
		return nil
	}
	for field := range fields.Fields() {
		if field.Exported() {
			members = append(members, member{
				goName:    field.Name(),
				goType:    field.Type(),
				protoName: prefix + snakeCase(field.Name()),
				comment:   a.source.comments[field.Pos()],
			})
		}
	}
	return members
}

func (a *api) matchMessage(message *protogen.Message, members []member) mapping {
	used := map[string]bool{}
	a.matchMembers(message, members, used)
	for _, field := range message.Fields {
		name := string(field.Desc.Name())
		if !used[name] && !slices.Contains(wireOnly, nameOf(message)+"."+name) {
			a.fail("%s.%s has no counterpart in package job; restore that or, if the field was never released, delete it from %s",
				nameOf(message), name, pathOf(message.Desc))
		}
	}
	return mapping{message, members}
}

func (a *api) matchMembers(message *protogen.Message, members []member, used map[string]bool) {
	for i := range members {
		m := &members[i]
		prefix, isInlined := inlined[spell(m.goType)]
		if isInlined {
			m.parts = a.fieldsOf(m.goType, prefix)
			a.matchMembers(message, m.parts, used)
			continue
		}
		if used[m.protoName] {
			a.fail("%s.%s would carry two Go values; rename one, or put it in a struct of its own", nameOf(message), m.protoName)
		}
		used[m.protoName] = true
		a.matchField(message, m)
	}
}

func (a *api) matchField(message *protogen.Message, m *member) {
	m.field = fieldNamed(message, m.protoName)
	if m.field == nil {
		a.missingFields = append(a.missingFields, missingField{*m, message})
		return
	}
	if m.conversion != dueTimes {
		m.conversion = a.conversionOf(m.goType, element(m.field).Message)
	}
	if declared := declaredType(m.field); declared != m.conversion.protoType {
		a.fail("%s.%s is %s, which cannot carry %s %s; restore the Go type or, if the field was never released, delete it from %s",
			nameOf(message), m.protoName, declared, m.goName, spell(m.goType), pathOf(message.Desc))
	}
}
