// Package fields walks a struct by the names that its fields have in the API, so that what holds for all fields of a type is written once.
package fields

import (
	"reflect"
	"strings"
)

// Each calls visit with the path of each field, such as "retry.times", and a pointer to it. It goes into
// structs, but not into pointers or lists. A field of any string type is given as a *string.
func Each[T any](value *T, visit func(path string, field any)) {
	each("", reflect.ValueOf(value).Elem(), visit)
}

func each(prefix string, value reflect.Value, visit func(string, any)) {
	for declared, field := range value.Fields() {
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		switch field.Kind() {
		case reflect.Struct:
			each(prefix+name+".", field, visit)
		case reflect.String:
			visit(prefix+name, field.Addr().Convert(reflect.TypeFor[*string]()).Interface())
		default:
			visit(prefix+name, field.Addr().Interface())
		}
	}
}
