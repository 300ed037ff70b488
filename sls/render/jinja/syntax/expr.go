package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/nikolalohinski/gonja/v2/tokens"

	"natron/internal/value"
)

func (p *parser) make(kind ExprKind, name string, args ...*Expr) *Expr {
	return &Expr{Kind: kind, Flags: p.escaping, Line: p.line, Name: name, Args: args}
}

func (p *parser) constant(v any) *Expr { return &Expr{Kind: Const, Line: p.line, Value: v} }

// tuple reads items that commas make a tuple of, with or without brackets.
func (p *parser) tuple(item func() *Expr) *Expr {
	first := item()
	if !p.at(",") {
		return first
	}
	e := p.make(Tuple, "", first)
	for p.take(",") && !p.args.End() && !p.at(")") && !p.at("in") && !p.at("]") {
		e.Args = append(e.Args, item())
	}
	return e
}

func (p *parser) expression() *Expr {
	defer p.restore(p.descend())
	e := p.or()
	for p.take("if") {
		p.descend()
		if e = p.make(Cond, "", p.or(), e); p.take("else") {
			e.Args = append(e.Args, p.expression())
		}
	}
	return e
}

// chain reads operands with operators of one precedence between them, from left to right.
func (p *parser) chain(kind ExprKind, operand func(*parser) *Expr, operators ...string) *Expr {
	e, depth := operand(p), p.depth
	for slices.ContainsFunc(operators, p.at) {
		p.descend()
		operator := p.next().Val
		e = p.make(kind, operator, e, operand(p))
	}
	p.restore(depth)
	return e
}

func (p *parser) or() *Expr      { return p.chain(Or, (*parser).and, "or") }
func (p *parser) and() *Expr     { return p.chain(And, (*parser).not, "and") }
func (p *parser) sum() *Expr     { return p.chain(Binary, (*parser).concat, "+", "-") }
func (p *parser) product() *Expr { return p.chain(Binary, (*parser).power, "*", "/", "//", "%") }
func (p *parser) power() *Expr   { return p.chain(Binary, (*parser).filtered, "**") }

func (p *parser) not() *Expr {
	if !p.take("not") {
		return p.comparison()
	}
	defer p.restore(p.descend())
	return p.make(Not, "", p.not())
}

func (p *parser) comparison() *Expr {
	first := p.sum()
	operator := p.comparator()
	if operator == "" {
		return first
	}
	e := p.make(Compare, "", first)
	for ; operator != ""; operator = p.comparator() {
		e.Keys, e.Args = append(e.Keys, operator), append(e.Args, p.sum())
	}
	return e
}

