package target

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"natron/internal/value"
)

// Form is a way to write a target that tutorials teach, though Salt rejects it or matches nothing with it.
// Its text completes "this target has".
type Form string

// The forms.
const (
	SeveralNames    Form = "several names, read as any of them"
	UntypedCompound Form = "a prefix such as G@ outside a compound target, read as compound"
	Comparison      Form = "a comparison with a number"
	BooleanPaths    Form = "and, or or not between grain or pillar tests"
	TightBrackets   Form = "brackets with no spaces around them"
)

func (c *compiler) used(form Form) {
	if !slices.Contains(c.matcher.forms, form) {
		c.matcher.forms = append(c.matcher.forms, form)
	}
}

// lenient adds the taught meaning of a whole target, if it has one, to Salt's.
func (c *compiler) lenient(text, kind string) (predicate, error) {
	isData := kind == "grain" || kind == "pillar"
	if kind != "glob" && !isData {
		return c.simple(text, kind)
	}
	words := spaceBrackets(strings.Fields(text))
	isPath := func(word string) bool { return !isPlain(word) || strings.Contains(word, c.Delimiter) }
	switch {
	case isData && slices.ContainsFunc(words, isOperator) && every(words, isPath):
		return c.orElse(text, kind, BooleanPaths, words, func(word string) (predicate, error) {
			return c.term(word, kind, c.Delimiter)
		})
	case slices.ContainsFunc(words, testsData):
		return c.orElse(text, kind, UntypedCompound, words, c.name)
	case kind == "glob" && len(splitNames(text)) > 1 && every(words, isPlain):
		return c.anyName(text), nil
	}
	return c.simple(text, kind)
}

func testsData(word string) bool {
	return strings.HasPrefix(word, "G@") || strings.HasPrefix(word, "I@")
}

// orElse matches by Salt's meaning of text, or by words as an expression if they are one.
func (c *compiler) orElse(text, kind string, form Form, words []string, plain func(string) (predicate, error)) (predicate, error) {
	taught, err := c.expression(words, plain)
	if errors.Is(err, ErrUnknownNodegroup) || errors.Is(err, ErrUnanswerable) {
		return nil, err
	}
	if err != nil {
		*c.matcher = Matcher{}
		return c.simple(text, kind)
	}
	c.used(form)
	own, err := c.term(text, kind, c.Delimiter)
	if err != nil {
		return taught, nil // Salt has no meaning for it
	}
	return anyOf(own, taught), nil
}

func (c *compiler) anyName(text string) predicate {
	c.used(SeveralNames)
	terms := []predicate{globTerm(text)}
	for _, name := range splitNames(text) {
		terms = append(terms, globTerm(name))
	}
	return anyOf(terms...)
}

// splitNames splits at commas and white space, except within a glob's [...].
func splitNames(text string) []string {
	var names []string
	start, inSet := 0, false
	for i, r := range text + "]," {
		inSet = r == '[' || inSet && r != ']'
		if !inSet && (r == ',' || r < unicode.MaxASCII && unicode.IsSpace(r)) {
			if name := text[start:min(i, len(text))]; name != "" {
				names = append(names, name)
			}
			start = i + 1
		}
	}
	return names
}

// spaceBrackets turns "(a", "not(a" and "b)" into separate words. A closing bracket stays in its word unless
// one is owed and the word does not open it, as a regular expression may.
func spaceBrackets(words []string) []string {
	var opened []string
	owed := 0
	for _, word := range words {
		for word != "(" {
			before, after, found := strings.Cut(word, "(")
			if !found || before != "" && before != "not" && before != "and" && before != "or" {
				break
			}
			if before != "" {
				opened, word = append(opened, before), "("+after
				continue
			}
			opened, word = append(opened, "("), after
			owed++
		}
		switch opened = append(opened, word); word {
		case "(":
			owed++
		case ")":
			owed--
		}
	}
	var spaced []string
	for _, word := range opened {
		closing := 0
		if word != ")" {
			surplus := strings.Count(word, ")") - strings.Count(word, "(")
			closing = max(0, min(owed, surplus, len(word)-len(strings.TrimRight(word, ")"))))
		}
		if closing == 0 || closing < len(word) {
			spaced = append(spaced, word[:len(word)-closing])
		}
		spaced = append(spaced, slices.Repeat([]string{")"}, closing)...)
		owed -= closing
	}
	return spaced
}

// comparison reads ">8000" and its kin, or returns nil. Only a number satisfies one: "8.10" is no less than "8.9".
func comparison(text string) func(any) bool {
	rest, above := strings.CutPrefix(text, ">")
	if !above {
		rest = strings.TrimPrefix(text, "<")
	}
	figure, orEqual := strings.CutPrefix(rest, "=")
	limit, err := strconv.ParseFloat(strings.TrimSpace(figure), 64)
	if rest == text || err != nil {
		return nil
	}
	return func(v any) bool {
		n, isNumber := value.Float(v)
		_, isBool := v.(bool)
		return isNumber && !isBool && (above && n > limit || !above && n < limit || orEqual && n == limit)
	}
}
