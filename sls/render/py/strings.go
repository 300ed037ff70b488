package py

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"natron/internal/value"
)

func onText[R any](f func(s string, p Bound) R, params ...string) Func {
	return func(x any, a Args) any { return f(x.(string), a.Bind(params...)) }
}

func textOnly[R any](f func(string) R) Func { return Unary(func(x any) R { return f(x.(string)) }) }

// every makes a method such as isdigit, which is false for an empty string.
func every(test func(rune) bool) Func {
	return textOnly(func(s string) bool { return s != "" && all(s, test) })
}

func all(s string, test func(rune) bool) bool { return strings.TrimLeftFunc(s, test) == "" }

var stringMethods = sync.OnceValue(func() map[string]Func {
	return map[string]Func{
		"lower": textOnly(strings.ToLower), "upper": textOnly(Upper), "title": textOnly(title),
		"capitalize": textOnly(Capitalize), "swapcase": textOnly(swapCase),
		"casefold": textOnly(func(s string) string { return strings.ToLower(Upper(s)) }),
		"strip":    stripper(strings.TrimFunc), "lstrip": stripper(strings.TrimLeftFunc), "rstrip": stripper(strings.TrimRightFunc),
		"split": onText(split, "sep?", "maxsplit?"), "rsplit": onText(rsplit, "sep?", "maxsplit?"),
		"splitlines": onText(func(s string, p Bound) any { return value.ListOf(Lines(s, p.Bool(0))) }, "keepends?"),
		"partition":  partitioner(false), "rpartition": partitioner(true),
		"startswith": affix(strings.HasPrefix), "endswith": affix(strings.HasSuffix),
		"find": finder(strings.Index, false), "rfind": finder(strings.LastIndex, false),
		"index": finder(strings.Index, true), "rindex": finder(strings.LastIndex, true),
		"ljust": padder('<'), "rjust": padder('>'), "center": padder('c'),
		"zfill":        onText(func(s string, p Bound) string { return pad(s, p.Int(0, 0), "0", '=') }, "width"),
		"removeprefix": onText(func(s string, p Bound) string { return strings.TrimPrefix(s, AsText(p.Get(0))) }, "prefix"),
		"removesuffix": onText(func(s string, p Bound) string { return strings.TrimSuffix(s, AsText(p.Get(0))) }, "suffix"),
		"join":         onText(func(s string, p Bound) string { return Join(Map(Items(p.Get(0)), AsText), s) }, "iterable"),
		"replace": onText(func(s string, p Bound) string {
			return Replace(s, AsText(p.Get(0)), AsText(p.Get(1)), p.Int(2, -1))
		}, "old", "new", "count?"),
		"count": onText(func(s string, p Bound) int {
			part, _ := window(s, p)
			return strings.Count(part, AsText(p.Get(0)))
		}, "sub", "start?", "end?"),
		"expandtabs": onText(expandTabs, "tabsize?"),
		"encode":     onText(Encode, "encoding?", "errors?"),
		"format":     func(x any, a Args) any { return Format(x.(string), a) },
		"format_map": onText(func(s string, p Bound) string { return Format(s, Args{Named: AsDict(p.Get(0))}) }, "mapping"),
		"maketrans":  onText(makeTranslation, "x", "y?", "z?"), "translate": onText(translate, "table"),
		"isdigit": every(unicode.IsDigit), "isdecimal": every(unicode.IsDigit), "isnumeric": every(unicode.IsNumber),
		"isalpha": every(unicode.IsLetter), "isspace": every(IsSpace),
		"isalnum":     every(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
		"isascii":     textOnly(func(s string) bool { return all(s, isASCII) }),
		"isprintable": textOnly(func(s string) bool { return all(s, unicode.IsPrint) }),
		"islower":     textOnly(func(s string) bool { return hasCase(s) && !strings.ContainsFunc(s, unicode.IsUpper) }),
		"isupper":     textOnly(func(s string) bool { return hasCase(s) && !strings.ContainsFunc(s, unicode.IsLower) }),
		"istitle":     textOnly(func(s string) bool { return hasCase(s) && title(s) == s }),
		"isidentifier": textOnly(func(s string) bool {
			return s != "" && all(s, IsWord) && strings.IndexFunc(s, unicode.IsDigit) != 0
		}),
	}
})

// IsSpace is Python's notion of white space.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

// IsWord reports whether \w matches r.
func IsWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) }

