package grains

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"natron/internal/value"
	facts "natron/minion/grains"
	"natron/minion/host"
)

// refusal says why a change was not made. Salt's functions return that as text, not as an error.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// storing is the [host.Part] that keeps an older reading of the file from replacing a newer one.
type storing struct{ sync.Mutex }

// An edit gets a copy of the grains, and returns the top-level grains to store.
type edit func(grains *value.Dict) (*value.Dict, error)

// Storage holds the arguments that say how a change is stored.
type Storage struct {
	Destructive   bool `arg:"destructive" doc:"remove a grain that is set to None"`
	RefreshPillar bool `arg:"refresh_pillar" default:"True" doc:"have the master compile the pillar again"`
}

// store applies an edit to the grains file, and returns what it stored.
func (s Storage) store(ctx context.Context, h *host.Host, change edit) (*value.Dict, error) {
	lock := host.Part[storing](h.Machine)
	lock.Lock()
	stored, err := s.rewrite(ctx, h, change)
	if err == nil {
		err = h.RefreshGrains()
	}
	lock.Unlock()
	if err == nil && s.RefreshPillar && h.Master != nil && stored.Len() > 0 {
		// Through a job of its own, so that a state run keeps the pillar that it began with.
		other := h.NewHost(h.Job)
		other.Link = h.Link
		if err := other.RefreshPillar(ctx); err != nil {
			h.Log.Warn("the grains are stored, but the pillar was not refreshed", "error", err)
		}
	}
	return stored, err
}

func (s Storage) rewrite(ctx context.Context, h *host.Host, change edit) (stored *value.Dict, err error) {
	grains, err := h.SharedGrains()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(h.Config.Dir, 0o755); err != nil {
		return nil, err
	}
	path, configured := facts.File(h.Config), h.Config.Options.Dict("grains")
	_, err = h.EditFile(ctx, path, host.WriteOptions{Perm: 0o644}, func(text string) (string, error) {
		file, err := facts.ParseFile(path, text)
		if err != nil {
			return "", err
		}
		// Another process may have changed the file since the grains were gathered.
		if stored, err = change(value.Clone(grains.Copy().Update(file).Update(configured))); err != nil || stored.Len() == 0 {
			return text, err
		}
		for _, e := range stored.Entries() {
			if file.Put(e.Key, e.Value); e.Value == nil && s.Destructive {
				file.Delete(e.Key)
			}
			if name := value.Str(e.Key); configured.Has(name) {
				h.Log.Warn("the grains option overrides the grain that was stored", "grain", name)
			}
		}
		return value.DumpYAML(file, value.YAMLOptions{})
	})
	return stored, err
}

// orText turns a refusal into the text that Salt returns.
func orText(stored *value.Dict, err error) (any, error) {
	if reason, ok := errors.AsType[refusal](err); ok {
		return string(reason), nil
	}
	return stored, err
}

// path is a key with its delimiter.
type path struct{ key, delimiter string }

func (p path) in(grains *value.Dict) (any, bool) { return value.Traverse(grains, p.key, p.delimiter) }

// put places v at the path, and returns the top-level grain that holds it. With remove, it takes the key out.
func (p path) put(grains *value.Dict, v any, force, remove bool) (*value.Dict, error) {
	for {
		end := strings.LastIndex(p.key, p.delimiter)
		if end < 0 {
			return value.NewDict(p.key, v), nil
		}
		step := p.key[end+len(p.delimiter):]
		p.key = p.key[:end]
		parent, found := p.in(grains)
		if !found {
			parent = value.NewDict()
		}
		switch holder := parent.(type) {
		case *value.Dict:
			if holder.Put(step, v); remove {
				holder.Delete(step)
			}
		case *value.List:
			putInList(holder, step, v)
		default:
			if parent != step && !force {
				return nil, refuse("Grain '%s' is not a dict. Use force=True to replace it.", p.key)
			}
			parent = value.NewDict(step, v)
		}
		v, remove = parent, false
	}
}

func putInList(list *value.List, key string, v any) {
	i := slices.IndexFunc(list.Items, func(item any) bool {
		d, _ := item.(*value.Dict)
		return d.Has(key) || value.Equal(item, key)
	})
	if i < 0 {
		list.Append(value.NewDict(key, v))
	} else if d, ok := list.Items[i].(*value.Dict); ok {
		d.Put(key, v)
	} else {
		list.Items[i] = value.NewDict(key, v)
	}
}

func isContainer(v any) bool {
	_, isDict := v.(*value.Dict)
	_, isList := v.(*value.List)
	return isDict || isList
}

func (p path) setting(v any, force, destructive bool) edit {
	return func(grains *value.Dict) (*value.Dict, error) {
		old, found := p.in(grains)
		remove := v == nil && destructive
		switch {
		case found && value.Equal(old, v) && !remove:
			return nil, nil
		case old != nil && !force && (isContainer(old) || isContainer(v)):
			return nil, refuse("Grain '%s' exists, and it or the new value is a dict or a list. Use force=True to replace it.", p.key)
		}
		return p.put(grains, v, force, remove)
	}
}

// editingList changes the items of a list, which is empty if the grain is missing. With convert, a grain that
// is no list becomes its first item.
func (p path) editingList(convert bool, change func(items []any) ([]any, error)) edit {
	return func(grains *value.Dict) (*value.Dict, error) {
		old, found := p.in(grains)
		if _, isList := old.(*value.List); found && !isList && !convert {
			return nil, refuse("The key %s is not a valid list", p.key)
		}
		items, err := change(value.OneOrMany(old))
		if err != nil {
			return nil, err
		}
		return p.put(grains, value.NewList(items...), false, false)
	}
}
