package py

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"natron/internal/value"
)

// spec is how to format one value, from either of Python's two notations.
type spec struct {
	fill             string
	align            byte
	sign             string // before a number that is not negative
	alternate, zero  bool
	group            string
	width, precision int // precision is -1 if there is none
	verb             byte
}

// cursor reads a format.
type cursor struct{ rest string }

// oneOf takes the next byte if it is among choices, and otherwise returns 0.
func (c *cursor) oneOf(choices string) byte {
	if c.rest == "" || strings.IndexByte(choices, c.rest[0]) < 0 {
		return 0
	}
	b := c.rest[0]
	c.rest = c.rest[1:]
	return b
}

func (c *cursor) number() (n int) {
	for digit := c.oneOf("0123456789"); digit != 0; digit = c.oneOf("0123456789") {
		n = n*10 + int(digit-'0')
		CheckSize(n, 1)
	}
	return n
}

// Percent is format % operand.
func Percent(format string, operand any) string {
	args, isTuple := operand.(value.Tuple)
	if !isTuple {
		args = value.Tuple{operand}
	}
	next := func() any {
		if len(args) == 0 {
			Raise("not enough arguments for the format string")
		}
		v := args[0]
		args = args[1:]
		return v
	}
	var out strings.Builder
	for c, more := (cursor{format}), true; more; {
		var text string
		text, c.rest, more = strings.Cut(c.rest, "%")
		if out.WriteString(text); more {
			out.WriteString(c.conversion(operand, next))
			CheckSize(out.Len(), 1)
		}
	}
	if kind := TypeName(operand); len(args) > 0 && kind != "dict" && kind != "list" {
		Raise("not all arguments were converted by the format string")
	}
	return out.String()
}

// conversion reads and applies what follows a %.
func (c *cursor) conversion(operand any, next func() any) string {
	if c.oneOf("%") != 0 {
		return "%"
	}
	if c.oneOf("(") != 0 {
		var key string
		key, c.rest, _ = strings.Cut(c.rest, ")")
		next = func() any { return keyword(AsDict(operand), key) }
	}
	s := c.percentSpec(next)
	switch v := next(); s.verb {
	case 's', 'r', 'a':
		s.zero = false
		return s.text(convert(v, s.verb))
	case 'c':
		if code, ok := v.(int); ok {
			v = string(rune(code))
		}
		return s.text(AsText(v))
	case 'd', 'i', 'u', 'x', 'X', 'o':
		if s.verb != 'x' && s.verb != 'X' && s.verb != 'o' {
			AsFloat(v)
			v, _ = Int(v, 10)
			s.verb = 'd'
		}
		n, ok := bigInt(v)
		if !ok {
			AsInt(v)
		}
		return s.integer(n)
	default:
		return s.float(AsFloat(v))
	}
}

func (c *cursor) percentSpec(next func() any) spec {
	s := spec{align: '>', precision: -1}
	for flag := c.oneOf("-+ #0"); flag != 0; flag = c.oneOf("-+ #0") {
		switch flag {
		case '-':
			s.align = '<'
		case '#':
			s.alternate = true
		case '0':
			s.zero = true
		default:
			s.sign = max(s.sign, string(flag))
		}
	}
	size := func() int {
		if c.oneOf("*") != 0 {
			return AsInt(next())
		}
		return c.number()
	}
	if s.width = size(); s.width < 0 {
		s.width, s.align = -s.width, '<'
	}
	if c.oneOf(".") != 0 {
		s.precision = max(size(), 0)
		CheckSize(s.precision, 1)
	}
	c.oneOf("hlL")
	if s.verb = c.oneOf("srcadiuxXoeEfFgG"); s.verb == 0 {
		Raise("the format string has an incomplete or unknown %% conversion")
	}
	if s.zero && s.align == '>' && !strings.ContainsRune("srac", rune(s.verb)) {
		s.fill, s.align = "0", '='
	}
	return s
}

