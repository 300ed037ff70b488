package syntax

import (
	"slices"
	"strings"
)

func (p *parser) tag(name string) *Stmt {
	s := &Stmt{Line: p.line}
	switch name {
	case "print":
		s.Kind, s.Value = Print, p.whenEscaping("escape", p.tuple(p.expression))
	case "do":
		s.Kind, s.Value = Do, p.tuple(p.expression)
	case "set":
		p.set(s)
	case "if":
		p.conditional(s)
	case "for":
		p.loop(s)
	case "break", "continue":
		if s.Kind = Break; name == "continue" {
			s.Kind = Continue
		}
		if !p.inLoop {
			fail(p.line, "'%s' is not directly inside a loop", name)
		}
	case "with":
		p.with(s)
	case "raw":
		s.Kind = Group
		s.Body, _ = p.body("endraw")
	case "macro":
		s.Kind, s.Target = Set, p.make(Name, p.name())
		s.Value = p.macroBody(p.signature(s.Target.Name), "endmacro")
	case "call":
		p.callBlock(s)
	case "filter":
		s.Kind, s.Value = Print, p.capture(true, "endfilter")
	case "block":
		p.block(s)
	case "autoescape":
		p.autoescape(s)
	default:
		p.fileTag(name, s)
	}
	return s
}

func (p *parser) autoescape(s *Stmt) {
	on, ok := p.expression().Value.(bool)
	if !ok {
		fail(p.line, "natron's autoescape takes only true or false")
	}
	defer func(outer Flags) { p.escaping = outer }(p.escaping)
	if p.escaping = 0; on {
		p.escaping = Escaping
	}
	s.Kind = With
	s.Body, _ = p.body("endautoescape")
}

// whenEscaping puts e through a filter if autoescape is on.
func (p *parser) whenEscaping(filter string, e *Expr) *Expr {
	if p.escaping == 0 {
		return e
	}
	return p.make(Filter, filter, e)
}

// fileTag reads the tags that bring in other files, and Salt's own.
func (p *parser) fileTag(name string, s *Stmt) {
	switch name {
	case "extends":
		s.Kind, s.Value = Extends, p.expression()
	case "include":
		if s.Kind, s.Value = Include, p.expression(); p.takeTwo("ignore", "missing") {
			s.Flags = IgnoreMissing
		}
		s.Flags |= p.context(WithContext)
	case "from":
		p.from(s)
	case "import", "import_yaml", "import_json", "import_text":
		s.Kind, s.Flags, s.Value = Set, Private, p.make(Import, "", p.expression())
		p.expect("as")
		s.Target = p.make(Name, p.name())
		s.Value.Flags = p.context(0)
		if format, ok := strings.CutPrefix(name, "import_"); ok {
			s.Flags, s.Value = 0, p.make(Filter, "load_"+format, s.Value)
		}
	case "load_yaml", "load_json", "load_text":
		p.expect("as")
		s.Kind, s.Target = Set, p.target()
		s.Value = p.make(Filter, name, p.capture(false, "endload"))
		s.Value.Line = s.Line
	case "profile":
		p.expect("as")
		p.expression()
		s.Kind = Group
		s.Body, _ = p.body("endprofile")
	default:
		if p.awaiting != "" {
			fail(p.line, "unknown tag '%s'; the innermost open tag needs '%s'", name, p.awaiting)
		}
		fail(p.line, "unknown tag '%s'", name)
	}
}

func (p *parser) context(otherwise Flags) Flags {
	switch {
	case p.takeTwo("with", "context"):
		return WithContext
	case p.takeTwo("without", "context"):
		return 0
	}
	return otherwise
}

func (p *parser) from(s *Stmt) {
	s.Kind, s.Value, s.Target = From, p.make(Import, "", p.expression()), p.make(Tuple, "")
	p.expect("import")
	for more := true; more && !is(p.args.Peek(), "context"); more = p.take(",") {
		name := p.name()
		if strings.HasPrefix(name, "_") {
			fail(p.line, "a name that starts with an underscore cannot be imported")
		}
		if s.Target.Keys = append(s.Target.Keys, name); p.take("as") {
			name = p.name()
		}
		s.Target.Args = append(s.Target.Args, p.make(Name, name))
	}
	s.Value.Flags = p.context(0)
}

