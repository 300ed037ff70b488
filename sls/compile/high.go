package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/sls/top"
)

// Errors is every fault that one stage found. Salt returns them as a list of messages.
type Errors []error

func (e Errors) Error() string   { return errors.Join(e...).Error() }
func (e Errors) Unwrap() []error { return e }

func (e Errors) orNil() error {
	if len(e) == 0 {
		return nil
	}
	return e
}

// Split returns the faults in an error of this package, or else the error alone.
func Split(err error) []error {
	if faults, ok := errors.AsType[Errors](err); ok || err == nil {
		return faults
	}
	return []error{err}
}

// Messages is [Split] as the list that a state run returns when it does not compile.
func Messages(err error) *value.List {
	list := value.NewList()
	for _, fault := range Split(err) {
		list.Append(fault.Error())
	}
	return list
}

// High is the declarations of some SLS files, as written: Salt's high data.
type High struct {
	// DisabledRequisites names requisites that [High.Chunks] drops.
	DisabledRequisites []string

	blocks   []*block
	byID     map[string]*block
	extends  []*block
	excludes []any
}

// origin is what the blocks of one file share.
type origin struct {
	file         *top.File
	sls, env     string
	includedFrom []string
}

// block is an ID with what is declared under it.
type block struct {
	origin
	id           string
	declarations []declaration
}

// declaration is one module under an ID. Its items are function names and dicts of arguments.
type declaration struct {
	module string
	items  []any
	dotted bool // written as module.function
}

// fault places an error at keys in the file.
func (o *origin) fault(keys []string, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if o.file == nil {
		return err
	}
	return o.file.FaultAt(err, keys...)
}

// Len is the number of IDs.
func (h *High) Len() int { return len(h.blocks) }

// HighOf reads high data that is given as a value.
func HighOf(data any) (*High, error) {
	h := &High{}
	_, faults := h.add(origin{}, data)
	return h, faults.orNil()
}

// HighOfData reads what a file rendered to, without following its includes. After an error it holds what could be read.
func HighOfData(file *top.File, data any) (*High, error) {
	h := &High{}
	_, faults := h.add(origin{file: file, sls: file.SLS, env: file.Env}, data)
	return h, faults.orNil()
}

// add takes the data of one file, all but its includes, and returns the file's own blocks.
func (h *High) add(from origin, data any) (added []*block, faults Errors) {
	if !value.Truth(data) {
		return nil, nil
	}
	ids, ok := data.(*value.Dict)
	if !ok {
		return nil, Errors{from.fault(nil, "an SLS must be a mapping of IDs, not a %s", value.TypeName(data))}
	}
	first := len(h.blocks)
	for _, e := range ids.Entries() {
		var err error
		switch id, isText := e.Key.(string); {
		case !isText:
			id = value.Str(e.Key)
			err = from.fault([]string{id}, "the ID %s is read as a %s; put it in quotes", id, value.TypeName(e.Key))
		case id == "include" && from.file != nil:
		case id == "extend" || id == "__extend__":
			err = h.addExtends(from, e.Value)
		case id == "exclude" || id == "__exclude__":
			if _, ok := value.Items(e.Value); !ok {
				err = from.fault([]string{id}, "exclude must be a list")
			}
			h.Exclude(value.OneOrMany(e.Value)...)
		case !strings.HasPrefix(id, "__"):
			err = h.addBlock(from, id, e.Value)
		}
		if err != nil {
			faults = append(faults, err)
		}
	}
	return h.blocks[first:], faults
}

func (h *High) addBlock(from origin, id string, body any) error {
	if other := h.byID[id]; other != nil {
		return from.fault([]string{id}, "the ID '%s' is also declared in SLS '%s:%s'; IDs must be unique", id, other.env, other.sls)
	}
	b, err := parseBlock(from, id, body)
	if err != nil {
		return from.fault([]string{id}, "ID '%s': %w", id, err)
	}
	if h.byID == nil {
		h.byID = map[string]*block{}
	}
	h.blocks, h.byID[id] = append(h.blocks, b), b
	return nil
}

func (h *High) addExtends(from origin, data any) error {
	if data == nil {
		return from.fault([]string{"extend"}, "extend must be a mapping of IDs")
	}
	for _, item := range value.OneOrMany(data) {
		ids, ok := item.(*value.Dict)
		if !ok {
			return from.fault([]string{"extend"}, "extend must be a mapping of IDs")
		}
		for id, body := range ids.All() {
			b, err := parseBlock(origin{file: from.file, sls: from.sls, env: from.env}, id, body)
			if err != nil {
				return from.fault([]string{"extend", id}, "extend of '%s': %w", id, err)
			}
			h.extends = append(h.extends, b)
		}
	}
	return nil
}