func isASCII(r rune) bool   { return r < utf8.RuneSelf }
func isCased(r rune) bool   { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }
func hasCase(s string) bool { return strings.ContainsFunc(s, isCased) }

// Upper is s.upper().
func Upper(s string) string { return strings.ReplaceAll(strings.ToUpper(s), "ß", "SS") }

// Capitalize is s.capitalize().
func Capitalize(s string) string {
	first := offset(s, 1)
	return strings.ToTitle(s[:first]) + strings.ToLower(s[first:])
}

func title(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		change := unicode.ToTitle
		if inWord {
			change = unicode.ToLower
		}
		inWord = isCased(r)
		return change(r)
	}, s)
}

func swapCase(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsUpper(r) {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}, s)
}

// Replace is s.replace(old, with, count).
func Replace(s, old, with string, count int) string {
	if growth := len(with) - len(old); growth > 0 {
		CheckSize(len(s)+growth*int(min(uint(strings.Count(s, old)), uint(count))), 1)
	}
	return strings.Replace(s, old, with, count)
}

func stripper(trim func(string, func(rune) bool) string) Func {
	return onText(func(s string, p Bound) string {
		if p.Get(0) == nil {
			return trim(s, IsSpace)
		}
		chars := AsText(p.Get(0))
		return trim(s, func(r rune) bool { return strings.ContainsRune(chars, r) })
	}, "chars?")
}

func separator(v any) string {
	if v == "" {
		Raise("the separator is empty")
	}
	return AsText(v)
}

func split(s string, p Bound) *value.List {
	limit := p.Int(1, -1)
	if limit < 0 {
		limit = MaxItems
	}
	var parts []string
	if p.Get(0) != nil {
		parts = strings.SplitN(s, separator(p.Get(0)), min(limit, strings.Count(s, AsText(p.Get(0))), MaxItems)+1)
	} else {
		for s = strings.TrimLeftFunc(s, IsSpace); s != ""; s = strings.TrimLeftFunc(s, IsSpace) {
			end := strings.IndexFunc(s, IsSpace)
			if end < 0 || len(parts) == limit {
				end = len(s)
			}
			parts, s = append(parts, s[:end]), s[end:]
		}
	}
	CheckSize(len(parts), 16)
	return value.ListOf(parts)
}

func rsplit(s string, p Bound) *value.List {
	reversed := func(v any) any {
		runes := []rune(AsText(v))
		slices.Reverse(runes)
		return string(runes)
	}
	if p.values[0] != nil {
		p.values[0] = reversed(p.values[0])
	}
	parts := Map(split(reversed(s).(string), p).Items, reversed)
	slices.Reverse(parts)
	return value.NewList(parts...)
}

// Lines is s.splitlines(keepEnds).
func Lines(s string, keepEnds bool) []string {
	var lines []string
	for line, end := range value.Lines(s) {
		if keepEnds {
			line += end
		}
		lines = append(lines, line)
		CheckSize(len(lines), 16)
	}
	return lines
}

func partitioner(fromRight bool) Func {
	return onText(func(s string, p Bound) value.Tuple {
		sep := separator(p.Get(0))
		i, missing := strings.Index(s, sep), value.Tuple{s, "", ""}
		if fromRight {
			i, missing = strings.LastIndex(s, sep), value.Tuple{"", "", s}
		}
		if i < 0 {
			return missing
		}
		return value.Tuple{s[:i], sep, s[i+len(sep):]}
	}, "sep")
}

// window applies the arguments start and end, which come second and third.
func window(s string, p Bound) (part string, start int) {
	if !p.Given(1) {
		return s, 0
	}
	r := bounds(Len(s), p.Get(1), p.Get(2), nil)
	return substring(s, r.Start, r.Stop), r.Start
}

func affix(has func(s, affix string) bool) Func {
	return onText(func(s string, p Bound) bool {
		part, _ := window(s, p)
		if choices, ok := p.Get(0).(value.Tuple); ok {
			return slices.ContainsFunc(choices, func(choice any) bool { return has(part, AsText(choice)) })
		}
		return has(part, AsText(p.Get(0)))
	}, "affix", "start?", "end?")
}

