package store

import "reflect"

// No driver is linked here, so what a driver offers only through its own types is reached by reflection.

// fieldOf returns a field of a struct, or of one that is pointed to. It returns the zero Value if there is no such field.
func fieldOf(value reflect.Value, name string) reflect.Value {
	value = reflect.Indirect(value)
	if value.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return value.FieldByName(name)
}

// callMethod calls a method without arguments. It returns the zero Value if there is no such method.
func callMethod(receiver reflect.Value, name string) reflect.Value {
	if !receiver.IsValid() {
		return receiver
	}
	method := receiver.MethodByName(name)
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return reflect.Value{}
	}
	return method.Call(nil)[0]
}

// valueAndError takes apart what a call has returned.
func valueAndError(results []reflect.Value) (reflect.Value, error) {
	err, _ := results[1].Interface().(error)
	return results[0], err
}

// numberOf returns an integer of any type, and zero for anything else.
func numberOf(value reflect.Value) int64 {
	switch {
	case value.CanInt():
		return value.Int()
	case value.CanUint():
		return int64(value.Uint())
	}
	return 0
}
