package compile

import (
	"errors"
	"fmt"

	"natron/internal/module"
	"natron/internal/value"
	"natron/sls/top"
)

// Chunk is one call of one state function: Salt's low data.
type Chunk struct {
	Module       string
	Function     string
	ID           string
	Name         string
	SLS          string
	Env          string
	IncludedFrom []string    // the SLS files whose includes led to SLS, innermost first
	Order        any         // an int or a float64
	Args         *value.Dict // all other arguments, requisites included
	File         *top.File   // where it is written; nil if it was not compiled from a file
}

// Tag is the chunk's key in the results of a run.
func (c *Chunk) Tag() string { return c.Module + "_|-" + c.ID + "_|-" + c.Name + "_|-" + c.Function }

// State is the name of the state function, such as file.managed.
func (c *Chunk) State() string { return c.Module + "." + c.Function }

// Fault places an error at the chunk in its file, or at keys below its function.
func (c *Chunk) Fault(err error, keys ...string) error {
	if err = fmt.Errorf("ID '%s': %w", c.ID, err); c.File == nil {
		return err
	}
	return c.File.FaultAt(err, append([]string{c.ID, c.State()}, keys...)...)
}

// takesFun is the one state with an argument called fun. Low data has that key for itself, and keeps the argument
// under funArgument.
const takesFun, funArgument = "salt.rollout", "__fun__"

// Value is the chunk as state.show_lowstate prints it. [ChunkOf] reads it back.
func (c Chunk) Value() any {
	low := value.DictWithRoom(c.Args.Len()+8).Set("state", c.Module).Set("name", c.Name)
	setOrigin(low, c.SLS, c.Env, c.IncludedFrom)
	if low.Set("__id__", c.ID).Update(c.Args); low.Has("fun") {
		low.Put(funArgument, low.Get("fun"))
	}
	return low.Set("order", c.Order).Set("fun", c.Function)
}

func setOrigin(d *value.Dict, sls, env string, includedFrom []string) {
	if sls != "" {
		d.Set("__sls__", sls)
	}
	if env != "" {
		d.Set("__env__", env)
	}
	if len(includedFrom) > 0 {
		d.Set("__sls_included_from__", includedFrom)
	}
}

// ChunkOf reads one state's low data.
func ChunkOf(low any) (Chunk, error) {
	var fields struct {
		Module       string      `arg:"state,required"`
		Function     string      `arg:"fun,required"`
		Name         string      `arg:"name,required"`
		ID           string      `arg:"__id__"`
		SLS          string      `arg:"__sls__"`
		Env          string      `arg:"__env__"`
		IncludedFrom []string    `arg:"__sls_included_from__"`
		Order        any         `arg:"order"`
		Args         *value.Dict `arg:",rest"`
	}
	if err := module.Convert(&fields, low); err != nil {
		return Chunk{}, fmt.Errorf("the low data %w", err)
	}
	if fun, given := fields.Args.Delete(funArgument); given {
		fields.Args.Put("fun", fun)
	}
	if fields.ID == "" {
		fields.ID = fields.Name
	}
	return Chunk{
		Module: fields.Module, Function: fields.Function, ID: fields.ID, Name: fields.Name, SLS: fields.SLS,
		Env: fields.Env, IncludedFrom: fields.IncludedFrom, Order: fields.Order, Args: fields.Args,
	}, nil
}

// ChunksOf is the inverse of value.From(chunks).
func ChunksOf(list any) ([]Chunk, error) {
	items, ok := value.Items(list)
	if !ok {
		return nil, errors.New("the low data must be a list")
	}
	chunks := make([]Chunk, len(items))
	for i, item := range items {
		var err error
		if chunks[i], err = ChunkOf(item); err != nil {
			return nil, err
		}
	}
	return chunks, nil
}

// Ref is one item of a requisite: a module, "sls" or "id", and what to look for under it.
type Ref struct{ Key, Name string }

func (r Ref) String() string { return r.Key + ": " + r.Name }

// Refs reads the value of a requisite. A bare name is a Ref with the key "id".
func Refs(requisite any) []Ref {
	var refs []Ref
	if pairs, ok := requisite.(*value.Dict); ok {
		for key, name := range pairs.All() {
			refs = append(refs, Ref{key, value.Str(name)})
		}
		return refs
	}
	for _, item := range value.OneOrMany(requisite) {
		pair, ok := item.(*value.Dict)
		switch {
		case !ok && item != nil:
			refs = append(refs, Ref{"id", value.Str(item)})
		case pair.Len() > 0 && pair.Entries()[0].Value != nil:
			refs = append(refs, Ref{value.Str(pair.Entries()[0].Key), value.Str(pair.Entries()[0].Value)})
		}
	}
	return refs
}
