package module

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"natron/internal/value"
)

// ErrMissing is the cause of the error for a required argument that was not given.
var ErrMissing = errors.New("is required")

// Parser is an argument type with spellings of its own, such as a file mode. Its error completes a sentence
// that begins with the argument's name: "must be ...".
type Parser interface{ ParseArg(v any) error }

// Optional is an argument of any type for which None and absence differ.
type Optional struct {
	Value any
	Given bool
}

// ParseArg implements [Parser].
func (o *Optional) ParseArg(v any) error {
	*o = Optional{v, true}
	return nil
}

// Or returns the value if one was given, or else fallback.
func (o Optional) Or(fallback any) any {
	if o.Given {
		return o.Value
	}
	return fallback
}

// Convert stores v in what target points to:
//
//	string          any scalar, printed
//	bool            a boolean, a number, or a word such as "yes" or "False"
//	int, float64    a number, or text that is one
//	time.Duration   seconds, or text such as "500ms", "5m" or "2d"
//	[]T             a list, or one T
//	*value.Dict     a dict, or a list of dicts, which are joined
//	struct          as *value.Dict, then through [Bind]
//	*T              as T; for arguments that may be unset
//	any, [Parser]   anything
func Convert(target, v any) error { return convert(reflect.ValueOf(target).Elem(), v) }

func convert(to reflect.Value, v any) (err error) {
	switch target := to.Addr().Interface().(type) {
	case Parser:
		return target.ParseArg(v)
	case *any:
		*target = v
		return nil
	case **value.Dict:
		*target, err = toDict(v)
		return err
	case *time.Duration:
		*target, err = toDuration(v)
		return err
	}
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return convert(to.Elem(), v)
	case reflect.Slice:
		return convertItems(to, value.OneOrMany(v))
	case reflect.Struct:
		fields, err := toDict(v)
		if err != nil {
			return err
		}
		if err := Bind(to.Addr().Interface(), fields); err != nil {
			return fmt.Errorf("is wrong: %w", err)
		}
		return nil
	default:
		return convertScalar(to, v)
	}
}

func convertItems(to reflect.Value, items []any) error {
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		if err := convert(to.Index(i), item); err != nil {
			return fmt.Errorf("item %d %w", i+1, err)
		}
	}
	return nil
}

func convertScalar(to reflect.Value, v any) error {
	switch to.Kind() {
	case reflect.String:
		text, err := toText(v)
		to.SetString(text)
		return err
	case reflect.Bool:
		truth, err := toBool(v)
		to.SetBool(truth)
		return err
	case reflect.Int, reflect.Int64:
		n, err := toInt(v)
		to.SetInt(int64(n))
		return err
	case reflect.Uint32, reflect.Uint64:
		n, err := toInt(v)
		if n < 0 {
			return WrongType("zero or more", v)
		}
		to.SetUint(uint64(n))
		return err
	case reflect.Float64:
		f, err := toFloat(v)
		to.SetFloat(f)
		return err
	default:
		panic(fmt.Sprintf("%s cannot be an argument's type", to.Type()))
	}
}

// WrongType is the error of a [Parser] that wanted something else. It shows no value, which could be a secret.
func WrongType(want string, got any) error {
	return fmt.Errorf("must be %s; this %s is not", want, value.TypeName(got))
}

func toText(v any) (string, error) {
	switch v := v.(type) {
	case value.Bytes:
		return string(v), nil
	case nil, *value.Dict, *value.List, value.Tuple:
		return "", WrongType("text", v)
	}
	return value.Str(v), nil
}

func toBool(v any) (bool, error) {
	if n, ok := value.Float(v); ok {
		return n != 0, nil
	}
	if text, ok := v.(string); ok {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0", "none", "":
			return false, nil
		}
	}
	return false, WrongType("True or False", v)
}

func toInt(v any) (int, error) {
	if n, ok := v.(int); ok {
		return n, nil
	}
	f, err := toFloat(v)
	if err != nil || f != math.Trunc(f) || math.Abs(f) > 1<<53 {
		return 0, WrongType("a whole number", v)
	}
	return int(f), nil
}

func toFloat(v any) (float64, error) {
	if f, ok := value.Float(v); ok {
		return f, nil
	}
	text, _ := v.(string)
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return 0, WrongType("a number", v)
	}
	return f, nil
}

func toDuration(v any) (time.Duration, error) {
	unit, count := time.Second, v
	if text, ok := v.(string); ok {
		if d, err := time.ParseDuration(text); err == nil && d >= 0 {
			return d, nil
		}
		if days, ok := strings.CutSuffix(text, "d"); ok {
			unit, count = 24*time.Hour, days
		}
	}
	f, err := toFloat(count)
	if f *= float64(unit); err == nil && f >= 0 && f < math.MaxInt64 {
		return time.Duration(f), nil
	}
	return 0, WrongType("seconds, or a duration such as 500ms, 30s, 5m, 4h or 2d", v)
}

func toDict(v any) (*value.Dict, error) {
	if d, ok := v.(*value.Dict); ok {
		return d, nil
	}
	joined := value.NewDict()
	for _, item := range value.OneOrMany(v) {
		d, ok := item.(*value.Dict)
		if !ok {
			return nil, WrongType("a mapping", v)
		}
		joined.Update(d)
	}
	return joined, nil
}
