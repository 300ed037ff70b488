package pattern

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"

	"natron/internal/lru"
	"natron/internal/value"
)

// Flags are those of Python's re, with the same numbers.
type Flags int

// The flags. Locale and Unicode change nothing.
const (
	IgnoreCase Flags = 2
	Locale     Flags = 4
	Multiline  Flags = 8
	DotAll     Flags = 16
	Unicode    Flags = 32
	Verbose    Flags = 64
	ASCII      Flags = 256
)

const (
	matchTimeout = 10 * time.Second
	backtrackMax = 32 << 20 // slots
)

// ParseFlags reads flags as users give them: a number, a name such as "IGNORECASE" or "I", or a list of those.
func ParseFlags(v any) (Flags, error) {
	names := map[string]Flags{
		"I": IgnoreCase, "IGNORECASE": IgnoreCase, "L": Locale, "LOCALE": Locale, "M": Multiline, "MULTILINE": Multiline,
		"S": DotAll, "DOTALL": DotAll, "U": Unicode, "UNICODE": Unicode, "X": Verbose, "VERBOSE": Verbose, "A": ASCII, "ASCII": ASCII,
	}
	var flags Flags
	for _, item := range value.Strings(v) {
		if n, err := strconv.Atoi(item); err == nil {
			flags |= Flags(n)
		} else if flag, ok := names[strings.TrimPrefix(strings.ToUpper(item), "RE.")]; ok {
			flags |= flag
		} else {
			return 0, fmt.Errorf("unknown regular expression flag '%s'", item)
		}
	}
	return flags, nil
}

// RE is a compiled Python regular expression, which any goroutine may use. Its methods fail only when matching
// takes more than ten seconds or too much memory.
type RE struct {
	expr     string
	names    map[string]int
	groups   int
	anywhere *regexp2.Regexp
	atStart  func() (*regexp2.Regexp, error)
	whole    func() (*regexp2.Regexp, error)
}

type source struct {
	expr  string
	flags Flags
}

var compiled = lru.Cache[source, *RE]{Limit: 64 << 10}

// Regexp compiles expr, or finds it among those compiled lately.
func Regexp(expr string, flags Flags) (*RE, error) {
	return compiled.Get(source{expr, flags}, 100+len(expr), func() (*RE, error) {
		t := translator{rest: expr, flags: flags, names: map[string]int{}}
		body, err := t.translate()
		re := &RE{expr: expr, names: t.names, groups: t.groups}
		if err == nil {
			re.anywhere, err = compile(body, t.flags)
		}
		if err != nil {
			return nil, fmt.Errorf("invalid regular expression %s: %w", value.Repr(expr), err)
		}
		re.atStart = sync.OnceValues(func() (*regexp2.Regexp, error) { return compile(`\A(?:`+body+`)`, t.flags) })
		re.whole = sync.OnceValues(func() (*regexp2.Regexp, error) { return compile(`\A(?:`+body+`)\z`, t.flags) })
		return re, nil
	})
}

func compile(expr string, flags Flags) (*regexp2.Regexp, error) {
	var options regexp2.RegexOptions
	for flag, option := range map[Flags]regexp2.RegexOptions{
		IgnoreCase: regexp2.IgnoreCase, Multiline: regexp2.Multiline, DotAll: regexp2.Singleline,
	} {
		if flags&flag != 0 {
			options |= option
		}
	}
	re, err := regexp2.Compile(expr, options, regexp2.OptionMaxBacktrackingStackSize(backtrackMax))
	if err == nil {
		re.MatchTimeout = matchTimeout
	}
	return re, err
}

// String is the expression as it was given.
func (re *RE) String() string { return re.expr }

// Groups is the number of capturing groups.
func (re *RE) Groups() int { return re.groups }

// Names maps the named groups to their numbers. Do not change it.
func (re *RE) Names() map[string]int { return re.names }

