package py

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"natron/internal/value"
)

// maxBits keeps integers well within what Python would print.
const maxBits = 1 << 16

// number makes an int of a bool.
func number(v any) any {
	if b, ok := v.(bool); ok {
		if b {
			return 1
		}
		return 0
	}
	return v
}

func bigInt(v any) (*big.Int, bool) {
	if n, ok := number(v).(int); ok {
		return big.NewInt(int64(n)), true
	}
	n, ok := v.(*big.Int)
	return n, ok
}

// Binary applies one of + - * / // % and **.
func Binary(operator string, a, b any) any {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok && x == int(int32(x)) && y == int(int32(y)) {
			if result, ok := smallArithmetic(operator, x, y); ok {
				return result
			}
		}
	}
	if x, ok := bigInt(a); ok && operator != "/" {
		if y, ok := bigInt(b); ok && (operator != "**" || y.Sign() >= 0) {
			return value.Integer(bigArithmetic(operator, x, y))
		}
	}
	if x, ok := value.Float(a); ok {
		if y, ok := value.Float(b); ok {
			return floatArithmetic(operator, x, y)
		}
	}
	result := sequenceOperation(operator, a, b)
	if result == nil {
		Raise("unsupported operand types for %s: '%s' and '%s'", operator, TypeName(Defined(a)), TypeName(Defined(b)))
	}
	return result
}

func smallArithmetic(operator string, x, y int) (int, bool) {
	switch {
	case operator == "+":
		return x + y, true
	case operator == "-":
		return x - y, true
	case operator == "*":
		return x * y, true
	case operator == "//" && x >= 0 && y > 0:
		return x / y, true
	case operator == "%" && x >= 0 && y > 0:
		return x % y, true
	}
	return 0, false
}

func bigArithmetic(operator string, x, y *big.Int) *big.Int {
	z := new(big.Int)
	switch operator {
	case "+":
		return z.Add(x, y)
	case "-":
		return z.Sub(x, y)
	case "*":
		checkBits(x.BitLen() + y.BitLen())
		return z.Mul(x, y)
	case "**":
		if x.BitLen() > 1 {
			checkBits(y.BitLen() * maxBits / 32)
			checkBits(x.BitLen() * int(y.Int64()))
		}
		return z.Exp(x, y, nil)
	}
	if y.Sign() == 0 {
		Raise("division by zero")
	}
	_, rest := z.QuoRem(x, y, new(big.Int))
	if rest.Sign() != 0 && rest.Sign() != y.Sign() {
		z.Sub(z, big.NewInt(1))
		rest.Add(rest, y)
	}
	if operator == "%" {
		return rest
	}
	return z
}

func checkBits(bits int) {
	if bits > maxBits {
		Raise("an integer would have more than %d bits", maxBits)
	}
}

func floatArithmetic(operator string, x, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "**":
		power := math.Pow(x, y)
		if math.IsNaN(power) || math.IsInf(power, 0) {
			Raise("the power is out of range, or not a real number")
		}
		return power
	}
	if y == 0 {
		Raise("division by zero")
	}
	rest := math.Mod(x, y)
	if rest != 0 && (rest < 0) != (y < 0) {
		rest += y
	}
	switch operator {
	case "%":
		return math.Copysign(rest, y)
	case "//":
		return math.Copysign(math.Round((x-rest)/y), x/y)
	}
	return x / y
}

// sequenceOperation is nil where Python has no such operation.
func sequenceOperation(operator string, a, b any) any {
	switch operator {
	case "+":
		if value.TypeName(a) == value.TypeName(b) {
			return concatenate(a, b)
		}
	case "*":
		if count, ok := number(a).(int); ok {
			return repeat(b, count)
		}
		if count, ok := number(b).(int); ok {
			return repeat(a, count)
		}
	case "%":
		if format, ok := a.(string); ok {
			return Percent(format, b)
		}
	case "-":
		if _, ok := a.(View); ok {
			others := value.Tuple(Items(b))
			return value.NewList(Keep(Items(a), func(item any) bool { return !Contains(others, item) })...)
		}
	}
	return nil
}

func concatenate(a, b any) any {
	switch a := a.(type) {
	case string:
		CheckSize(len(a)+len(b.(string)), 1)
		return a + b.(string)
	case value.Bytes:
		return value.Bytes(concatenate(string(a), AsBytes(b)).(string))
	case *value.List, value.Tuple:
		CheckSize(Len(a)+Len(b), 16)
		return like(a, slices.Concat(Items(a), Items(b)))
	}
	return nil
}

func repeat(v any, count int) any {
	switch v := v.(type) {
	case string:
		return Repeat(v, count)
	case value.Bytes:
		return value.Bytes(Repeat(string(v), count))
	case *value.List, value.Tuple:
		CheckSize(count, 16*Len(v))
		return like(v, slices.Repeat(Items(v), max(count, 0)))
	}
	return nil
}

// like makes a tuple of items if v is one, and otherwise a list.
func like(v any, items []any) any {
	if _, ok := v.(value.Tuple); ok {
		return value.Tuple(items)
	}
	return value.NewList(items...)
}

// Sign applies unary + or -.
func Sign(operator string, v any) any {
	if f, ok := v.(float64); ok && operator == "-" {
		return -f
	}
	AsFloat(v)
	return Binary(operator, 0, v)
}

// Equal is a == b.
func Equal(a, b any) bool {
	if laxA, laxB := isLax(a), isLax(b); laxA || laxB {
		return laxA && laxB
	}
	if x, ok := a.(View); ok {
		y, ok := b.(View)
		others := Items(View{y.Dict, x.Of})
		return ok && x.Of == y.Of && Len(x) == len(others) &&
			!slices.ContainsFunc(Items(x), func(item any) bool { return !value.Contains(others, item) })
	}
	return value.Equal(a, b)
}