// target reads what can be assigned to: a name, an attribute of a namespace, or a tuple of those.
func (p *parser) target() *Expr {
	defer p.restore(p.descend())
	return p.tuple(func() *Expr {
		if p.take("(") {
			inner := p.target()
			p.expect(")")
			return inner
		}
		uses := p.uses
		e := p.word(p.name())
		if p.uses = uses; e.Kind != Name {
			fail(p.line, "cannot assign to a constant")
		}
		if p.take(".") {
			return p.make(Attr, p.name(), e)
		}
		return e
	})
}

func (p *parser) set(s *Stmt) {
	if s.Kind, s.Target = Set, p.target(); p.take("=") {
		s.Value = p.tuple(p.expression)
	} else if p.args.End() || p.at("|") {
		s.Value = p.capture(p.take("|"), "endset")
	} else {
		p.unexpected("'='")
	}
}

// capture reads a body whose text is a value, after the filters that it goes through.
func (p *parser) capture(filtered bool, end string) *Expr {
	text := p.make(Capture, "")
	e := p.whenEscaping("safe", text)
	for ; filtered; filtered = p.take("|") {
		p.descend()
		e = p.filter(e)
	}
	text.Body, _ = p.bodyIn(false, end)
	return e
}

func (p *parser) bodyIn(loop bool, ends ...string) ([]*Stmt, string) {
	outer := p.inLoop
	p.inLoop = loop
	defer func() { p.inLoop = outer }()
	return p.body(ends...)
}

func (p *parser) conditional(s *Stmt) {
	s.Kind = If
	for end := "elif"; end != "endif"; {
		branch := &Stmt{Kind: Branch, Line: p.line}
		if end == "elif" {
			branch.Value = p.tuple(p.or)
			branch.Line = branch.Value.Line
			branch.Body, end = p.body("elif", "else", "endif")
		} else {
			branch.Body, end = p.body("endif")
		}
		s.Body = append(s.Body, branch)
	}
}

func (p *parser) loop(s *Stmt) {
	s.Kind, s.Target = For, p.target()
	p.expect("in")
	if s.Value = p.tuple(p.or); p.take("if") {
		s.Test = p.expression()
	}
	if p.take("recursive") {
		s.Flags = Recursive
	}
	var end string
	if s.Body, end = p.bodyIn(true, "else", "endfor"); end == "else" {
		s.Else, _ = p.body("endfor")
	}
}

func (p *parser) with(s *Stmt) {
	s.Kind, s.Target, s.Value = With, p.make(Tuple, ""), p.make(Tuple, "")
	for more := !p.args.End(); more; more = p.take(",") {
		s.Target.Args = append(s.Target.Args, p.target())
		p.expect("=")
		s.Value.Args = append(s.Value.Args, p.expression())
	}
	s.Body, _ = p.body("endwith")
}

func (p *parser) signature(name string) *Expr {
	macro := p.make(Macro, name)
	p.expect("(")
	p.separated(")", func() {
		if macro.Keys = append(macro.Keys, p.name()); p.take("=") {
			macro.Args = append(macro.Args, p.expression())
		} else if len(macro.Args) > 0 {
			fail(p.line, "a parameter without a default follows one with a default")
		}
	})
	return macro
}

func (p *parser) macroBody(macro *Expr, end string) *Expr {
	outer := p.uses
	p.uses = 0
	macro.Body, _ = p.bodyIn(false, end)
	macro.Flags = p.uses
	for name, flag := range map[string]Flags{"varargs": UsesVarargs, "kwargs": UsesKwargs, "caller": UsesCaller} {
		if slices.Contains(macro.Keys, name) {
			macro.Flags &^= flag
		}
	}
	p.uses |= outer
	return macro
}

func (p *parser) callBlock(s *Stmt) {
	caller := p.make(Macro, "caller")
	if p.at("(") {
		caller = p.signature("caller")
	}
	call := p.expression()
	if call.Kind != Call {
		fail(p.line, "the call tag needs a call")
	}
	call.Keys, call.Args = append(call.Keys, "caller"), append(call.Args, p.macroBody(caller, "endcall"))
	s.Kind, s.Value = Print, call
}

func (p *parser) block(s *Stmt) {
	if s.Kind, s.Text = Block, p.name(); p.take("scoped") {
		s.Flags |= Scoped
	}
	if p.take("required") {
		s.Flags |= Required
	}
	if p.tree.Blocks[s.Text] != nil {
		fail(p.line, "the block '%s' is defined twice", s.Text)
	}
	if p.tree.Blocks == nil {
		p.tree.Blocks = map[string]*Stmt{}
	}
	p.tree.Blocks[s.Text] = s
	s.Body, _ = p.bodyIn(false, "endblock")
	p.take(s.Text)
}
