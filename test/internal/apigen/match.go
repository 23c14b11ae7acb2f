package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/types/descriptorpb"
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

func (a *api) matchMethod(serviceName string, m method) {
	service := a.schema.services[serviceName]
	function := a.source.methods[m.goName]
	switch {
	case m.stream:
		return
	case service == nil:
		a.fail("%s is in no .proto file; write \"service %[1]s {}\" in one", serviceName)
		return
	case function == nil:
		a.fail("%s is listed in methods.go, but job.API lacks it; add it there", m.goName)
		return
	}
	at := slices.IndexFunc(service.Methods, func(rpc *protogen.Method) bool { return rpc.GoName == m.name })
	if at < 0 {
		a.missingMethods = append(a.missingMethods, missingMethod{m, service})
		return
	}
	rpc := service.Methods[at]
	level := rpc.Desc.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel()
	if level != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN && m.repeat != safe {
		a.fail("%s is %s in its .proto file, but not safe to repeat in methods.go; correct one of them", m.name, level)
	}
	signature := function.Signature()
	a.calls = append(a.calls, call{
		method:    m,
		service:   serviceName,
		signature: signature,
		request:   a.matchCallMessage(rpc.Input, parametersOf(signature), m.flatRequest),
		response:  a.matchCallMessage(rpc.Output, a.resultsOf(m, signature), m.flatResponse),
	})
}

// parametersOf leaves out the context, and variadic options, which need code written by hand.
func parametersOf(signature *types.Signature) (members []member) {
	parameters := slices.Collect(signature.Params().Variables())[1:]
	if signature.Variadic() {
		parameters = parameters[:len(parameters)-1]
	}
	for _, parameter := range parameters {
		name := parameter.Name()
		// A struct's parameter is often a single letter, so its type names the field.
		if typeName, _ := jobStruct(parameter.Type()); typeName != nil {
			name = typeName.Name()
		}
		members = append(members, member{goName: parameter.Name(), goType: parameter.Type(), protoName: snakeCase(name)})
	}
	return members
}

// resultsOf leaves out the error.
func (a *api) resultsOf(m method, signature *types.Signature) (members []member) {
	names := strings.Fields(m.results)
	if m.flatResponse {
		names = []string{"result"}
	}
	count := signature.Results().Len() - 1
	if len(names) != count {
		a.fail("%s has %d results beside its error; name a field for each in methods.go", m.goName, count)
		return nil
	}
	for i, name := range names {
		result := member{goName: variableFor(name), goType: signature.Results().At(i).Type(), protoName: name}
		if spell(result.goType) == "[]time.Time" {
			result.conversion = dueTimes
		}
		members = append(members, result)
	}
	return members
}

// variableFor turns next_page_token into nextPageToken. It avoids the name of package job.
func variableFor(protoName string) string {
	if protoName == "job" {
		return "info"
	}
	words := strings.Split(protoName, "_")
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return lowerFirst(strings.Join(words, ""))
}

func (a *api) matchCallMessage(message *protogen.Message, members []member, flat bool) mapping {
	if !flat {
		return a.matchMessage(message, members)
	}
	if len(members) != 1 || len(a.fieldsOf(members[0].goType, "")) == 0 {
		a.fail("%s is flat in methods.go, which needs one struct of package job and nothing else", nameOf(message))
		return mapping{}
	}
	members[0].conversion = a.addConverter(members[0].goType, message, true)
	return mapping{message, members}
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
		if prefix, ok := inlined[strings.TrimPrefix(spell(m.goType), "job.")]; ok {
			m.parts = a.fieldsOf(m.goType, prefix)
			a.matchMembers(message, m.parts, used)
			continue
		}
		if used[m.protoName] {
			a.fail("%s.%s would carry two Go values; rename %s", nameOf(message), m.protoName, m.goName)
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
