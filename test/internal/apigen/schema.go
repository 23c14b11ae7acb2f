package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const protoRoot = "module/api/"

// schema is what the .proto files declare, by the names that they write.
type schema struct {
	services map[string]*protogen.Service
	messages map[string]*protogen.Message
}

func compile(protos files) (schema, error) {
	set, err := bufBuild(protos)
	if err != nil {
		return schema{}, err
	}
	plugin, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{ProtoFile: set.GetFile()})
	if err != nil {
		return schema{}, err
	}
	s := schema{services: map[string]*protogen.Service{}, messages: map[string]*protogen.Message{}}
	for _, file := range plugin.Files {
		for _, service := range file.Services {
			s.services[service.GoName] = service
		}
		for _, message := range file.Messages {
			s.messages[nameOf(message)] = message
		}
	}
	return s, nil
}

func bufBuild(protos files) (*descriptorpb.FileDescriptorSet, error) {
	dir, err := os.MkdirTemp("", "apigen")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := protos.write(dir); err != nil {
		return nil, err
	}
	var complaints bytes.Buffer
	buf := exec.Command("buf", "build", "--as-file-descriptor-set", "--output", "-")
	buf.Dir = filepath.Join(dir, protoRoot)
	buf.Stderr = &complaints
	data, err := buf.Output()
	if err != nil {
		return nil, fmt.Errorf("buf build: %w\n%s", err, &complaints)
	}
	set := new(descriptorpb.FileDescriptorSet)
	return set, proto.Unmarshal(data, set)
}

func nameOf(message *protogen.Message) string {
	return strings.TrimPrefix(string(message.Desc.FullName()), "belfry.v1.")
}

func fieldNamed(message *protogen.Message, name string) *protogen.Field {
	for _, field := range message.Fields {
		if string(field.Desc.Name()) == name {
			return field
		}
	}
	return nil
}

// element returns the field itself or, for a map, that of its values.
func element(field *protogen.Field) *protogen.Field {
	if field.Desc.IsMap() {
		return field.Message.Fields[1]
	}
	return field
}

// declaredType returns a field's type as a .proto file writes it.
func declaredType(field *protogen.Field) string {
	name := element(field).Desc.Kind().String()
	if message := element(field).Message; message != nil {
		name = nameOf(message)
	}
	switch {
	case field.Desc.IsMap():
		return fmt.Sprintf("map<%s, %s>", field.Desc.MapKey().Kind(), name)
	case field.Desc.IsList():
		return "repeated " + name
	case field.Desc.HasOptionalKeyword():
		return "optional " + name
	}
	return name
}
