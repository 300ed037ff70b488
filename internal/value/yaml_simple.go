package value

import (
	"strings"
	"unicode/utf8"
)

const (
	maxSimpleDepth = 100
	maxSimpleKey   = 1000 // YAML allows 1024
)

// simpleYAML reads the YAML that most state and pillar files keep to: block lists and mappings whose scalars and
// flow collections end on their own line. It is several times faster than yaml.v3, in which rendering would
// otherwise spend half its time. At anything else, mistakes included, it gives up, and yaml.v3 reads the text.
type simpleYAML struct {
	line    string // what is left of the current line
	indent  int    // the column of the current node; -1 at the end, or after giving up
	rest    string
	ordered bool
	gaveUp  bool
}

func parseSimpleYAML(text string, ordered bool) (any, bool) {
	if len(text) > MaxYAMLNodes || !onlySimpleCharacters(text) {
		return nil, false
	}
	s := simpleYAML{rest: strings.TrimPrefix(text, "---\n"), ordered: ordered}
	s.advance()
	v := s.nested(-1, 0)
	return v, !s.gaveUp && s.indent < 0
}

func onlySimpleCharacters(text string) bool {
	for _, r := range text {
		if (r < ' ' || r > '~') && r != '\n' && (r < 0xa0 || r >= utf8.RuneError || r == 0xfeff || isLineBreak(r)) {
			return false
		}
	}
	return true
}

func (s *simpleYAML) giveUp() any {
	*s = simpleYAML{indent: -1, gaveUp: true}
	return nil
}

// skip drops n bytes and the spaces after them, and says how many that makes.
func (s *simpleYAML) skip(n int) int {
	for n < len(s.line) && s.line[n] == ' ' {
		n++
	}
	s.line = s.line[n:]
	return n
}

func (s *simpleYAML) atLineEnd() bool { return s.line == "" || s.line[0] == '#' }

// at reports whether the line goes on with an indicator that stands alone.
func (s *simpleYAML) at(indicator byte) bool {
	return s.line != "" && s.line[0] == indicator && (len(s.line) == 1 || s.line[1] == ' ')
}

func (s *simpleYAML) advance() {
	for s.rest != "" {
		s.line, s.rest, _ = strings.Cut(s.rest, "\n")
		if strings.HasPrefix(s.line, "---") || strings.HasPrefix(s.line, "...") {
			s.giveUp()
		} else if s.indent = s.skip(0); !s.atLineEnd() {
			return
		}
	}
	s.line, s.indent = "", -1
}

// finishLine moves on from a line that has had its value.
func (s *simpleYAML) finishLine() {
	if s.line != "" && (s.skip(0) == 0 || !s.atLineEnd()) {
		s.giveUp()
	}
	s.advance()
}

// nested reads the node that begins here, if it is indented more than its parent.
func (s *simpleYAML) nested(parent, depth int) any {
	switch {
	case s.indent <= parent:
		return nil
	case depth > maxSimpleDepth:
		return s.giveUp()
	case s.at('-'):
		return s.sequence(depth + 1)
	}
	before := len(s.line)
	v := s.inline(false, depth)
	if s.at(':') {
		return s.mapping(v, before, depth+1)
	}
	s.finishLine()
	return v
}

func (s *simpleYAML) sequence(depth int) any {
	list, indent := &List{}, s.indent
	for s.indent == indent && s.at('-') {
		if s.indent += s.skip(1); s.atLineEnd() {
			s.advance()
		}
		list.Append(s.nested(indent, depth))
	}
	if s.indent > indent {
		s.giveUp()
	}
	return list
}

// takeKey checks a key that began when the line had so many bytes left, and passes the colon after it.
func (s *simpleYAML) takeKey(d *Dict, key any, before int) bool {
	if !s.at(':') || before-len(s.line) > maxSimpleKey || !Hashable(key) || d.find(key) >= 0 {
		s.giveUp()
		return false
	}
	s.skip(1)
	return true
}

func (s *simpleYAML) mapping(key any, before, depth int) any {
	d, indent := &Dict{Ordered: s.ordered}, s.indent
	for s.takeKey(d, key, before) {
		if !s.atLineEnd() {
			d.Put(key, s.inline(false, depth))
			s.finishLine()
		} else if s.advance(); s.indent == indent && s.at('-') {
			d.Put(key, s.sequence(depth))
		} else {
			d.Put(key, s.nested(indent, depth))
		}
		if s.indent < indent {
			return d
		} else if s.indent > indent {
			break
		}
		before = len(s.line)
		key = s.inline(false, depth)
	}
	return s.giveUp()
}

func (s *simpleYAML) inline(inFlow bool, depth int) any {
	if s.line == "" || depth > maxSimpleDepth {
		return s.giveUp()
	}
	switch s.line[0] {
	case '"', '\'':
		end := 1 + strings.IndexByte(s.line[1:], s.line[0])
		if end == 0 || s.line[0] == '"' && strings.Contains(s.line[:end], `\`) {
			return s.giveUp()
		}
		text := s.line[1:end]
		s.line = s.line[end+1:]
		return text
	case '[':
		list := &List{}
		s.flow(']', func() { list.Append(s.inline(true, depth+1)) })
		return list
	case '{':
		d := &Dict{Ordered: s.ordered}
		s.flow('}', func() {
			before := len(s.line)
			if key := s.inline(true, depth+1); s.takeKey(d, key, before) {
				d.Put(key, s.inline(true, depth+1))
			}
		})
		return d
	case '?', ':', ',', ']', '}', '#', '&', '*', '!', '|', '>', '%', '@', '`', '<', '=':
		return s.giveUp()
	}
	return s.plain(inFlow)
}

func (s *simpleYAML) flow(closing byte, item func()) {
	for s.skip(1); s.line != "" && s.line[0] != closing; {
		item()
		if s.skip(0); strings.HasPrefix(s.line, ",") {
			s.skip(1)
		} else if s.line != "" && s.line[0] != closing {
			s.giveUp()
		}
	}
	if s.line == "" {
		s.giveUp()
		return
	}
	s.line = s.line[1:]
}

func (s *simpleYAML) plain(inFlow bool) any {
	line, end := s.line, 0
	for ; end < len(line); end++ {
		c := line[end]
		if c == ':' && (inFlow || end+1 == len(line) || line[end+1] == ' ') || c == '#' && line[end-1] == ' ' ||
			inFlow && (c == ',' || c == '?' || c == '[' || c == ']' || c == '{' || c == '}') {
			break
		}
	}
	text := strings.TrimRight(line[:end], " ")
	if s.at('-') || text == "-" {
		return s.giveUp()
	}
	s.line = line[len(text):]
	return PlainScalar(text)
}
