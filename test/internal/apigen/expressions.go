package main

import (
	"fmt"
	"strings"
)

// toProto returns an expression that makes the message. A member's value is its name after the prefix.
func (m mapping) toProto(prefix string) string {
	if len(m.members) == 1 && m.members[0].isWholeMessage() {
		return fmt.Sprintf(m.members[0].conversion.to, prefix+m.members[0].goName)
	}
	return literal("&belfryv1."+m.message.GoIdent.GoName, fieldsToProto(m.members, prefix))
}

func fieldsToProto(members []member, prefix string) (fields []string) {
	for _, m := range members {
		if m.parts != nil {
			fields = append(fields, fieldsToProto(m.parts, prefix+m.goName+".")...)
		} else {
			fields = append(fields, m.field.GoName+": "+fmt.Sprintf(m.conversion.to, prefix+m.goName))
		}
	}
	return fields
}

// fromProto returns an expression for each member, which reads it from the message of that name.
func (m mapping) fromProto(message string) (values []string) {
	for _, member := range m.members {
		values = append(values, member.fromProto(message))
	}
	return values
}

func (m member) fromProto(message string) string {
	switch {
	case m.parts != nil:
		return spell(m.goType) + "{" + strings.Join(fieldsFromProto(m.parts, message), ", ") + "}"
	case m.isWholeMessage():
		return fmt.Sprintf(m.conversion.from, message)
	case m.isOptional():
		// The getter cannot tell empty from absent.
		return message + "." + m.field.GoName
	}
	return fmt.Sprintf(m.conversion.from, message+".Get"+m.field.GoName+"()")
}

func fieldsFromProto(members []member, message string) (fields []string) {
	for _, m := range members {
		fields = append(fields, m.goName+": "+m.fromProto(message))
	}
	return fields
}

func (m member) isWholeMessage() bool { return m.field == nil && m.parts == nil }

func (m member) isOptional() bool { return m.field != nil && m.field.Desc.HasOptionalKeyword() }

// literal gives each field a line, unless there is only one.
func literal(typeName string, fields []string) string {
	if len(fields) <= 1 {
		return typeName + "{" + strings.Join(fields, "") + "}"
	}
	return typeName + "{\n" + strings.Join(fields, ",\n") + ",\n}"
}
