package syntax

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nikolalohinski/gonja/v2/nodes"
	gonja "github.com/nikolalohinski/gonja/v2/parser"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

const (
	maxDepth  = 2000     // of a tree, in which a + b + c counts two
	maxSource = 32 << 20 // the lexer needs some twenty times as much
)

// Error is a fault in a template's syntax.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return "Jinja syntax error: " + e.Message }

// fail abandons the parse; [Parse] recovers.
func fail(line int, format string, args ...any) { panic(&Error{line, fmt.Sprintf(format, args...)}) }

// Parse fails with an [*Error].
func Parse(source string, o Options) (tree *Tree, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			fault, ok := cause.(*Error)
			if !ok { // gonja's own
				fault = &Error{Message: fmt.Sprint(cause)}
			}
			tree, err = nil, fault
		}
	}()
	source = strings.ReplaceAll(strings.ReplaceAll(source, "\r\n", "\n"), "\r", "\n")
	if !o.KeepTrailingNewline {
		source = strings.TrimSuffix(source, "\n")
	}
	cfg := o.config()
	if !strings.Contains(source, cfg.BlockStartString) && !strings.Contains(source, cfg.VariableStartString) &&
		!strings.Contains(source, cfg.CommentStartString) {
		return &Tree{Plain: true, Body: []*Stmt{{Kind: Text, Line: 1, Text: o.newlines(source)}}}, nil
	}
	if len(source) > maxSource {
		fail(0, "the template is larger than 32 MiB")
	}
	p := &parser{options: o, tree: &Tree{}}
	p.document = gonja.NewParser("", tokens.NewStream(lex(source, o, cfg)), cfg, nil, p)
	parsed, err := p.document.Parse()
	p.check(err)
	p.tree.Body = p.statements(parsed.Nodes)
	return p.tree, nil
}

type parser struct {
	options  Options
	tree     *Tree
	document *gonja.Parser
	args     *gonja.Parser // the cursor in the tag being read
	line     int           // of that tag, or of the last token taken from it
	depth    int
	inLoop   bool
	escaping Flags  // Escaping, or nothing
	uses     Flags  // the special names that the macro being read has mentioned
	awaiting string // the end tag that is due
}

// node carries a statement through gonja's tree.
type node struct{ *Stmt }

func (node) String() string          { return "tag" }
func (node) Position() *tokens.Token { return nil }

// Get is how gonja asks for the parser of a tag.
func (p *parser) Get(name string) (gonja.ControlStructureParser, bool) {
	return func(_, args *gonja.Parser) (nodes.ControlStructure, error) {
		defer p.restore(p.descend())
		p.args = args
		s := p.tag(name)
		p.expectEnd()
		return node{s}, nil
	}, p.noteLine()
}

// noteLine runs while gonja is still inside the tag, which is the last chance to learn the line of an empty one.
func (p *parser) noteLine() bool {
	p.line = p.document.Current().Line
	return true
}

func (p *parser) check(err error) {
	if fault, ok := errors.AsType[*gonja.SyntaxError](err); ok {
		fail(fault.Line, "expected the name of a tag")
	} else if err != nil {
		fail(p.line, "%v", err)
	}
}

func (p *parser) descend() (outer int) {
	if p.depth++; p.depth > maxDepth {
		fail(p.line, "the template is nested more than %d levels deep", maxDepth)
	}
	return p.depth - 1
}

func (p *parser) restore(depth int) { p.depth = depth }

func (p *parser) statements(parsed []nodes.Node) []*Stmt {
	body := make([]*Stmt, 0, len(parsed))
	for _, n := range parsed {
		switch n := n.(type) {
		case *nodes.Data:
			if n.Data.Val != "" {
				body = append(body, &Stmt{Kind: Text, Line: n.Data.Line, Text: p.options.newlines(n.Data.Val)})
			}
		case *nodes.ControlStructureBlock:
			body = append(body, n.ControlStructure.(node).Stmt)
		}
	}
	return body
}

// body ends the tag being read, and reads on to one of the end tags, whose name it returns. The cursor is then in that.
func (p *parser) body(ends ...string) ([]*Stmt, string) {
	p.take(":")
	p.expectEnd()
	line, outer := p.line, p.awaiting
	p.awaiting = ends[len(ends)-1]
	wrapper, args, err := p.document.WrapUntil(ends...)
	if err != nil && p.document.End() {
		fail(line, "this tag has no '%s'", p.awaiting)
	}
	p.check(err)
	p.args, p.awaiting, p.line = args, outer, p.document.Current().Line
	return p.statements(wrapper.Nodes), wrapper.EndTag
}

func (p *parser) current() *tokens.Token { return p.args.Current() }

func (p *parser) next() *tokens.Token {
	if p.args.End() {
		p.unexpected("more")
	}
	t := p.args.Next()
	p.line = t.Line
	return t
}

func is(t *tokens.Token, text string) bool {
	return t != nil && t.Val == text && t.Type != tokens.String
}

// at reports whether the current token is a certain name or operator.
func (p *parser) at(text string) bool { return is(p.current(), text) }

func (p *parser) take(text string) bool {
	if p.at(text) {
		p.next()
		return true
	}
	return false
}

// takeTwo takes two words if both are there.
func (p *parser) takeTwo(first, second string) bool {
	return is(p.args.Peek(), second) && p.take(first) && p.take(second)
}

func (p *parser) expect(text string) {
	if !p.take(text) {
		p.unexpected("'" + text + "'")
	}
}

func (p *parser) expectEnd() {
	if !p.args.End() {
		p.unexpected("the end of the tag")
	}
}

func (p *parser) name() string {
	if p.current().Type != tokens.Name {
		p.unexpected("a name")
	}
	return p.next().Val
}

func (p *parser) unexpected(wanted string) {
	if p.args.End() {
		fail(p.line, "expected %s, but the tag ends", wanted)
	}
	fail(p.current().Line, "expected %s, not '%.40s'", wanted, p.current().Val)
}

// separated reads items between commas, up to and with the closing bracket. A last comma is allowed.
func (p *parser) separated(closing string, item func()) {
	for !p.take(closing) {
		if item(); !p.at(closing) && !p.take(",") {
			p.unexpected("',' or '" + closing + "'")
		}
	}
}
