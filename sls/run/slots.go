package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"natron/internal/module"
	"natron/internal/value"
)

const slotPrefix = "__slot__:salt:"

func (c *call) fillSlots(ctx context.Context, args *value.Dict) error {
	return replaceSlots(args, func(text string) (any, error) {
		s, err := parseSlot(text)
		if err != nil {
			return nil, err
		}
		result, err := c.host.Call(ctx, s.function, s.args)
		if err != nil {
			return nil, err
		}
		v := result.Value
		if s.path != "" {
			v, _ = value.Traverse(v, s.path, ".")
		}
		if text, ok := v.(string); ok {
			return text + s.suffix, nil
		}
		if s.suffix != "" {
			return nil, fmt.Errorf("text cannot be added to the %s that %s gave", value.TypeName(v), s.function)
		}
		return v, nil
	})
}

// replaceSlots looks only as deep as Salt does: an argument, its items or values, and the values of its items.
// Deeper text, such as pillar data in a template's context, is never called.
func replaceSlots(args *value.Dict, evaluate func(slot string) (any, error)) error {
	for i := range args.Entries() {
		e := &args.Entries()[i]
		var err error
		if list, ok := e.Value.(*value.List); ok {
			for i := 0; i < len(list.Items) && err == nil; i++ {
				err = replaceIn(&list.Items[i], evaluate, true)
			}
		} else {
			err = replaceIn(&e.Value, evaluate, true)
		}
		if err != nil {
			return fmt.Errorf("the slot in '%s': %w", value.Str(e.Key), err)
		}
	}
	return nil
}

func replaceIn(place *any, evaluate func(slot string) (any, error), descend bool) (err error) {
	switch v := (*place).(type) {
	case string:
		if slot, ok := strings.CutPrefix(v, slotPrefix); ok {
			*place, err = evaluate(slot)
		}
	case *value.Dict:
		for i := 0; descend && i < v.Len() && err == nil; i++ {
			err = replaceIn(&v.Entries()[i].Value, evaluate, false)
		}
	}
	return err
}

// slot is function(arguments).path ~ suffix.
type slot struct {
	function     string
	args         module.Args
	path, suffix string
}

var errSlotForm = errors.New("it must be written module.function(arguments)")

// parseSlot reads arguments as Salt does: all are text, quotes group, and white space outside them is dropped.
func parseSlot(text string) (slot, error) {
	function, rest, _ := strings.Cut(text, "(")
	s := slot{function: strings.TrimSpace(function), args: module.Args{Named: value.NewDict()}}
	for {
		var key string
		word, end, ok := scanWord(&rest, "=,)")
		if end == '=' {
			key = word
			word, end, ok = scanWord(&rest, ",)")
		}
		switch {
		case end == 0:
			return slot{}, errSlotForm
		case key != "":
			s.args.Named.Put(key, word)
		case ok:
			s.args.Positional = append(s.args.Positional, word)
		}
		if end == ')' {
			path, suffix, _ := strings.Cut(rest, "~")
			s.path, s.suffix = strings.TrimPrefix(strings.TrimSpace(path), "."), strings.TrimSpace(suffix)
			return s, nil
		}
	}
}

// scanWord reads up to one of ends outside quotes and brackets. The end is 0 if the text ran out first.
func scanWord(text *string, ends string) (word string, end rune, found bool) {
	var out strings.Builder
	var quote rune
	depth, escaped := 0, false
	for i, r := range *text {
		switch {
		case escaped:
			if escaped = false; quote != 0 && r != quote && r != '\\' {
				out.WriteByte('\\')
			}
			out.WriteRune(r)
		case r == '\\':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			out.WriteRune(r)
		case r == '"' || r == '\'':
			quote, found = r, true
		case depth == 0 && strings.ContainsRune(ends, r):
			*text = (*text)[i+1:]
			return out.String(), r, found || out.Len() > 0
		case !unicode.IsSpace(r):
			depth += strings.Count("([{", string(r)) - strings.Count(")]}", string(r))
			out.WriteRune(r)
		}
	}
	return "", 0, false
}
