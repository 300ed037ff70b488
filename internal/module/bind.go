package module

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"natron/internal/value"
)

// Param describes one argument.
type Param struct {
	Name     string
	Aliases  []string
	Doc      string
	Default  string // as written in the tag
	Required bool
	Variadic bool // takes the remaining positional arguments
	Rest     bool // takes the remaining keywords
	Type     reflect.Type

	commas bool
	word   bool
	line   bool
	field  []int
}

// FieldError says which argument or option has a bad value.
type FieldError struct {
	Name string
	Err  error
}

func (e *FieldError) Error() string { return fmt.Sprintf("'%s' %v", e.Name, e.Err) }
func (e *FieldError) Unwrap() error { return e.Err }

// Bind fills the struct that target points to from a dict, and refuses keys that it has no field for.
//
// The order of the fields is the positional order, and an embedded struct's fields count as the outer one's. Tags:
//
//	arg:"name"           the keyword; options follow after commas:
//	    required         it must be given
//	    commas           a []string may be given as "a,b"
//	    line             text that holds no line break or other control character but a tab
//	    word             as line, with no white space, quote or leading dash: safe among a program's arguments
//	    variadic         a slice that takes the remaining positional arguments
//	    omitempty        [value.From] leaves it out if it is zero
//	arg:",rest"          a *value.Dict that takes the remaining keywords; never nil
//	alias:"a,b"          further keywords
//	default:"text"       converted as a given string would be
//	doc:"text"           for sys.doc and the manual
//
// None counts as not given, except to a field of type any or [Optional]. For the field types see [Convert].
func Bind(target any, fields *value.Dict) error {
	to := reflect.ValueOf(target).Elem()
	return schemaOf(to.Type()).bind(to, Args{Named: fields}, func(name string, _ any, takesAny bool) (bool, error) {
		if !takesAny {
			return false, unknownArgument(name)
		}
		return true, nil
	})
}

// BindKnown is [Bind] that passes over the keys that it has no field for.
func BindKnown(target any, fields *value.Dict) error {
	to := reflect.ValueOf(target).Elem()
	return schemaOf(to.Type()).bind(to, Args{Named: fields}, func(string, any, bool) (bool, error) { return false, nil })
}

// ParamsOf describes the fields of an argument struct.
func ParamsOf[A any]() []Param { return schemaOf(reflect.TypeFor[A]()).params }

type schema struct {
	params []Param
	byName map[string]int
	rest   int
}

// Schemas are built on first use, so that starting a command does not pay for hundreds of functions.
var schemas sync.Map

func schemaOf(t reflect.Type) *schema {
	if s, ok := schemas.Load(t); ok {
		return s.(*schema)
	}
	s := &schema{byName: map[string]int{}, rest: -1}
	for _, field := range reflect.VisibleFields(t) {
		if tag, ok := field.Tag.Lookup("arg"); ok {
			s.add(newParam(field, tag))
		}
	}
	schemas.Store(t, s)
	return s
}

func newParam(field reflect.StructField, tag string) Param {
	words := strings.Split(tag, ",")
	p := Param{Name: words[0], Doc: field.Tag.Get("doc"), Default: field.Tag.Get("default"), Type: field.Type, field: field.Index}
	if aliases := field.Tag.Get("alias"); aliases != "" {
		p.Aliases = strings.Split(aliases, ",")
	}
	options := map[string]*bool{"required": &p.Required, "commas": &p.commas, "variadic": &p.Variadic, "rest": &p.Rest, "omitempty": new(bool),
		"word": &p.word, "line": &p.line}
	for _, word := range words[1:] {
		if options[word] == nil {
			panic(fmt.Sprintf("field %s: unknown option %q in its arg tag", field.Name, word))
		}
		*options[word] = true
	}
	return p
}

func (s *schema) add(p Param) {
	if p.Rest {
		s.rest = len(s.params)
	} else {
		for _, name := range append([]string{p.Name}, p.Aliases...) {
			s.byName[name] = len(s.params)
		}
	}
	s.params = append(s.params, p)
}

// extraFunc decides on a keyword with no field of its own: whether the rest field, if there is one, keeps it.
type extraFunc func(name string, v any, takesAny bool) (keep bool, err error)

func (s *schema) bind(to reflect.Value, args Args, extra extraFunc) error {
	given := make([]bool, len(s.params))
	positional, err := s.bindPositional(to, args.Positional, given)
	if err != nil {
		return err
	}
	var rest *value.Dict
	if s.rest >= 0 {
		rest = value.NewDict()
		to.FieldByIndex(s.params[s.rest].field).Set(reflect.ValueOf(rest))
	}
	for name, v := range args.Named.All() {
		i, known := s.byName[name]
		switch {
		case known && i < positional && !s.params[i].Variadic:
			return fmt.Errorf("'%s' is given twice", name)
		case known:
			err = s.params[i].set(to, v, &given[i])
		default:
			var keep bool
			if keep, err = extra(name, v, rest != nil); keep {
				rest.Put(name, v)
			}
		}
		if err != nil {
			return err
		}
	}
	return s.fillMissing(to, given)
}

// bindPositional returns how many parameters it used.
func (s *schema) bindPositional(to reflect.Value, items []any, given []bool) (int, error) {
	for i, item := range items {
		if i >= len(s.params) || s.params[i].Rest {
			return 0, fmt.Errorf("it takes at most %d positional arguments, not %d", i, len(items))
		}
		if s.params[i].Variadic {
			return i + 1, s.params[i].set(to, value.NewList(slices.Clone(items[i:])...), &given[i])
		}
		if err := s.params[i].set(to, item, &given[i]); err != nil {
			return 0, err
		}
	}
	return len(items), nil
}

func (s *schema) fillMissing(to reflect.Value, given []bool) error {
	for i := range s.params {
		switch p := &s.params[i]; {
		case given[i]:
		case p.Required:
			return &FieldError{p.Name, ErrMissing}
		case p.Default != "":
			if err := p.set(to, p.Default, &given[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Param) set(to reflect.Value, v any, given *bool) error {
	if v == nil && p.Type.Kind() != reflect.Interface && p.Type != reflect.TypeFor[Optional]() {
		return nil
	}
	if text, ok := v.(string); ok && p.commas {
		v = value.ListOf(SplitCommas(text))
	}
	*given = true
	field := to.FieldByIndex(p.field)
	if err := convert(field, v); err != nil {
		return &FieldError{p.Name, err}
	}
	return p.checkText(field)
}

// SplitCommas splits "a, b" into its words.
func SplitCommas(text string) []string {
	var words []string
	for word := range strings.SplitSeq(text, ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}
