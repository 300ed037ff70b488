package value

import (
	"cmp"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Valuer is a Go type that chooses its own form as a value.
type Valuer interface{ Value() any }

// From converts a Go value. Slices become lists, maps become dicts in key order, and nil pointers become None
// (a nil *Dict, an empty dict). A struct becomes a dict of its fields that have a `value:"name[,omitempty]"` tag,
// or else an arg tag, so that one struct serves both ends of a message. A duration becomes seconds.
// What is a value already is returned as it is. Any other type is a programming error, and panics.
func From(v any) any {
	switch x := v.(type) {
	case nil, bool, int, *big.Int, float64, string, Bytes, Tuple, *List:
		return v
	case *Dict:
		if x == nil {
			return &Dict{}
		}
		return v
	case []byte:
		return Bytes(x)
	case time.Duration:
		return x.Seconds()
	case []string:
		return ListOf(x)
	case Valuer:
		if r := reflect.ValueOf(v); r.Kind() == reflect.Pointer && r.IsNil() {
			return nil
		}
		return From(x.Value())
	}
	return fromReflected(reflect.ValueOf(v))
}

func fromReflected(r reflect.Value) any {
	switch {
	case r.CanInt():
		return int(r.Int())
	case r.CanUint():
		return Integer(new(big.Int).SetUint64(r.Uint()))
	case r.CanFloat():
		return r.Float()
	}
	switch r.Kind() {
	case reflect.Bool:
		return r.Bool()
	case reflect.String:
		return r.String()
	case reflect.Pointer:
		if r.IsNil() {
			return nil
		}
		return From(r.Elem().Interface())
	case reflect.Slice, reflect.Array:
		list := &List{Items: make([]any, r.Len())}
		for i := range list.Items {
			list.Items[i] = From(r.Index(i).Interface())
		}
		return list
	case reflect.Map:
		keys := r.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(Str(From(a.Interface())), Str(From(b.Interface()))) })
		d := DictWithRoom(len(keys))
		for _, key := range keys {
			d.Put(From(key.Interface()), From(r.MapIndex(key).Interface()))
		}
		return d
	case reflect.Struct:
		return fromStruct(r)
	default:
		panic(fmt.Sprintf("value.From: %s has no form as a value", r.Type()))
	}
}

func fromStruct(r reflect.Value) *Dict {
	d := DictWithRoom(r.NumField())
	for i := range r.NumField() {
		tag := r.Type().Field(i).Tag
		name, option, _ := strings.Cut(cmp.Or(tag.Get("value"), tag.Get("arg")), ",")
		if name != "" && (option != "omitempty" || !r.Field(i).IsZero()) {
			d.Set(name, r.Field(i).Interface())
		}
	}
	return d
}
