package main

import (
	"go/types"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/types/descriptorpb"
)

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
	if level == descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN && m.repeat == safe {
		a.fail("%s is safe to repeat in methods.go, but has no idempotency_level in its .proto file; correct one of them", m.name)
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
		if strings.HasPrefix(basicConversions[spell(result.goType)].protoType, "optional ") {
			a.fail("%s returns %s, which the client cannot read from a failed call; return a value or a struct", m.goName, spell(result.goType))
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
