// Command apidoc is the plugin with which "buf generate" writes the API's
// reference and its OpenAPI file from the .proto files.
package main

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

func main() {
	protogen.Options{}.Run(func(plugin *protogen.Plugin) error {
		plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
		a := collect(plugin.Files)
		writeReference(plugin.NewGeneratedFile("api-reference.md", ""), a)
		return writeOpenAPI(plugin.NewGeneratedFile("openapi.json", ""), a)
	})
}

// api is the services that callers use, and the messages that these need, by name.
type api struct {
	services []*protogen.Service
	messages []*protogen.Message
}

func collect(files []*protogen.File) (a api) {
	for _, file := range files {
		for _, service := range file.Services {
			// InstanceService is spoken only between a scheduler and its Go executors.
			if service.GoName == "InstanceService" {
				continue
			}
			a.services = append(a.services, service)
			for _, method := range service.Methods {
				a.add(method.Input)
				a.add(method.Output)
			}
		}
		for _, message := range file.Messages {
			if message.Desc.Name() == "ErrorDetail" {
				a.add(message)
			}
		}
	}
	slices.SortFunc(a.services, func(x, y *protogen.Service) int { return strings.Compare(x.GoName, y.GoName) })
	slices.SortFunc(a.messages, func(x, y *protogen.Message) int { return strings.Compare(nameOf(x), nameOf(y)) })
	return a
}

func (a *api) add(message *protogen.Message) {
	if !slices.Contains(a.messages, message) {
		a.messages = append(a.messages, message)
		for _, field := range message.Fields {
			if inner := valueOf(field).message; inner != nil {
				a.add(inner)
			}
		}
	}
}

// value is how one value of a field is written in JSON: as one of the API's messages, or as a plain type.
type value struct {
	message *protogen.Message
	// word names a plain type in the reference.
	word  string
	plain schema
}

func valueOf(field *protogen.Field) value {
	if field.Desc.IsMap() {
		return valueOf(field.Message.Fields[1])
	}
	switch field.Desc.Kind() {
	case protoreflect.StringKind:
		return value{word: "string", plain: schema{Type: "string"}}
	case protoreflect.BoolKind:
		return value{word: "bool", plain: schema{Type: "boolean"}}
	case protoreflect.Int32Kind:
		return value{word: "int32", plain: schema{Type: "integer", Format: "int32"}}
	case protoreflect.Int64Kind:
		return value{word: "int64", plain: schema{Type: "string", Format: "int64"}}
	case protoreflect.MessageKind:
		switch field.Message.Desc.FullName() {
		case "google.protobuf.Timestamp":
			return value{word: "time", plain: schema{Type: "string", Format: "date-time"}}
		case "google.protobuf.Duration":
			return value{word: "duration", plain: schema{Type: "string", Pattern: `^-?\d+(\.\d{1,9})?s$`}}
		}
		return value{message: field.Message}
	default:
		panic("apidoc cannot describe the type of " + field.Desc.FullName())
	}
}

func nameOf(message *protogen.Message) string { return string(message.Desc.Name()) }

func pathOf(method *protogen.Method) string {
	return "/" + string(method.Parent.Desc.FullName()) + "/" + string(method.Desc.Name())
}

// prose returns a comment as one line of Markdown.
func prose(comments protogen.CommentSet) string {
	line := strings.Join(strings.Fields(string(comments.Leading)), " ")
	return regexp.MustCompile(`\$\{[^}]*\}|<\w+>`).ReplaceAllString(line, "`$0`")
}
