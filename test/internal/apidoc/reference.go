package main

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
)

const preface = `# API reference

<!-- Generated from module/api by "buf generate". Do not edit. -->

A method is called with ` + "`POST PREFIX/belfry.v1.SERVICE/METHOD`" + `; [API](api.md) explains calls, callers and errors. Fields have their JSON names. In JSON an int64 is a string, a time is RFC 3339, and a duration is seconds followed by ` + "`s`."

func writeReference(out *protogen.GeneratedFile, a api) {
	out.P(preface)
	for _, service := range a.services {
		heading(out, "## "+service.GoName, service.Comments)
		out.P("\n| Method | Request | Response | Meaning |\n|---|---|---|---|")
		for _, method := range service.Methods {
			response := link(method.Output)
			if method.Desc.IsStreamingServer() {
				response = "stream of " + response
			}
			row(out, "`"+method.GoName+"`", link(method.Input), response, prose(method.Comments))
		}
	}
	out.P("\n## Messages")
	for _, message := range a.messages {
		heading(out, "### "+nameOf(message), message.Comments)
		if len(message.Fields) == 0 {
			out.P("\nNo fields.")
			continue
		}
		out.P("\n| Field | Type | Meaning |\n|---|---|---|")
		for _, field := range message.Fields {
			row(out, "`"+field.Desc.JSONName()+"`", typeOf(field), prose(field.Comments))
		}
	}
}

func heading(out *protogen.GeneratedFile, title string, comments protogen.CommentSet) {
	out.P("\n", title)
	if text := prose(comments); text != "" {
		out.P("\n", text)
	}
}

func row(out *protogen.GeneratedFile, cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	out.P("| ", strings.Join(cells, " | "), " |")
}

func link(message *protogen.Message) string {
	return fmt.Sprintf("[%s](#%s)", nameOf(message), strings.ToLower(nameOf(message)))
}

func typeOf(field *protogen.Field) string {
	v := valueOf(field)
	if v.message != nil {
		v.word = link(v.message)
	}
	switch {
	case field.Desc.IsMap():
		return "map of " + v.word
	case field.Desc.IsList():
		return "list of " + v.word
	case field.Desc.HasOptionalKeyword():
		return "optional " + v.word
	}
	return v.word
}
