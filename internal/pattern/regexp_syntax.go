package pattern

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxNesting = 200

// translator rewrites Python's syntax as regexp2's. Named groups become plain ones, so that numbers agree.
type translator struct {
	rest   string
	flags  Flags
	out    []byte
	names  map[string]int
	groups int
	open   []openGroup
	atom   int // where in out the last thing that can be repeated begins
}

type openGroup struct {
	start int
	flags Flags // outside it
}

func (t *translator) translate() (string, error) {
	for t.rest != "" {
		if err := t.step(); err != nil {
			return "", err
		}
	}
	return string(t.out), nil
}

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) until(end string) (text string) {
	text, t.rest, _ = strings.Cut(t.rest, end)
	return text
}

func (t *translator) emit(text string) { t.out = append(t.out, text...) }

func (t *translator) literal(r rune) {
	if r < utf8.RuneSelf && !isLetter(byte(r)) {
		t.out = fmt.Appendf(t.out, `\x%02x`, r)
	} else {
		t.out = utf8.AppendRune(t.out, r)
	}
}

func (t *translator) step() error {
	start := len(t.out)
	r := t.next()
	switch verbose := t.flags&Verbose != 0; {
	case verbose && strings.ContainsRune(" \t\n\r\v\f", r):
		return nil
	case verbose && r == '#':
		t.until("\n")
		return nil
	case r == '*' || r == '+' || r == '?':
		t.repeat(string(r))
		return nil
	case r == '{' && t.counted():
		return nil
	}
	t.atom = start
	switch r {
	case '\\':
		return t.escape(false)
	case '[':
		return t.class()
	case '(':
		return t.group()
	case ')':
		if len(t.open) == 0 {
			return errors.New("unbalanced parenthesis")
		}
		last := t.open[len(t.open)-1]
		t.open, t.atom, t.flags = t.open[:len(t.open)-1], last.start, last.flags
		t.emit(")")
	case '.', '^', '$', '|':
		t.emit(string(r))
	default:
		t.literal(r)
	}
	return nil
}

// counted translates {m,n}, if that is what the brace begins.
func (t *translator) counted() bool {
	rest := strings.TrimLeft(t.rest, "0123456789,")
	bounds := t.rest[:len(t.rest)-len(rest)]
	if bounds == "" || strings.Count(bounds, ",") > 1 || !strings.HasPrefix(rest, "}") {
		return false
	}
	t.rest = rest[1:]
	t.repeat("{0" + bounds + "}")
	return true
}

func (t *translator) repeat(quantifier string) {
	t.emit(quantifier)
	if t.take("?") {
		t.emit("?")
	} else if t.take("+") {
		t.out = append(t.out[:t.atom], "(?>"+string(t.out[t.atom:])+")"...)
	}
}

func (t *translator) group() error {
	switch {
	case t.take("?#"):
		t.until(")")
		return nil
	case t.take("?P="):
		return t.reference(`\k<%d>`)
	case len(t.open) >= maxNesting:
		return errors.New("groups are nested too deeply")
	}
	t.open = append(t.open, openGroup{len(t.out), t.flags})
	for _, kind := range []string{"?:", "?=", "?!", "?<=", "?<!", "?>"} {
		if t.take(kind) {
			t.emit("(" + kind)
			return nil
		}
	}
	switch {
	case t.take("?("):
		return t.reference("(?(%d)")
	case t.take("?P<"):
		t.names[t.until(">")] = t.groups + 1
	case t.take("?"):
		return t.inlineFlags()
	}
	t.groups++
	t.emit("(")
	return nil
}

func (t *translator) reference(format string) error {
	name := t.until(")")
	group, err := strconv.Atoi(name)
	if err != nil {
		group = t.names[name]
	}
	if group < 1 {
		return fmt.Errorf("unknown group name '%s'", name)
	}
	t.out = fmt.Appendf(t.out, format, group)
	return nil
}

func (t *translator) inlineFlags() error {
	var on, off string
	negated := false
	for t.rest != "" {
		switch r := t.next(); r {
		case ')':
			t.open = t.open[:len(t.open)-1] // flags with no group are for the whole expression
			return nil
		case ':':
			t.emit("(?" + strings.TrimSuffix(on+"-"+off, "-") + ":")
			return nil
		case '-':
			negated = true
		default:
			flag, err := ParseFlags(string(r))
			if err != nil || !strings.ContainsRune("aiLmsux", r) {
				return fmt.Errorf("unknown extension ?%c", r)
			}
			letters := &on
			if t.flags |= flag; negated {
				t.flags &^= flag
				letters = &off
			}
			if flag&(IgnoreCase|Multiline|DotAll) != 0 {
				*letters += string(r)
			}
		}
	}
	return errors.New("missing ) after flags")
}

func (t *translator) class() error {
	if t.emit("["); t.take("^") {
		t.emit("^")
	}
	for first := true; first || !t.take("]"); first = false {
		if err := t.classMember(); err != nil {
			return err
		}
		if !strings.HasPrefix(t.rest, "-]") && t.take("-") {
			t.emit("-")
			if err := t.classMember(); err != nil {
				return err
			}
		}
	}
	t.emit("]")
	return nil
}

func (t *translator) classMember() error {
	if t.rest == "" {
		return errors.New("unterminated character set")
	}
	if t.take(`\`) {
		return t.escape(true)
	}
	t.literal(t.next())
	return nil
}

func (t *translator) escape(inClass bool) error {
	if t.rest == "" {
		return errors.New("it ends in a backslash")
	}
	if isDigit(t.rest[0]) {
		n, size, octal := numericEscape(t.rest)
		if t.rest = t.rest[size:]; octal || inClass {
			t.literal(rune(n))
		} else {
			t.out = fmt.Appendf(t.out, `\k<%d>`, n)
		}
		return nil
	}
	switch r := t.next(); {
	case r == 'x' || r == 'u' || r == 'U':
		size := min(2<<strings.IndexRune("xuU", r), len(t.rest))
		code, err := strconv.ParseUint(t.rest[:size], 16, 21)
		if err != nil {
			return fmt.Errorf(`incomplete escape \%c`, r)
		}
		t.rest = t.rest[size:]
		t.literal(rune(code))
	case r == 'Z' && !inClass:
		t.emit(`\z`)
	case t.flags&ASCII != 0 && strings.ContainsRune("dswDSW", r):
		t.asciiClass(r, inClass)
	case strings.ContainsRune("AbBdDsSwWafnrtv", r):
		t.emit(`\` + string(r))
	case r < utf8.RuneSelf && isLetter(byte(r)):
		return fmt.Errorf(`bad escape \%c`, r)
	default:
		t.literal(r)
	}
	return nil
}

func (t *translator) asciiClass(r rune, inClass bool) {
	members := map[rune]string{
		'd': `0-9`, 's': `\t-\r `, 'w': `0-9A-Z_a-z`,
		'D': `\x00-/:-` + "\U0010ffff", 'S': `\x00-\x08\x0e-\x1f!-` + "\U0010ffff", 'W': `\x00-/:-@\x5b-\x5e\x60{-` + "\U0010ffff",
	}[r]
	if !inClass {
		members = "[" + members + "]"
	}
	t.emit(members)
}