func finder(find func(s, sub string) int, must bool) Func {
	return onText(func(s string, p Bound) int {
		part, start := window(s, p)
		if i := find(part, AsText(p.Get(0))); i >= 0 {
			return start + Len(part[:i])
		}
		if must {
			Raise("substring not found")
		}
		return -1
	}, "sub", "start?", "end?")
}

func padder(align byte) Func {
	return onText(func(s string, p Bound) string { return pad(s, p.Int(0, 0), p.Text(1, " "), align) }, "width", "fillchar?")
}

// pad aligns as a format does, by < > ^ or =, or by c as str.center does.
func pad(s string, width int, fill string, align byte) string {
	room := max(width, 0) - Len(s)
	left := 0
	switch {
	case room <= 0:
		return s
	case align == '=' && s != "" && strings.Contains("+- ", s[:1]):
		return s[:1] + Repeat(fill, room) + s[1:]
	case align == '>' || align == '=':
		left = room
	case align == '^':
		left = room / 2
	case align == 'c':
		left = room/2 + room&width&1
	}
	return Repeat(fill, left) + s + Repeat(fill, room-left)
}

func expandTabs(s string, p Bound) string {
	var out strings.Builder
	size, column := p.Int(0, 8), 0
	for _, r := range s {
		if r != '\t' {
			out.WriteRune(r)
			if column++; r == '\n' || r == '\r' {
				column = 0
			}
		} else if size > 0 {
			out.WriteString(Repeat(" ", size-column%size))
			column = 0
			CheckSize(out.Len(), 1)
		}
	}
	return out.String()
}

func makeTranslation(_ string, p Bound) *value.Dict {
	table := &value.Dict{}
	if !p.Given(1) {
		for _, e := range AsDict(p.Get(0)).Entries() {
			if text, ok := e.Key.(string); ok {
				r, _ := utf8.DecodeRuneInString(text)
				e.Key = int(r)
			}
			table.Put(e.Key, e.Value)
		}
		return table
	}
	from, to := []rune(p.Text(0, "")), []rune(p.Text(1, ""))
	if len(from) != len(to) {
		Raise("the first two arguments must be equally long")
	}
	for i, r := range from {
		table.Put(int(r), int(to[i]))
	}
	for _, r := range p.Text(2, "") {
		table.Put(int(r), nil)
	}
	return table
}

func translate(s string, p Bound) string {
	return Join(Map([]rune(s), func(r rune) string {
		to, found := AsDict(p.Get(0)).LookupKey(int(r))
		if code, ok := to.(int); ok {
			return string(rune(code))
		} else if !found {
			return string(r)
		} else if to == nil {
			return ""
		}
		return AsText(to)
	}), "")
}

// highest is the last character that an encoding has.
func highest(encoding string) rune {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(encoding)) {
	case "utf8":
		return unicode.MaxRune
	case "ascii", "usascii":
		return unicode.MaxASCII
	case "latin1", "iso88591":
		return unicode.MaxLatin1
	}
	Raise("natron does not support the encoding '%s' in templates", encoding)
	return 0
}

// misfit is what stands for a character that an encoding lacks.
func misfit(p Bound, replacement string) string {
	switch p.Text(1, "strict") {
	case "ignore":
		return ""
	case "replace":
		return replacement
	}
	Raise("the text does not fit the encoding %s", p.Text(0, "utf-8"))
	return ""
}

// Encode is s.encode(encoding, errors).
func Encode(s string, p Bound) value.Bytes {
	last := highest(p.Text(0, "utf-8"))
	if last == unicode.MaxRune {
		return value.Bytes(s)
	}
	var out []byte
	for _, r := range s {
		if r > last {
			out = append(out, misfit(p, "?")...)
		} else {
			out = append(out, byte(r))
		}
	}
	return value.Bytes(out)
}

func decode(data string, p Bound) string {
	last := highest(p.Text(0, "utf-8"))
	if last == unicode.MaxRune {
		if utf8.ValidString(data) {
			return data
		}
		return strings.ToValidUTF8(data, misfit(p, "\ufffd"))
	}
	return Join(Map([]byte(data), func(b byte) string {
		if rune(b) > last {
			return misfit(p, "\ufffd")
		}
		return string(rune(b))
	}), "")
}
