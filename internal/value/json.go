package value

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ParseJSON reads JSON as Python does: keys keep their order, integers have any size, the last of two equal keys
// wins, and NaN and Infinity are numbers. It fails with a [*SourceError].
func ParseJSON(file, text string) (any, error) {
	p := jsonParser{text: TrimBOM(text)}
	v, err := p.value(0)
	if p.skipSpace(); err == nil && p.at < len(p.text) {
		err = errors.New("more text follows the JSON value")
	}
	if err != nil {
		return nil, &SourceError{File: file, Line: 1 + strings.Count(p.text[:p.at], "\n"), Text: p.text, Err: err}
	}
	return v, nil
}

type jsonParser struct {
	text string
	at   int
}

func (p *jsonParser) skipSpace() {
	for p.at < len(p.text) && (p.text[p.at] == ' ' || p.text[p.at] == '\n' || p.text[p.at] == '\t' || p.text[p.at] == '\r') {
		p.at++
	}
}

func (p *jsonParser) take(token string) bool {
	p.skipSpace()
	found := strings.HasPrefix(p.text[p.at:], token)
	if found {
		p.at += len(token)
	}
	return found
}

func (p *jsonParser) value(depth int) (any, error) {
	switch {
	case depth >= MaxDepth:
		return nil, ErrTooDeep
	case p.take(`"`):
		return p.quoted()
	case p.take("{"):
		return p.object(depth + 1)
	case p.take("["):
		list := &List{}
		return list, p.items("]", func() error {
			item, err := p.value(depth + 1)
			list.Append(item)
			return err
		})
	case p.take("true"):
		return true, nil
	case p.take("false"):
		return false, nil
	case p.take("null"):
		return nil, nil
	case p.take("NaN"):
		return math.NaN(), nil
	case p.take("Infinity"):
		return math.Inf(1), nil
	case p.take("-Infinity"):
		return math.Inf(-1), nil
	}
	return p.number()
}

func (p *jsonParser) items(end string, item func() error) error {
	if p.take(end) {
		return nil
	}
	for {
		if err := item(); err != nil || p.take(end) {
			return err
		}
		if !p.take(",") {
			return fmt.Errorf("expected ',' or '%s' in JSON", end)
		}
	}
}

func (p *jsonParser) object(depth int) (any, error) {
	d := &Dict{}
	return d, p.items("}", func() error {
		if !p.take(`"`) {
			return errors.New("expected a JSON key in double quotes")
		}
		key, err := p.quoted()
		if err != nil {
			return err
		}
		if !p.take(":") {
			return errors.New("expected ':' after a JSON key")
		}
		v, err := p.value(depth)
		d.Put(key, v)
		return err
	})
}

// quoted reads the rest of a string whose opening quote has been taken.
func (p *jsonParser) quoted() (string, error) {
	simple := true
	for i := p.at; i < len(p.text); i++ {
		switch c := p.text[i]; {
		case c == '\\':
			simple = false
			i++
		case c < ' ':
			return "", errors.New("a JSON string holds a line break or another control character")
		case c == '"':
			text := p.text[p.at:i]
			if !simple {
				var decoded string
				if err := json.Unmarshal([]byte(p.text[p.at-1:i+1]), &decoded); err != nil {
					return "", err
				}
				text = decoded
			}
			p.at = i + 1
			return text, nil
		}
	}
	return "", errors.New("a JSON string is not closed")
}

func (p *jsonParser) number() (any, error) {
	rest := p.text[p.at:]
	text := rest[:len(rest)-len(strings.TrimLeft(rest, "+-.0123456789eE"))]
	if !json.Valid([]byte(text)) {
		return nil, errors.New("expected a JSON value")
	}
	p.at += len(text)
	if strings.ContainsAny(text, ".eE") {
		f, _ := strconv.ParseFloat(text, 64) // out of range gives infinity, as in Python
		return f, nil
	}
	if n, ok := ParseInteger(text, 10); ok {
		return n, nil
	}
	return nil, fmt.Errorf("an integer has more than %d digits", MaxDigits)
}
