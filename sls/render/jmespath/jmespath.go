// Package jmespath answers JMESPath queries, for the json_query filter. It raises as package py does.
//
// It works on values directly, since Go's JMESPath libraries need Go maps and floats: they would lose the order of
// keys, and the difference between 1 and 1.0, and so change the files that are made from the answers.
package jmespath

import (
	"slices"
	"strings"

	"natron/internal/value"
	"natron/sls/render/py"
)

const maxQuery = 10_000 // bytes, which also bounds the nesting

// Search runs a query on data.
func Search(expr string, data any) any {
	if len(expr) > maxQuery {
		py.Raise("the query is longer than %d bytes", maxQuery)
	}
	p := parser{rest: expr}
	q := p.expression(0)
	if p.peek() != "" {
		p.fail()
	}
	return q(data)
}

// query is a compiled expression.
type query func(any) any

// How tightly operators bind. A projection takes in all that binds at least as tightly as projects.
const (
	bindsPipe     = 1
	bindsOr       = 2
	bindsAnd      = 3
	bindsCompare  = 5
	bindsFlatten  = 9
	projects      = 10
	bindsWildcard = 20
	bindsFilter   = 21
	bindsDot      = 40
	bindsNot      = 45
	bindsBracket  = 55
)

func binding(token string) int {
	switch token {
	case "==", "!=", "<", "<=", ">", ">=":
		return bindsCompare
	}
	return map[string]int{
		"|": bindsPipe, "||": bindsOr, "&&": bindsAnd, "[]": bindsFlatten, "[?": bindsFilter, ".": bindsDot, "[": bindsBracket,
	}[token]
}

type parser struct{ rest string }

func (p *parser) fail() { py.Raise("invalid JMESPath query at '%.20s'", p.rest) }

// peek returns the next token as it is written, or "" at the end.
func (p *parser) peek() string {
	p.rest = strings.TrimSpace(p.rest)
	for _, token := range []string{"[]", "[?", "||", "&&", "==", "!=", "<=", ">="} {
		if strings.HasPrefix(p.rest, token) {
			return token
		}
	}
	if p.rest == "" {
		return ""
	}
	if !strings.ContainsAny(p.rest[:1], "\"'`") {
		return p.rest[:max(1, len(p.rest)-len(strings.TrimLeftFunc(strings.TrimPrefix(p.rest, "-"), py.IsWord)))]
	}
	for i := 1; i < len(p.rest); i++ {
		switch p.rest[i] {
		case '\\':
			i++
		case p.rest[0]:
			return p.rest[:i+1]
		}
	}
	p.fail()
	return ""
}

func (p *parser) next() string {
	token := p.peek()
	if token == "" {
		p.fail()
	}
	p.rest = p.rest[len(token):]
	return token
}

// take passes the tokens if all of them come next.
func (p *parser) take(tokens ...string) bool {
	ahead := *p
	if slices.ContainsFunc(tokens, func(token string) bool { return ahead.peek() != token || ahead.next() == "" }) {
		return false
	}
	*p = ahead
	return true
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail()
	}
}

func (p *parser) list(closing string, item func()) {
	for more := p.peek() != closing; more; more = p.take(",") {
		item()
	}
	p.expect(closing)
}

func (p *parser) expression(power int) query {
	q := p.operand()
	for binding(p.peek()) > power {
		q = p.operator(q)
	}
	return q
}

func constant(v any) query         { return func(any) any { return v } }
func then(first, next query) query { return func(v any) any { return next(first(v)) } }

