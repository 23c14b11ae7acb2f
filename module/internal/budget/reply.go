package budget

import (
	"context"
	"reflect"
	"time"
)

// Reply returns what read does, once the request's share has room for it. If there is none, it drops the
// value while it waits and then reads it again, so read must change nothing.
func Reply[T any](ctx context.Context, read func() (T, error)) (T, error) {
	share := Of(ctx)
	for {
		value, err := read()
		if err != nil || share == nil {
			return value, err
		}
		size := SizeOf(value)
		if share.claim(size, size*smallOthers).await(ctx, 0) == nil {
			return value, nil
		}
		err = Hold(ctx, size)
		if err != nil {
			return *new(T), err
		}
	}
}

// SizeOf estimates the bytes that a value takes in a reply.
func SizeOf[T any](value T) int64 { return sizeOf(reflect.ValueOf(value)) }

func sizeOf(v reflect.Value) (size int64) {
	const fieldBytes = 16
	switch v.Kind() {
	case reflect.String:
		size = escapedSize(v.String())
	case reflect.Pointer:
		size = sizeOf(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			size += sizeOf(v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			size += sizeOf(key) + sizeOf(value)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			break
		}
		for i := range v.NumField() {
			size += sizeOf(v.Field(i))
		}
	default:
	}
	return fieldBytes + size
}

// escapedSize allows six bytes for each that JSON or HTML may escape.
func escapedSize(text string) int64 {
	size := len(text)
	for i := range len(text) {
		c := text[i]
		if c < ' ' || c == '"' || c == '\'' || c == '\\' || c == '<' || c == '>' || c == '&' {
			size += 5
		}
	}
	return int64(size)
}
