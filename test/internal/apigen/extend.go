package main

import (
	"cmp"
	"fmt"
	"go/types"
	"regexp"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// extend adds to the .proto files what they lack.
func extend(protos files, a *api) error {
	for _, missing := range a.missingMethods {
		if err := addMethod(protos, a, missing); err != nil {
			return err
		}
	}
	numbers := map[*protogen.Message]int{}
	for _, missing := range a.missingFields {
		numbers[missing.message] = cmp.Or(numbers[missing.message], highestNumber(missing.message)) + 1
		if err := addField(protos, a, missing, numbers[missing.message]); err != nil {
			return err
		}
	}
	return nil
}

func addMethod(protos files, a *api, m missingMethod) error {
	path := pathOf(m.service.Desc)
	addMessage(protos, path, m.name+"Request", "")
	addMessage(protos, path, m.name+"Response", "")

	ending := ";\n"
	if m.repeat == safe {
		// NO_SIDE_EFFECTS would have Connect answer on GET, which any site can make a browser send.
		ending = " {\n    option idempotency_level = IDEMPOTENT;\n  }\n"
	}
	comment := asComment("  ", a.source.comments[a.source.methods[m.goName].Pos()])
	rpc := fmt.Sprintf("  rpc %s(%[1]sRequest) returns (%[1]sResponse)", m.name)
	return addToBlock(protos, path, "service "+m.service.GoName, comment+rpc+ending)
}

func addField(protos files, a *api, m missingField, number int) error {
	protoType := cmp.Or(m.conversion, a.conversionOf(m.goType, nil)).protoType
	if protoType == "" {
		return fmt.Errorf("%s cannot carry %s %s; use a type that test/internal/apigen/conversion.go knows, or add it there",
			nameOf(m.message), m.goName, spell(m.goType))
	}
	path := pathOf(m.message.Desc)
	held := strings.TrimPrefix(protoType, "repeated ")
	if message := a.schema.messages[held]; message != nil {
		addImport(protos, path, message.Desc.ParentFile().Path())
	} else if name := structWithin(m.goType); name != nil {
		addMessage(protos, path, held, a.source.comments[name.Pos()])
	}
	field := fmt.Sprintf("  %s %s = %d;\n", protoType, m.protoName, number)
	return addToBlock(protos, path, "message "+nameOf(m.message), asComment("  ", m.comment)+field)
}

// structWithin returns the struct of package job that t is, lists or points to, or nil.
func structWithin(t types.Type) *types.TypeName {
	if holder, ok := t.Underlying().(interface{ Elem() types.Type }); ok {
		t = holder.Elem()
	}
	name, _ := jobStruct(t)
	return name
}

// highestNumber counts reserved numbers too, which must never be used again.
func highestNumber(message *protogen.Message) (highest int) {
	for _, field := range message.Fields {
		highest = max(highest, int(field.Desc.Number()))
	}
	reserved := message.Desc.ReservedRanges()
	for i := range reserved.Len() {
		highest = max(highest, int(reserved.Get(i)[1])-1)
	}
	return highest
}

// addMessage adds an empty one, unless some file has it.
func addMessage(protos files, path, name, comment string) {
	for _, text := range protos {
		if strings.Contains(text, "\nmessage "+name+" {") {
			return
		}
	}
	protos[path] += "\n" + asComment("", comment) + "message " + name + " {}\n"
}

func addImport(protos files, path, imported string) {
	line := fmt.Sprintf("import %q;\n", imported)
	if path == protoRoot+imported || strings.Contains(protos[path], line) {
		return
	}
	head, rest, _ := strings.Cut(protos[path], "\noption go_package")
	if !strings.Contains(head, "\nimport ") {
		head += "\n"
	}
	protos[path] = head + line + "\noption go_package" + rest
}

// addToBlock puts lines at the end of a message or a service.
func addToBlock(protos files, path, heading, lines string) error {
	text := strings.Replace(protos[path], "\n"+heading+" {}", "\n"+heading+" {\n}", 1)
	block := regexp.MustCompile(`(?ms)^` + heading + ` \{$.*?^\}`).FindStringIndex(text)
	if block == nil {
		return fmt.Errorf("cannot find the end of %q; run buf format -w %s", heading, path)
	}
	brace := block[1] - 1
	protos[path] = text[:brace] + lines + text[brace:]
	return nil
}

func asComment(indent, text string) (comment string) {
	for line := range strings.Lines(text) {
		comment += indent + strings.TrimSpace("// "+line) + "\n"
	}
	return comment
}

func pathOf(declaration protoreflect.Descriptor) string {
	return protoRoot + declaration.ParentFile().Path()
}