func keyword(d *value.Dict, key string) any {
	v, ok := d.Lookup(key)
	if !ok {
		Raise("the format string needs '%s'", key)
	}
	return v
}

// convert applies str, repr or ascii.
func convert(v any, how byte) string {
	if how == 's' {
		return Str(v)
	}
	text := value.Repr(v)
	if how == 'r' {
		return text
	}
	return Join(Map([]rune(text), func(r rune) string {
		switch {
		case isASCII(r):
			return string(r)
		case r <= 0xff:
			return fmt.Sprintf(`\x%02x`, r)
		case r <= 0xffff:
			return fmt.Sprintf(`\u%04x`, r)
		}
		return fmt.Sprintf(`\U%08x`, r)
	}), "")
}

// Format is format.format(...).
func Format(format string, a Args) string { return (&formatter{Args: a}).expand(format, 0) }

type formatter struct {
	Args
	automatic int
}

func (f *formatter) expand(format string, depth int) string {
	var out strings.Builder
	for {
		i := strings.IndexAny(format, "{}")
		if i < 0 {
			return out.String() + format
		}
		out.WriteString(format[:i])
		if format = format[i:]; len(format) > 1 && format[1] == format[0] {
			out.WriteByte(format[0])
			format = format[2:]
			continue
		}
		end := closingBrace(format)
		if end < 0 || depth > 1 {
			Raise("the format string has a single '%c'", format[0])
		}
		out.WriteString(f.field(format[1:end], depth))
		CheckSize(out.Len(), 1)
		format = format[end+1:]
	}
}

