package pattern

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// piece is part of a replacement: text, then a group unless that is negative.
type piece struct {
	text  string
	group int
}

// Expand is Python's m.expand: replacement with its groups and escapes filled in.
func (m *Match) Expand(replacement string) (string, error) {
	pieces, err := m.re.parseReplacement(replacement)
	return m.expand(pieces), err
}

func (m *Match) expand(pieces []piece) string {
	var out strings.Builder
	for _, p := range pieces {
		out.WriteString(p.text)
		if p.group >= 0 {
			text, _ := m.Group(p.group)
			out.WriteString(text)
		}
	}
	return out.String()
}

func (re *RE) parseReplacement(rest string) ([]piece, error) {
	var pieces []piece
	for {
		text, escape, found := strings.Cut(rest, `\`)
		if pieces = append(pieces, piece{text, -1}); !found {
			return pieces, nil
		}
		p, size, err := re.replacementEscape(escape)
		if err == nil && p.group > re.groups {
			err = fmt.Errorf("there is no group %d", p.group)
		}
		if err != nil {
			return nil, fmt.Errorf("invalid replacement: %w", err)
		}
		pieces, rest = append(pieces, p), escape[size:]
	}
}

// replacementEscape reads what follows a backslash, and says how long that is.
func (re *RE) replacementEscape(rest string) (piece, int, error) {
	if rest == "" {
		return piece{}, 0, errors.New("it ends in a backslash")
	}
	if isDigit(rest[0]) {
		n, size, octal := numericEscape(rest)
		if octal {
			return piece{string(rune(n)), -1}, size, nil
		}
		return piece{"", n}, size, nil
	}
	if name, _, closed := strings.Cut(rest, ">"); closed && strings.HasPrefix(name, "g<") {
		group, known := re.names[name[2:]]
		if n, err := strconv.Atoi(name[2:]); err == nil && n >= 0 {
			group, known = n, true
		}
		if !known {
			return piece{}, 0, fmt.Errorf("there is no group '%s'", name[2:])
		}
		return piece{"", group}, len(name) + 1, nil
	}
	if i := strings.IndexByte(`abfnrtv\`, rest[0]); i >= 0 {
		return piece{"\a\b\f\n\r\t\v\\"[i : i+1], -1}, 1, nil
	}
	if isLetter(rest[0]) {
		return piece{}, 0, fmt.Errorf(`bad escape \%c`, rest[0])
	}
	return piece{`\`, -1}, 0, nil
}

// numericEscape reads the digits after a backslash: a character in octal, or else the number of a group.
func numericEscape(rest string) (n, size int, octal bool) {
	size = min(3, len(rest)-len(strings.TrimLeft(rest, "01234567")))
	base := 8
	if rest[0] != '0' && size < 3 {
		size, base = min(2, len(rest)-len(strings.TrimLeft(rest, "0123456789"))), 10
	}
	number, _ := strconv.ParseInt(rest[:size], base, 0)
	return int(number), size, base == 8
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
