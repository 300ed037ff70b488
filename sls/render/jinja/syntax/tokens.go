package syntax

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

func (o Options) config() *config.Config {
	return &config.Config{
		BlockStartString: cmp.Or(o.BlockStart, "{%"), BlockEndString: cmp.Or(o.BlockEnd, "%}"),
		VariableStartString: cmp.Or(o.VariableStart, "{{"), VariableEndString: cmp.Or(o.VariableEnd, "}}"),
		CommentStartString: cmp.Or(o.CommentStart, "{#"), CommentEndString: cmp.Or(o.CommentEnd, "#}"),
	}
}

// mask hides from gonja's lexer what it gets wrong, and keeps every offset: it would run past the end of 'x\\',
// glue a line break to the next token, and take the + of {{+ for a sign.
func mask(source string, cfg *config.Config) string {
	masked := []byte(source)
	for i, c := range masked {
		switch {
		case c == '\n' || c == '\f' || c == '\v':
			masked[i] = ' '
		case c == '\\' && i > 0 && masked[i-1] == '\\':
			masked[i-1], masked[i] = '_', '_'
		case c == 0xa0 && i > 0 && masked[i-1] == 0xc2:
			masked[i-1], masked[i] = ' ', ' '
		case c == '+' && strings.HasSuffix(source[:i], cfg.VariableStartString):
			masked[i] = ' '
		}
	}
	return string(masked)
}

// repairer turns gonja's tokens into those that Jinja2 would cut. It trims the text, drops the comments, and makes
// a print tag of each {{ }}.
type repairer struct {
	Options
	cfg            *config.Config
	source, masked string
	out            []*tokens.Token
	line, counted  int           // the line at the offset counted
	end            int           // of the last token
	text           *tokens.Token // the text just before, if there is any
	opened         *tokens.Token // the tag being read
	closer         tokens.Type   // what ends it
	trimNext       func(string) string
}

func lex(source string, o Options, cfg *config.Config) []*tokens.Token {
	r := repairer{Options: o, cfg: cfg, source: source, masked: mask(source, cfg), line: 1}
	for stream := tokens.LexAll(r.masked, cfg); ; stream.Next() {
		t := stream.Current()
		t.Pos = min(t.Pos, len(source))
		r.line += strings.Count(source[r.counted:max(t.Pos, r.counted)], "\n")
		t.Line, r.counted = r.line, max(t.Pos, r.counted)
		if stream.End() {
			r.finish(t)
			return append(r.out, t)
		}
		r.repair(t)
	}
}

func (r *repairer) finish(t *tokens.Token) {
	switch {
	case t.Type == tokens.Error && t.Pos < len(r.source):
		fail(t.Line, "%s", t.Val)
	case r.opened != nil:
		fail(r.opened.Line, "this %s is never closed; look for a missing end, bracket or quote", r.opened.Val)
	case t.Type == tokens.Error:
		fail(t.Line, "unexpected end of the template: %s", t.Val)
	}
}

func (r *repairer) repair(t *tokens.Token) {
	r.expectBlank(t, r.masked[min(r.end, t.Pos):t.Pos])
	if t.Type == tokens.String {
		r.quoted(t)
		return
	}
	r.end = min(t.Pos+len(t.Val), len(r.source))
	switch t.Type {
	case tokens.Data:
		if r.opened == nil {
			r.data(t)
		}
	case tokens.BlockBegin:
		r.begin(t, tokens.BlockEnd)
	case tokens.VariableBegin:
		r.begin(t, tokens.VariableEnd)
	case tokens.CommentBegin:
		r.begin(t, tokens.CommentEnd)
	case tokens.BlockEnd:
		r.close(t, r.cfg.BlockEndString)
	case tokens.VariableEnd:
		r.close(t, r.cfg.VariableEndString)
	case tokens.CommentEnd:
		r.close(t, r.cfg.CommentEndString)
	default:
		r.word(t)
	}
}

// expectBlank refuses stray characters, which gonja glues to the next token.
func (r *repairer) expectBlank(t *tokens.Token, text string) {
	if text = strings.TrimSpace(text); text != "" {
		c, _ := utf8.DecodeRuneInString(text)
		fail(t.Line, "unexpected character %q", c)
	}
}

func (r *repairer) data(t *tokens.Token) {
	if t.Val = r.source[t.Pos:r.end]; r.trimNext != nil {
		t.Val = r.trimNext(t.Val)
	}
	r.text = t
	r.out = append(r.out, t)
}