func closingBrace(format string) int {
	open := 0
	for i := 0; i < len(format) && format[0] == '{'; i++ {
		switch format[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (f *formatter) field(field string, depth int) string {
	name, layout, _ := strings.Cut(field, ":")
	name, how, converted := strings.Cut(name, "!")
	v := f.lookup(name)
	if converted {
		if len(how) != 1 || !strings.Contains("sra", how) {
			Raise("unknown conversion '!%s'", how)
		}
		v = convert(v, how[0])
	}
	if layout == "" {
		return Str(v)
	}
	return formatValue(v, f.expand(layout, depth+1))
}

func (f *formatter) lookup(name string) (v any) {
	steps := strings.Split(strings.NewReplacer("[", "\x00", ".", "\x00", "]", "").Replace(name), "\x00")
	i, err := strconv.Atoi(steps[0])
	if steps[0] == "" {
		i, err = f.automatic, nil
		f.automatic++
	}
	if err != nil {
		v = keyword(f.Named, steps[0])
	} else if i >= 0 && i < len(f.Positional) {
		v = f.Positional[i]
	} else {
		Raise("not enough arguments for the format string")
	}
	for _, step := range steps[1:] {
		var key any = step
		if i, err := strconv.Atoi(step); err == nil {
			key = i
		}
		next, ok := Item(v, key)
		if object, isObject := v.(Object); isObject {
			next, ok = object.Attr(step)
		}
		if !ok {
			Raise("the format string needs '%s'", name)
		}
		v = next
	}
	return v
}

func parseSpec(layout string) spec {
	s, c := spec{precision: -1}, cursor{layout}
	if n := offset(layout, 1); n < len(layout) && strings.Contains("<>^=", layout[n:n+1]) {
		s.fill, c.rest = layout[:n], layout[n:]
	}
	s.align = c.oneOf("<>^=")
	s.sign = strings.Trim(string(c.oneOf("+- ")), "-\x00")
	s.alternate, s.zero = c.oneOf("#") != 0, c.oneOf("0") != 0
	s.width = c.number()
	s.group = strings.Trim(string(c.oneOf(",_")), "\x00")
	if c.oneOf(".") != 0 {
		s.precision = c.number()
	}
	if s.verb = c.oneOf("sdbcoxXneEfFgG%"); c.rest != "" {
		Raise("invalid format specifier '%s'", layout)
	}
	if s.zero {
		s.fill = cmp.Or(s.fill, "0")
	}
	return s
}

func formatValue(v any, layout string) string {
	s := parseSpec(layout)
	n, isInteger := bigInt(v)
	f, isNumber := value.Float(v)
	text, isText := Defined(v).(string)
	switch {
	case isText && (s.verb == 0 || s.verb == 's'):
		return s.text(text)
	case isInteger && s.verb == 'c':
		return s.text(string(rune(AsInt(v))))
	case isInteger && s.precision < 0 && strings.IndexByte("\x00dboxXn", s.verb) >= 0:
		return s.integer(n)
	case isNumber && strings.IndexByte("\x00neEfFgG%", s.verb) >= 0:
		return s.float(f)
	}
	Raise("a '%s' cannot be formatted with '%s'", TypeName(v), layout)
	return ""
}

func (s spec) text(text string) string {
	if s.precision >= 0 {
		text = substring(text, 0, s.precision)
	}
	return pad(text, s.width, cmp.Or(s.fill, " "), s.align)
}

func (s spec) integer(n *big.Int) string {
	base, prefix, groupSize := 10, "", 3
	if i := strings.IndexByte("boxX", s.verb); i >= 0 {
		if base, groupSize = []int{2, 8, 16, 16}[i], 4; s.alternate {
			prefix = "0" + string(s.verb)
		}
	}
	text := pad(strings.TrimPrefix(n.Text(base), "-"), s.precision, "0", '>')
	if s.verb == 'X' {
		text = strings.ToUpper(text)
	}
	return s.layOut(n.Sign() < 0, prefix, text, "", groupSize)
}

func (s spec) float(f float64) string {
	size, precision := math.Abs(f), s.precision
	if precision < 0 {
		precision = 6
	}
	var text string
	switch verb := s.verb | 0x20; {
	case math.IsNaN(f) || math.IsInf(f, 0) || s.verb == 0 && s.precision < 0:
		text = value.Str(size)
	case verb == '%':
		text = strconv.FormatFloat(size*100, 'f', precision, 64) + "%"
	case verb == 'e' || verb == 'f':
		text = strconv.FormatFloat(size, verb, precision, 64)
	default:
		text = s.general(size, max(precision, 1))
	}
	if 'A' <= s.verb && s.verb <= 'Z' {
		text = strings.ToUpper(text)
	}
	rest := strings.TrimLeft(text, "0123456789")
	return s.layOut(math.Signbit(f) && !math.IsNaN(f), "", text[:len(text)-len(rest)], rest, 3)
}

// general is the g format. With no verb, a whole number keeps its ".0".
func (s spec) general(size float64, precision int) string {
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(size, 'e', precision-1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	if exponent = "e" + exponent; power >= -4 && power < precision && (s.verb != 0 || power < precision-1) {
		mantissa, exponent = strconv.FormatFloat(size, 'f', precision-1-power, 64), ""
	}
	if strings.Contains(mantissa, ".") && !s.alternate {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if s.verb == 0 && exponent == "" && !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	return mantissa + exponent
}

// layOut signs, groups and pads a number.
func (s spec) layOut(negative bool, prefix, whole, rest string, groupSize int) string {
	if negative {
		s.sign = "-"
	}
	if prefix = s.sign + prefix; s.zero {
		s.align = cmp.Or(s.align, '=')
	}
	if s.group != "" {
		if room := s.width - len(prefix) - len(rest); s.align == '=' && s.fill == "0" && room > 0 {
			whole = pad(whole, room-(room-1)/(groupSize+1), "0", '>')
		}
		var grouped strings.Builder
		for i := range len(whole) {
			if i > 0 && (len(whole)-i)%groupSize == 0 {
				grouped.WriteString(s.group)
			}
			grouped.WriteByte(whole[i])
		}
		whole = grouped.String()
	}
	if s.align == '=' {
		return prefix + pad(whole+rest, s.width-len(prefix), cmp.Or(s.fill, " "), '>')
	}
	return pad(prefix+whole+rest, s.width, cmp.Or(s.fill, " "), cmp.Or(s.align, '>'))
}