// Match is one match. Start and End are byte offsets into the text.
type Match struct {
	Start, End int
	match      *regexp2.Match
	re         *RE
}

// Group returns the text of a group, 0 being the whole match, and whether it took part.
func (m *Match) Group(n int) (string, bool) {
	if group := m.match.GroupByNumber(n); group != nil && len(group.Captures) > 0 {
		return group.String(), true
	}
	return "", false
}

// Groups is Python's m.groups(): a string for each group, or None where it took no part.
func (m *Match) Groups() value.Tuple {
	groups := make(value.Tuple, m.re.groups)
	for i := range groups {
		if text, ok := m.Group(i + 1); ok {
			groups[i] = text
		}
	}
	return groups
}

func (re *RE) wrap(m *regexp2.Match, err error) (*Match, error) {
	if errors.Is(err, regexp2.ErrMatchTimeout) { // its own message quotes the text, which may be a secret
		return nil, fmt.Errorf("the regular expression %s took more than %s", value.Repr(re.expr), matchTimeout)
	}
	if m == nil || err != nil {
		return nil, err
	}
	start, length := m.ByteRange()
	return &Match{start, start + length, m, re}, nil
}

func (re *RE) anchored(variant func() (*regexp2.Regexp, error), text string) (*Match, error) {
	engine, err := variant()
	if err != nil {
		return nil, err
	}
	return re.wrap(engine.FindStringMatch(text))
}

// Match matches at the start of text. No match is nil.
func (re *RE) Match(text string) (*Match, error) { return re.anchored(re.atStart, text) }

// FullMatch matches all of text. No match is nil.
func (re *RE) FullMatch(text string) (*Match, error) { return re.anchored(re.whole, text) }

// Search finds the first match. No match is nil.
func (re *RE) Search(text string) (*Match, error) { return re.wrap(re.anywhere.FindStringMatch(text)) }

// FindAll finds the matches that do not overlap: the first count of them, or all if count is 0.
func (re *RE) FindAll(text string, count int) ([]*Match, error) {
	var matches []*Match
	m, err := re.Search(text)
	for ; m != nil && count >= 0; m, err = re.wrap(re.anywhere.FindNextMatch(m.match)) {
		if matches = append(matches, m); len(matches) == count {
			break
		}
	}
	return matches, err
}

// Sub is Python's subn: it replaces the first count matches, or all if count is 0, and says how many there were.
// In replacement, \1 and \g<name> stand for groups, and \n and its kin for characters.
func (re *RE) Sub(replacement, text string, count int) (string, int, error) {
	pieces, err := re.parseReplacement(replacement)
	if err != nil {
		return "", 0, err
	}
	return re.SubFunc(func(m *Match) string { return m.expand(pieces) }, text, count)
}

// SubFunc is [RE.Sub] with each replacement worked out by a function, and taken as it is.
func (re *RE) SubFunc(replace func(*Match) string, text string, count int) (string, int, error) {
	matches, err := re.FindAll(text, count)
	if err != nil || len(matches) == 0 {
		return text, 0, err
	}
	var out strings.Builder
	end := 0
	for _, m := range matches {
		out.WriteString(text[end:m.Start])
		out.WriteString(replace(m))
		if end = m.End; out.Len()-end > value.MaxText {
			return "", 0, value.ErrTooLarge
		}
	}
	return out.String() + text[end:], len(matches), nil
}

// Split cuts text at the first count matches, or at all if count is 0. The text of groups is kept between the parts.
func (re *RE) Split(text string, count int) ([]string, error) {
	matches, err := re.FindAll(text, count)
	var parts []string
	end := 0
	for _, m := range matches {
		parts = append(parts, text[end:m.Start])
		for n := range re.groups {
			group, _ := m.Group(n + 1)
			parts = append(parts, group)
		}
		end = m.End
	}
	return append(parts, text[end:]), err
}

// Escape is Python's re.escape.
func Escape(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
