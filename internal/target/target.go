// Package target decides which minions an expression selects, for commands, top files, match.*, the mine and
// access rules.
//
// An expression is compiled once, and one that is malformed is an error, never an empty selection. A [Matcher]
// does no I/O, changes nothing, and is safe for concurrent use.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
)

// Errors that callers branch on. Any other says that the expression is malformed.
var (
	ErrUnknownNodegroup = errors.New("is not defined in the nodegroups option")
	// ErrUnanswerable is for a target that may be well formed: its type is unsupported, or the range server failed.
	ErrUnanswerable = errors.New("it cannot be resolved")
)

// Minion is what is known of one minion. Grains and Pillar may be nil.
type Minion struct {
	ID             string
	Grains, Pillar *value.Dict
}

// Options are what an expression's meaning depends on besides its text.
type Options struct {
	Nodegroups  *value.Dict
	Delimiter   string // between the keys of a grain or pillar path; ":" if empty
	RangeServer string // host:port
	// Literal turns off the forms that tutorials teach, for a target that came from an event's data.
	Literal bool
}

// OptionsFrom reads nodegroups and range_server from a master's or a minion's options.
func OptionsFrom(options *value.Dict) Options {
	return Options{Nodegroups: options.Dict("nodegroups"), RangeServer: options.Text("range_server")}
}

type predicate func(Minion) bool

// Matcher is a compiled target.
type Matcher struct {
	matches        predicate
	grains, pillar bool
	forms          []Form
	ids            []string
	isLiteral      bool
}

// Match reports whether the target selects the minion.
func (m *Matcher) Match(minion Minion) bool { return m.matches(minion) }

// NeedsGrains reports whether Match reads [Minion.Grains].
func (m *Matcher) NeedsGrains() bool { return m.grains }

// NeedsPillar reports whether Match reads [Minion.Pillar].
func (m *Matcher) NeedsPillar() bool { return m.pillar }

// Literal returns the ids, each once, if the target is a plain id or a list. It selects those and no others.
func (m *Matcher) Literal() ([]string, bool) { return m.ids, m.isLiteral }

// Forms lists the forms in the target to which natron gives a meaning and Salt does not.
func (m *Matcher) Forms() []Form { return m.forms }

// Compile reads a target. The kind is Salt's tgt_type, and glob if empty. The expression is text, or for list and
// compound also a list. A range is looked up here, once.
func Compile(expr any, kind string, o Options) (*Matcher, error) {
	o.Delimiter = cmp.Or(o.Delimiter, ":")
	c := compiler{Options: o, matcher: &Matcher{}}
	matches, err := c.compile(value.From(expr), cmp.Or(kind, "glob"))
	if err != nil {
		return nil, fmt.Errorf("target %.200s: %w", value.Repr(value.From(expr)), err)
	}
	c.matcher.matches = matches
	return c.matcher, nil
}

type compiler struct {
	Options
	matcher     *Matcher
	exactPillar bool     // I@ and J@ compare whole values, so that a minion cannot guess another's pillar bit by bit
	groups      []string // the nodegroups being expanded
	depth       int
	terms       int
}

func (c *compiler) compile(expr any, kind string) (predicate, error) {
	switch kind {
	case "list":
		return c.literal(listedIDs(expr)), nil
	case "compound", "compound_pillar_exact":
		c.exactPillar = kind != "compound"
		return c.compound(wordsOf(expr))
	}
	var text string
	if err := module.Convert(&text, expr); err != nil {
		return nil, fmt.Errorf("a %s target %w", kind, err)
	}
	if c.Literal {
		return c.simple(text, kind)
	}
	return c.lenient(text, kind)
}

// simple is Salt's meaning of a whole target.
func (c *compiler) simple(text, kind string) (predicate, error) {
	switch {
	case kind == "glob" && !pattern.IsGlob(text):
		return c.literal([]string{text}), nil
	case kind == "range":
		ids, err := expandRange(c.RangeServer, text)
		return c.literal(ids), err
	}
	return c.term(text, kind, c.Delimiter)
}

// term compiles one test, which may be part of a compound expression.
func (c *compiler) term(text, kind, delimiter string) (predicate, error) {
	switch kind {
	case "glob":
		return globTerm(text), nil
	case "list":
		return listTerm(listedIDs(text)), nil
	case "pcre":
		matches, err := startsLike(text)
		return func(m Minion) bool { return matches(m.ID) }, err
	case "grain", "grain_pcre":
		c.matcher.grains = true
		path, err := c.dataPath(text, kind, delimiter)
		return func(m Minion) bool { return path.in(m.Grains) }, err
	case "pillar", "pillar_pcre", "pillar_exact":
		c.matcher.pillar = true
		path, err := c.dataPath(text, kind, delimiter)
		return func(m Minion) bool { return path.in(m.Pillar) }, err
	case "ipcidr":
		c.matcher.grains = true
		return subnetTerm(text)
	case "nodegroup":
		return c.nodegroup(text)
	case "range":
		c.matcher.grains = true
		return rangeTerm(c.RangeServer, text)
	}
	return nil, fmt.Errorf("%w: natron has no target type '%s'", ErrUnanswerable, kind)
}

func (c *compiler) literal(ids []string) predicate {
	seen := make(map[string]bool, len(ids))
	for _, id := range ids {
		if !seen[id] {
			seen[id] = true
			c.matcher.ids = append(c.matcher.ids, id)
		}
	}
	c.matcher.isLiteral = true
	return func(m Minion) bool { return seen[m.ID] }
}

func listedIDs(expr any) []string {
	if text, ok := expr.(string); ok {
		return module.SplitCommas(text)
	}
	return value.Strings(expr)
}

func globTerm(glob string) predicate {
	return func(m Minion) bool { return pattern.Glob(glob, m.ID) }
}

func listTerm(ids []string) predicate {
	slices.Sort(ids)
	return func(m Minion) bool {
		_, found := slices.BinarySearch(ids, m.ID)
		return found
	}
}

// startsLike is Python's re.match.
func startsLike(expr string) (func(string) bool, error) {
	re, err := pattern.Regexp(expr, 0)
	if err != nil {
		return nil, err
	}
	return func(text string) bool {
		found, err := re.Match(text)
		return err == nil && found != nil
	}, nil
}

func subnetTerm(text string) (predicate, error) {
	subnet, err := pattern.Subnet(text)
	if err != nil {
		return nil, err
	}
	grain := "ipv6"
	if subnet.Addr().Is4() {
		grain = "ipv4"
	}
	return func(m Minion) bool {
		return slices.ContainsFunc(value.OneOrMany(m.Grains.Get(grain)), func(item any) bool {
			address, err := netip.ParseAddr(value.Str(item))
			return err == nil && subnet.Contains(address)
		})
	}, nil
}

func anyOf(terms ...predicate) predicate {
	return func(m Minion) bool {
		return slices.ContainsFunc(terms, func(matches predicate) bool { return matches(m) })
	}
}

func allOf(terms ...predicate) predicate {
	return func(m Minion) bool {
		return !slices.ContainsFunc(terms, func(matches predicate) bool { return !matches(m) })
	}
}