func (p *parser) operand() query {
	if token := p.peek(); token == "[]" || token == "[?" {
		return p.operator(py.Self)
	}
	switch token := p.next(); {
	case token == "@":
		return py.Self
	case token == "*":
		return then(dictValues, p.projection(bindsWildcard))
	case token == "!":
		return then(p.expression(bindsNot), func(v any) any { return !truth(v) })
	case token == "&":
		return constant(p.expression(0))
	case token == "(":
		q := p.expression(0)
		p.expect(")")
		return q
	case token == "[" && p.atSubscript():
		return p.subscript()
	case token == "[":
		return p.selectList()
	case token == "{":
		return p.selectDict()
	case token[0] == '\'':
		return constant(strings.ReplaceAll(token[1:len(token)-1], `\'`, "'"))
	case token[0] == '`':
		text := strings.ReplaceAll(token[1:len(token)-1], "\\`", "`")
		if v, err := value.ParseJSON("", text); err == nil {
			return constant(v)
		}
		return constant(strings.TrimLeft(text, " ")) // an older form of string, which Python's library still reads
	case p.take("("):
		return p.call(token)
	default:
		name := p.name(token)
		return func(v any) any { d, _ := v.(*value.Dict); return d.Get(name) }
	}
}

func (p *parser) name(token string) string {
	if token[0] == '"' {
		return py.AsText(py.Must(value.ParseJSON("the query", token)))
	}
	if token[0] < 'A' || !py.IsWord(rune(token[0])) {
		p.fail()
	}
	return token
}

func (p *parser) operator(left query) query {
	token := p.next()
	switch token {
	case ".":
		if p.take("*") { // in Python's library, this projection takes in only one further step
			return then(then(left, dictValues), p.projection(bindsDot))
		}
		return then(left, p.afterDot(bindsDot))
	case "[":
		return then(left, p.subscript())
	case "[]":
		return then(then(left, flatten), p.projection(bindsFlatten))
	case "[?":
		test := p.expression(0)
		p.expect("]")
		each := p.afterProjection(bindsFilter)
		return then(left, project(func(v any) any {
			if truth(test(v)) {
				return each(v)
			}
			return nil
		}))
	}
	right := p.expression(binding(token))
	switch token {
	case "|":
		return then(left, right)
	case "||", "&&":
		return func(v any) any {
			if first := left(v); truth(first) == (token == "||") {
				return first
			}
			return right(v)
		}
	}
	return func(v any) any { return compare(token, left(v), right(v)) }
}

func (p *parser) afterDot(power int) query {
	if p.take("[") {
		return p.selectList()
	}
	if p.take("{") {
		return p.selectDict()
	}
	return p.expression(power)
}

func (p *parser) projection(power int) query { return project(p.afterProjection(power)) }

func (p *parser) afterProjection(power int) query {
	if binding(p.peek()) < projects {
		return py.Self
	}
	if p.take(".") {
		return p.afterDot(power)
	}
	return p.expression(power)
}

func (p *parser) atSubscript() bool {
	ahead := *p
	_, isNumber := py.Int(p.peek(), 10)
	return isNumber || ahead.take(":") || ahead.take("*", "]")
}

func (p *parser) subscript() query {
	if p.take("*", "]") {
		return p.projection(bindsWildcard)
	}
	var bounds [3]any
	parts := 0
	for more := true; more; more = parts < len(bounds) && p.take(":") {
		if n, ok := py.Int(p.peek(), 10); ok {
			bounds[parts] = n
			p.next()
		}
		parts++
	}
	if p.expect("]"); parts == 1 {
		return onList(func(l *value.List) any { item, _ := py.Item(l, bounds[0]); return item })
	}
	return then(onList(func(l *value.List) any { return py.Slice(l, bounds[0], bounds[1], bounds[2]) }), p.projection(bindsWildcard))
}

func (p *parser) selectList() query {
	items := p.queries("]")
	return unlessNone(func(v any) any { return value.NewList(py.Map(items, func(q query) any { return q(v) })...) })
}

func (p *parser) queries(closing string) (all []query) {
	p.list(closing, func() { all = append(all, p.expression(0)) })
	return all
}

func (p *parser) selectDict() query {
	fields := &value.Dict{}
	p.list("}", func() {
		name := p.name(p.next())
		p.expect(":")
		fields.Put(name, p.expression(0))
	})
	return unlessNone(func(v any) any {
		d := value.DictWithRoom(fields.Len())
		for name, q := range fields.All() {
			d.Put(name, q.(query)(v))
		}
		return d
	})
}

func (p *parser) call(name string) query {
	args := p.queries(")")
	return func(v any) any { return call(name, py.Map(args, func(q query) any { return q(v) })) }
}