func (p *parser) comparator() string {
	if slices.ContainsFunc([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, p.at) {
		return p.next().Val
	}
	if p.takeTwo("not", "in") {
		return "not in"
	}
	return ""
}

func (p *parser) concat() *Expr {
	e := p.product()
	if p.at("~") {
		for e = p.make(Concat, "", e); p.take("~"); {
			e.Args = append(e.Args, p.product())
		}
	}
	return e
}

func (p *parser) filtered() *Expr {
	e, depth := p.unary(), p.depth
	for ; ; p.descend() {
		switch {
		case p.take("|"):
			e = p.filter(e)
		case p.take("is"):
			e = p.test(e)
		case p.at("("):
			e = p.arguments(p.make(Call, "", e))
		default:
			p.restore(depth)
			return e
		}
	}
}

func (p *parser) unary() *Expr {
	if !p.at("-") && !p.at("+") {
		return p.postfix(p.primary())
	}
	defer p.restore(p.descend())
	sign := p.next().Val
	return p.make(Unary, sign, p.unary())
}

func (p *parser) dottedName() string {
	name := p.name()
	for p.take(".") {
		name += "." + p.name()
	}
	return name
}

func (p *parser) filter(input *Expr) *Expr {
	return p.arguments(p.make(Filter, p.dottedName(), input))
}

func (p *parser) test(input *Expr) *Expr {
	negated := p.take("not")
	e := p.make(Test, p.dottedName(), input)
	switch p.current().Type {
	case tokens.Name, tokens.String, tokens.Integer, tokens.Float, tokens.LeftBracket, tokens.LeftBrace:
		if p.at("is") {
			fail(p.line, "tests cannot be chained with 'is'")
		}
		if !p.at("else") && !p.at("or") && !p.at("and") {
			e.Args, e.Keys = append(e.Args, p.postfix(p.primary())), []string{""}
		}
	default:
		p.arguments(e)
	}
	if negated {
		return p.make(Not, "", e)
	}
	return e
}

// arguments adds to a call the arguments in brackets, if there are any.
func (p *parser) arguments(call *Expr) *Expr {
	if !p.take("(") {
		return call
	}
	p.separated(")", func() {
		key := ""
		if p.at("*") || p.at("**") {
			key = p.next().Val
		} else if p.current().Type == tokens.Name && is(p.args.Peek(), "=") {
			key = p.name()
			p.next()
		}
		if key == "" && len(call.Keys) > 0 && call.Keys[len(call.Keys)-1] != "" {
			fail(p.line, "a positional argument follows a keyword or * argument")
		}
		call.Keys, call.Args = append(call.Keys, key), append(call.Args, p.expression())
	})
	return call
}

func (p *parser) postfix(e *Expr) *Expr {
	for depth := p.depth; ; p.descend() {
		switch {
		case p.take("."):
			if p.current().Type == tokens.Integer {
				e = p.make(Index, "", e, p.primary())
			} else {
				e = p.make(Attr, p.name(), e)
			}
		case p.take("["):
			e = p.subscript(e)
			p.expect("]")
		case p.at("("):
			e = p.arguments(p.make(Call, "", e))
		default:
			p.restore(depth)
			return e
		}
	}
}

func (p *parser) subscript(of *Expr) *Expr {
	bound := func() *Expr {
		if p.at(":") || p.at("]") {
			return p.constant(nil)
		}
		return p.tuple(p.expression)
	}
	start := bound()
	if !p.take(":") {
		return p.make(Index, "", of, start)
	}
	stop := bound()
	p.take(":")
	return p.make(Slice, "", of, start, stop, bound())
}

func (p *parser) primary() *Expr {
	switch p.current().Type {
	case tokens.Name:
		return p.word(p.next().Val)
	case tokens.String:
		var text strings.Builder
		for p.current().Type == tokens.String {
			text.WriteString(p.next().Val)
		}
		return p.constant(text.String())
	case tokens.Integer, tokens.Float:
		return p.number(p.next())
	}
	var e *Expr
	switch {
	case p.takeTwo("(", ")"):
		e = p.make(Tuple, "")
	case p.take("("):
		e = p.tuple(p.expression)
		p.expect(")")
	case p.take("["):
		e = p.make(List, "")
		p.separated("]", func() { e.Args = append(e.Args, p.expression()) })
	case p.take("{"):
		e = p.make(Dict, "")
		p.separated("}", func() {
			key := p.expression()
			p.expect(":")
			e.Args = append(e.Args, key, p.expression())
		})
	default:
		p.unexpected("an expression")
	}
	return e
}

func (p *parser) word(name string) *Expr {
	switch name {
	case "true", "True":
		return p.constant(true)
	case "false", "False":
		return p.constant(false)
	case "none", "None":
		return p.constant(nil)
	case "varargs":
		p.uses |= UsesVarargs
	case "kwargs":
		p.uses |= UsesKwargs
	case "caller":
		p.uses |= UsesCaller
	}
	return p.make(Name, name)
}

func (p *parser) number(t *tokens.Token) *Expr {
	text := strings.ReplaceAll(t.Val, "_", "")
	if t.Type == tokens.Float {
		f, _ := strconv.ParseFloat(text, 64) // out of range gives infinity, as in Python
		return p.constant(f)
	}
	n, ok := value.ParseInteger(text, 0)
	if !ok || n != 0 && text[0] == '0' && text[1] <= '9' {
		fail(t.Line, "%.40s is not a number in Jinja; put it in quotes, or drop the leading zero", t.Val)
	}
	return p.constant(n)
}