func parseBlock(from origin, id string, body any) (*block, error) {
	b := &block{origin: from, id: id}
	if short, ok := body.(string); ok && strings.Contains(short, ".") {
		body = value.NewDict(short, value.NewList())
	}
	modules, ok := body.(*value.Dict)
	if !ok {
		return nil, errors.New("it must hold a state function, such as pkg.installed")
	}
	// Salt moves the module.function spellings behind the others, which decides the order of the states.
	for _, dotted := range []bool{false, true} {
		for key, items := range modules.All() {
			if strings.Contains(key, ".") != dotted {
				continue
			}
			if err := b.declare(key, items); err != nil {
				return nil, err
			}
		}
	}
	return b, nil
}

func (b *block) declare(key string, data any) error {
	items, isList := value.Items(data)
	module, function, dotted := strings.Cut(key, ".")
	switch {
	case key == "__sls__":
		b.sls = value.Str(data)
	case key == "__env__":
		b.env = value.Str(data)
	case key == "__sls_included_from__":
		b.includedFrom = value.Strings(data)
	case strings.HasPrefix(key, "__"):
	case data == nil:
		return fmt.Errorf("'%s:' has no arguments; leave out the colon, or write []", key)
	case !isList:
		return fmt.Errorf("the arguments of '%s' must be a list, each beginning with a dash", key)
	case slices.ContainsFunc(b.declarations, func(d declaration) bool { return d.module == module }):
		return fmt.Errorf("it has more than one state of the module '%s'", module)
	default:
		// YAML aliases share lists, so take a copy, with room for the function and the order.
		items = append(make([]any, 0, len(items)+2), items...)
		if dotted {
			items = append(items, function)
		}
		b.declarations = append(b.declarations, declaration{module, items, dotted})
	}
	return nil
}

// Exclude drops states when the chunks are made. An item is an SLS name or glob, {sls: NAME} or {id: ID}.
func (h *High) Exclude(items ...any) { h.excludes = append(h.excludes, items...) }

// exclusions answers for the excludes in constant time for each state.
type exclusions struct {
	ids   map[string]bool
	globs []string
	bySLS map[string]bool
}

func (h *High) exclusions() exclusions {
	x := exclusions{ids: map[string]bool{}, bySLS: map[string]bool{}}
	for _, item := range h.excludes {
		switch pair, isPair := item.(*value.Dict); {
		case !isPair:
			x.globs = append(x.globs, value.Str(item))
		case pair.Has("sls"):
			x.globs = append(x.globs, pair.Text("sls"))
		case pair.Has("id"):
			x.ids[pair.Text("id")] = true
		}
	}
	return x
}

func (x exclusions) hasSLS(sls string) bool {
	excluded, known := x.bySLS[sls]
	if !known {
		excluded = sls != "" && slices.ContainsFunc(x.globs, func(glob string) bool { return pattern.Glob(glob, sls) })
		x.bySLS[sls] = excluded
	}
	return excluded
}

// Value is the high data as state.show_sls prints it.
func (h *High) Value() any {
	high := value.DictWithRoom(len(h.blocks) + 2)
	high.Ordered = true
	for _, b := range h.blocks {
		high.Put(b.id, b.value())
	}
	if len(h.extends) > 0 {
		extends := value.NewList()
		for _, b := range h.extends {
			extends.Append(value.NewDict(b.id, b.extensionValue()))
		}
		high.Put("__extend__", extends)
	}
	if len(h.excludes) > 0 {
		high.Put("__exclude__", value.NewList(h.excludes...))
	}
	return high
}

func (b *block) value() *value.Dict {
	body := value.DictWithRoom(len(b.declarations) + 3)
	body.Ordered = true
	for _, d := range b.declarations {
		body.Put(d.module, value.NewList(d.items...))
	}
	setOrigin(body, b.sls, b.env, b.includedFrom)
	return body
}

// extensionValue has the origin where Salt prints it in an extend: before the module.function spellings.
func (b *block) extensionValue() *value.Dict {
	body := b.value()
	for _, d := range b.declarations {
		if d.dotted {
			items, _ := body.Delete(d.module)
			body.Put(d.module, items)
		}
	}
	return body
}
