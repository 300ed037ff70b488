package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"natron/internal/value"
)

// Limits on one expression, with its nodegroups expanded.
const (
	maxNesting = 100
	maxTerms   = 100_000
)

func wordsOf(expr any) []string {
	if text, ok := expr.(string); ok {
		return strings.Fields(text)
	}
	return value.Strings(expr)
}

func isOperator(word string) bool {
	return word == "and" || word == "or" || word == "not" || word == "(" || word == ")"
}

// splitPrefix reads a word such as G@os:Debian or, with a delimiter of its own, G|@a|b. The kind of a word
// with no prefix is "".
func splitPrefix(word string) (kind, delimiter, text string) {
	if word == "" {
		return "", "", word
	}
	kinds := [...]string{"grain", "grain_pcre", "pillar", "pillar_pcre", "list", "nodegroup", "ipcidr", "pcre", "range"}
	i := strings.IndexByte("GPIJLNSER", word[0])
	if i < 0 {
		return "", "", word
	}
	_, size := utf8.DecodeRuneInString(word[1:])
	if text, ok := strings.CutPrefix(word[1+size:], "@"); ok && text != "" && i < 4 {
		return kinds[i], word[1 : 1+size], text
	}
	if text, ok := strings.CutPrefix(word[1:], "@"); ok && text != "" {
		return kinds[i], ":", text
	}
	return "", "", word
}

func hasPrefix(word string) bool {
	kind, _, _ := splitPrefix(word)
	return kind != ""
}

func isPlain(word string) bool { return !isOperator(word) && !hasPrefix(word) }

func every(words []string, test func(string) bool) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !test(word) })
}

func (c *compiler) compound(words []string) (predicate, error) {
	spaced := spaceBrackets(words)
	if len(spaced) > len(words) {
		if c.Literal {
			// Salt would take "(a" for a name, and so "not (a or b)" for every minion.
			return nil, errors.New("a bracket needs a space on each side")
		}
		c.used(TightBrackets)
	}
	if len(spaced) > 1 && !c.Literal && every(spaced, isPlain) {
		return c.anyName(strings.Join(spaced, " ")), nil
	}
	return c.expression(spaced, c.name)
}

func (c *compiler) name(glob string) (predicate, error) {
	if !c.Literal && len(splitNames(glob)) > 1 {
		return c.anyName(glob), nil
	}
	return globTerm(glob), nil
}

// parser reads Python's grammar for or, and, not and brackets. As in Salt, "a not b" is "a and not b".
type parser struct {
	*compiler
	words []string
	plain func(word string) (predicate, error) // compiles a word that has no prefix
}

func (c *compiler) expression(words []string, plain func(string) (predicate, error)) (predicate, error) {
	p := parser{c, words, plain}
	matches, err := p.or()
	if err == nil && len(p.words) > 0 {
		return nil, fmt.Errorf("expected 'and' or 'or' before '%s'", p.words[0])
	}
	return matches, err
}

func (p *parser) sees(word string) bool { return len(p.words) > 0 && p.words[0] == word }

func (p *parser) takes(word string) bool {
	if !p.sees(word) {
		return false
	}
	p.words = p.words[1:]
	return true
}

func (p *parser) or() (predicate, error) {
	return series(p.and, func() bool { return p.takes("or") }, anyOf)
}

func (p *parser) and() (predicate, error) {
	return series(p.operand, func() bool { return p.takes("and") || p.sees("not") }, allOf)
}

func series(next func() (predicate, error), more func() bool, join func(...predicate) predicate) (predicate, error) {
	var terms []predicate
	for len(terms) == 0 || more() {
		term, err := next()
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	if len(terms) == 1 {
		return terms[0], nil
	}
	return join(terms...), nil
}

func (p *parser) operand() (predicate, error) {
	p.depth++
	p.terms++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxNesting || p.terms > maxTerms:
		return nil, fmt.Errorf("it is nested more than %d deep or has more than %d terms", maxNesting, maxTerms)
	case len(p.words) == 0:
		return nil, errors.New("it ends where a target should follow")
	case p.takes("not"):
		inner, err := p.operand()
		return func(m Minion) bool { return !inner(m) }, err
	case p.takes("("):
		inner, err := p.or()
		if err == nil && !p.takes(")") {
			return nil, errors.New("a bracket is not closed")
		}
		return inner, err
	case isOperator(p.words[0]):
		return nil, fmt.Errorf("expected a target before '%s'", p.words[0])
	}
	kind, delimiter, text := splitPrefix(p.words[0])
	p.words = p.words[1:]
	switch {
	case kind == "":
		return p.plain(text)
	case p.exactPillar && strings.HasPrefix(kind, "pillar"):
		kind = "pillar_exact"
	}
	return p.term(text, kind, delimiter)
}

func (c *compiler) nodegroup(name string) (predicate, error) {
	definition, ok := c.Nodegroups.Lookup(name)
	if !ok {
		return nil, fmt.Errorf("nodegroup '%s' %w", name, ErrUnknownNodegroup)
	}
	if slices.Contains(c.groups, name) {
		return nil, fmt.Errorf("nodegroup '%s' contains itself", name)
	}
	c.groups = append(c.groups, name)
	defer func() { c.groups = c.groups[:len(c.groups)-1] }()

	// Salt reads bare names as a list, and one that has brackets or the like as a regular expression.
	words := wordsOf(definition)
	if joined := strings.Join(words, ","); every(words, isPlain) && !strings.Contains(joined, "*") {
		switch {
		case !strings.ContainsAny(joined, `([{\?}])`):
			return c.term(joined, "list", "")
		case len(words) == 1:
			return c.term(joined, "pcre", "")
		}
	}
	matches, err := c.compound(words)
	if err != nil {
		return nil, fmt.Errorf("in nodegroup '%s': %w", name, err)
	}
	return matches, nil
}