func (r *repairer) begin(t *tokens.Token, closer tokens.Type) {
	switch text := r.text; {
	case text == nil:
	case strings.HasSuffix(t.Val, "-"):
		text.Val = strings.TrimRightFunc(text.Val, unicode.IsSpace)
	case r.LstripBlocks && closer != tokens.VariableEnd && !strings.HasSuffix(t.Val, "+"):
		start := strings.LastIndexByte(text.Val, '\n') + 1
		offset := t.Pos - len(text.Val) + start
		if strings.TrimSpace(text.Val[start:]) == "" && (offset == 0 || r.source[offset-1] == '\n') {
			text.Val = text.Val[:start]
		}
	}
	r.opened, r.closer, r.text, r.trimNext = t, closer, nil, nil
	if closer != tokens.CommentEnd {
		r.out = append(r.out, t)
	}
	if closer == tokens.VariableEnd {
		t.Type = tokens.BlockBegin
		r.out = append(r.out, &tokens.Token{Type: tokens.Name, Val: "print", Line: t.Line})
	}
}

func (r *repairer) close(t *tokens.Token, delimiter string) {
	sign := strings.TrimSuffix(t.Val, delimiter)
	if t.Type != r.closer || sign != "" && sign != "-" && sign != "+" {
		fail(t.Line, "unexpected '%s'", t.Val)
	}
	afterRaw := len(r.out) >= 2 && r.out[len(r.out)-2] == r.opened && r.out[len(r.out)-1].Val == "raw"
	if sign == "-" {
		r.trimNext = func(text string) string { return strings.TrimLeftFunc(text, unicode.IsSpace) }
	} else if r.TrimBlocks && sign == "" && t.Type != tokens.VariableEnd && !afterRaw {
		r.trimNext = func(text string) string { return strings.TrimPrefix(text, "\n") }
	}
	if r.opened = nil; t.Type != tokens.CommentEnd {
		t.Type = tokens.BlockEnd
		r.out = append(r.out, t)
	}
}

func (r *repairer) word(t *tokens.Token) {
	t.Val = r.source[t.Pos:r.end]
	first, _ := utf8.DecodeRuneInString(t.Val)
	fits := strings.ContainsRune("+-*/%~|.,:=!<>()[]{}", first)
	switch t.Type {
	case tokens.Name, tokens.In, tokens.Is, tokens.And, tokens.Or, tokens.Not:
		t.Type = tokens.Name
		fits = t.Val == "" || (first == '_' || unicode.IsLetter(first)) && !strings.Contains(t.Val, `\`)
	case tokens.Integer, tokens.Float:
		fits = '0' <= first && first <= '9' && !strings.HasSuffix(t.Val, ".")
		if whole, part, split := strings.Cut(t.Val, "."); split && r.out[len(r.out)-1].Type == tokens.Dot { // x.0.1
			r.out = append(r.out, &tokens.Token{Type: tokens.Integer, Val: whole, Line: t.Line}, r.out[len(r.out)-1])
			t.Type, t.Val = tokens.Integer, part
		}
	}
	if !fits {
		fail(t.Line, "unexpected '%s'", t.Val)
	}
	r.out = append(r.out, t)
}

func (r *repairer) quoted(t *tokens.Token) {
	quote := r.masked[t.Pos]
	if quote != '"' && quote != '\'' {
		r.expectBlank(t, r.source[t.Pos:t.Pos+1])
	}
	end := t.Pos + 1
	for end < len(r.masked) && (r.masked[end] != quote || r.masked[end-1] == '\\') {
		end++
	}
	t.Val, r.end = unescape(r.newlines(r.source[t.Pos+1:end]), t.Line), end+1
	r.out = append(r.out, t)
}

func (o Options) newlines(text string) string {
	if o.Newline == "" {
		return text
	}
	return strings.ReplaceAll(text, "\n", o.Newline)
}

// unescape decodes Python's escapes. An unknown one stays as it is written.
func unescape(text string, line int) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	for {
		plain, rest, _ := strings.Cut(text, `\`)
		if out.WriteString(plain); rest == "" {
			return out.String()
		}
		digits, base, skip := min(3, len(rest)-len(strings.TrimLeft(rest, "01234567"))), 8, 0
		if i := strings.IndexByte("xuU", rest[0]); i >= 0 {
			digits, base, skip = 2<<i, 16, 1
		}
		switch simple := strings.IndexByte(`abfnrtv\'"`, rest[0]); {
		case digits > 0:
			code, err := strconv.ParseUint(rest[skip:min(skip+digits, len(rest))], base, 32)
			if err != nil || skip+digits > len(rest) || code > unicode.MaxRune {
				fail(line, `a string has a bad \%c escape`, rest[0])
			}
			out.WriteRune(rune(code))
			text = rest[skip+digits:]
		case simple >= 0:
			out.WriteByte("\a\b\f\n\r\t\v\\'\""[simple])
			text = rest[1:]
		case rest[0] == '\n':
			text = rest[1:]
		case rest[0] == 'N':
			fail(line, `natron does not support \N escapes in strings`)
		default:
			out.WriteByte('\\')
			text = rest
		}
	}
}