// Order is negative if a < b, and raises if the two cannot be ordered.
func Order(a, b any) int { return Must(value.Compare(Defined(a), Defined(b))) }

// Compare applies one of == != < <= > >= in and "not in".
func Compare(operator string, a, b any) bool {
	switch operator {
	case "==":
		return Equal(a, b)
	case "!=":
		return !Equal(a, b)
	case "in":
		return Contains(b, a)
	case "not in":
		return !Contains(b, a)
	case "<":
		return Order(a, b) < 0
	case "<=":
		return Order(a, b) <= 0
	case ">":
		return Order(a, b) > 0
	}
	return Order(a, b) >= 0
}

// Contains is item in container.
func Contains(container, item any) bool {
	switch c := container.(type) {
	case string:
		return strings.Contains(c, As[string](item, "a string on the left of 'in <string>'"))
	case value.Bytes:
		return strings.Contains(string(c), AsBytes(item))
	case *value.Dict:
		if isLax(item) {
			return false
		}
		_, found := c.LookupKey(Key(item))
		return found
	case View:
		if c.Of == "keys" {
			return Contains(c.Dict, item)
		}
	case Object:
		_, found := c.Attr(Str(item))
		return found
	}
	return slices.ContainsFunc(Items(container), func(other any) bool { return Equal(other, item) })
}

// Item is v[key], and whether there is such a thing.
func Item(v, key any) (any, bool) {
	switch v := v.(type) {
	case *value.Dict:
		isLax(key)
		return v.LookupKey(key)
	case *value.List, value.Tuple, string, value.Bytes, Range:
		i, ok := number(key).(int)
		if !ok {
			return nil, false
		}
		size := Len(v)
		if i < 0 {
			i += size
		}
		if i < 0 || i >= size {
			return nil, false
		}
		if text, ok := v.(string); ok {
			return substring(text, i, i+1), true
		}
		return Items(v)[i], true
	}
	return nil, false
}

// offset is where the code point i of text begins.
func offset(text string, i int) int {
	for at := range text {
		if i--; i < 0 {
			return at
		}
	}
	return len(text)
}

func substring(text string, start, stop int) string {
	text = text[offset(text, start):]
	return text[:offset(text, stop-start)]
}

// bounds resolves the parts of a slice against a length.
func bounds(size int, start, stop, step any) Range {
	r := Range{0, size, 1}
	if step != nil {
		r.Step = AsInt(step)
	}
	low, high := 0, size
	if r.Step == 0 {
		Raise("the step of a slice cannot be zero")
	} else if r.Step < 0 {
		low, high, r.Start, r.Stop = -1, size-1, size-1, -1
	}
	clamp := func(v any, into *int) {
		if v != nil {
			if *into = AsInt(v); *into < 0 {
				*into += size
			}
			*into = min(max(*into, low), high)
		}
	}
	clamp(start, &r.Start)
	clamp(stop, &r.Stop)
	return r
}

// Slice is v[start:stop:step].
func Slice(v, start, stop, step any) any {
	switch v := Defined(v).(type) {
	case string:
		if r := bounds(Len(v), start, stop, step); r.Step == 1 {
			return substring(v, r.Start, r.Stop)
		}
		return strings.Join(Map(Items(Slice(List(v), start, stop, step)), AsText), "")
	case value.Bytes:
		return value.Bytes(Map(Items(Slice(List(v), start, stop, step)), func(b any) byte { return byte(AsInt(b)) }))
	case Range:
		r := bounds(v.Len(), start, stop, step)
		return Range{v.Start + r.Start*v.Step, v.Start + r.Stop*v.Step, r.Step * v.Step}
	case *value.List, value.Tuple:
		items := Items(v)
		r := bounds(len(items), start, stop, step)
		part := make([]any, r.Len())
		for i := range part {
			part[i] = items[r.Start+i*r.Step]
		}
		return like(v, part)
	}
	Raise("a '%s' object cannot be sliced", TypeName(v))
	return nil
}

// Int is int(v, base), and whether that works. The base is for strings only.
func Int(v any, base int) (any, bool) {
	switch v := Defined(number(v)).(type) {
	case int, *big.Int:
		return v, true
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, false
		}
		n, _ := big.NewFloat(v).Int(nil)
		return value.Integer(n), true
	case string, value.Bytes:
		text, ok := digits(AsBytes(v))
		if base == 0 && strings.Trim(text, "+-0123456789") == "" {
			base = 10 // to Go, 010 is octal
		}
		if prefix := map[int]string{2: "0b", 8: "0o", 16: "0x"}[base]; prefix != "" &&
			strings.HasPrefix(strings.ToLower(strings.TrimLeft(text, "+-")), prefix) {
			base = 0
		}
		if ok && base >= 0 && base != 1 && base <= 36 {
			return value.ParseInteger(text, base)
		}
	}
	return nil, false
}

// Float is float(v), and whether that works.
func Float(v any) (float64, bool) {
	text, ok := Defined(v).(string)
	if !ok {
		return value.Float(v)
	}
	text, ok = digits(text)
	f, err := strconv.ParseFloat(text, 64)
	return f, ok && (err == nil || math.IsInf(f, 0)) && !strings.ContainsAny(text, "xX")
}

// digits drops the white space around a number and the underscores in it.
func digits(text string) (string, bool) {
	text = strings.TrimSpace(text)
	return strings.ReplaceAll(text, "_", ""), strings.Trim(text, "_") == text && !strings.Contains(text, "__")
}
