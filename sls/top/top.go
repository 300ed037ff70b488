// Package top finds SLS files by name, and reads the top files of state and pillar trees.
//
// A top file that cannot be read, rendered or understood is an error, never an empty one.
package top

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Entry is one target of a top file, with what it is given.
type Entry struct {
	File          *File  // where it is written
	Env           string // the section that it is in
	Target        string
	Kind          string // the match type; "compound" unless given
	SLS           []Ref
	Subfilters    []Entry // further entries, for minions that this one matches
	Order         int     // of a pillar top file
	IgnoreMissing bool    // of a pillar top file

	kindGiven bool
}

// Ref names an SLS, or several by a glob.
type Ref struct{ Env, Name string }

// Line is where the entry is in its file, or 0 if a template wrote it.
func (e *Entry) Line() int { return e.File.LineOf(e.Env, e.Target) }

// Options say which top files to read, and how to combine them.
type Options struct {
	Path       string   // of the top file in each environment; salt:// may lead it
	Envs       []string // whose top files are read, in order
	Strategy   Strategy
	DefaultTop string // under [Same], the environment whose top file serves those that have none
}

// Load reads the top files, with those that they include, and combines their entries.
func (t *Tree) Load(ctx context.Context, o Options) ([]Entry, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(o.Path, "salt://"), "/")
	tops := make([]envTop, len(o.Envs))
	for i, env := range o.Envs {
		tops[i].env = env
		file, err := t.Read(ctx, env, path)
		if errors.Is(err, host.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if tops[i].entries, err = t.Entries(ctx, file); err != nil {
			return nil, err
		}
	}
	return merge(tops, o)
}

// Entries renders one top file. The entries of the files that it includes follow its own.
func (t *Tree) Entries(ctx context.Context, file *File) ([]Entry, error) {
	return t.entries(ctx, file, map[string]bool{})
}

func (t *Tree) entries(ctx context.Context, file *File, seen map[string]bool) ([]Entry, error) {
	if seen[file.Path] {
		return nil, nil
	}
	seen[file.Path] = true
	data, err := t.Render(ctx, file)
	if err != nil || !value.Truth(data) {
		return nil, err
	}
	sections, ok := data.(*value.Dict)
	if !ok {
		return nil, file.Fault(0, errors.New("a top file must be a mapping of environments"))
	}
	var entries []Entry
	for env, targets := range sections.All() {
		if env == "include" {
			continue
		}
		section, err := parseSection(file, env, targets)
		if err != nil {
			return nil, err
		}
		entries = append(entries, section...)
	}
	for _, glob := range value.Strings(sections.Get("include")) {
		included, err := t.included(ctx, file, glob, seen)
		if err != nil {
			return nil, err
		}
		entries = append(entries, included...)
	}
	return entries, nil
}

func (t *Tree) included(ctx context.Context, from *File, glob string, seen map[string]bool) ([]Entry, error) {
	names, err := t.Expand(ctx, from.Env, glob)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, name := range names {
		file, err := t.Find(ctx, from.Env, name)
		if err != nil {
			return nil, from.Fault(from.LineOf("include"), err)
		}
		file.SLS = ""
		more, err := t.entries(ctx, file, seen)
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	return entries, nil
}

func parseSection(file *File, env string, data any) ([]Entry, error) {
	targets, ok := data.(*value.Dict)
	if !ok && data != nil {
		return nil, file.Fault(file.LineOf(env), fmt.Errorf("environment '%s' must be a mapping of targets", env))
	}
	var entries []Entry
	for target, items := range targets.All() {
		entry := Entry{File: file, Env: env, Target: target, Kind: "compound"}
		for _, item := range value.OneOrMany(items) {
			if err := entry.add(item); err != nil {
				return nil, entry.fault(err)
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (e *Entry) fault(err error) error {
	return e.File.FaultAt(fmt.Errorf("target '%s': %w", e.Target, err), e.Env, e.Target)
}

func (e *Entry) add(item any) error {
	options, ok := item.(*value.Dict)
	if !ok {
		return e.addRef(e.Env, item)
	}
	for key, v := range options.All() {
		var err error
		switch key {
		case "match":
			e.Kind, e.kindGiven = value.Str(v), true
		case "order":
			err = module.Convert(&e.Order, v)
		case "ignore_missing":
			e.IgnoreMissing = value.Truth(v)
		case "subfilter":
			e.Subfilters, err = parseSection(e.File, e.Env, v)
		default:
			err = e.addRef(key, v)
		}
		if err != nil {
			return fmt.Errorf("'%s': %w", key, err)
		}
	}
	return nil
}

func (e *Entry) addRef(env string, name any) error {
	ref := Ref{Env: env}
	if module.Convert(&ref.Name, name) != nil || ref.Name == "" {
		return errors.New("each item must be the name of an SLS")
	}
	e.SLS = append(e.SLS, ref)
	return nil
}

// Match is the SLS files that a minion gets from one environment.
type Match struct {
	Env string
	SLS []string // names and globs, each once
	// Optional lists those of SLS that may be missing.
	Optional []string
}

// Select returns what the entries give to the minion that matches describes. With only set, just that
// environment's section counts.
func Select(entries []Entry, only string, matches func(*Entry) (bool, error)) ([]Match, error) {
	s := selection{only: only, matches: matches, seen: map[Ref]bool{}}
	if err := s.visit(entries); err != nil {
		return nil, err
	}
	return s.found, nil
}

type selection struct {
	only    string
	matches func(*Entry) (bool, error)
	seen    map[Ref]bool
	found   []Match
}

func (s *selection) visit(entries []Entry) error {
	for i := range entries {
		entry := &entries[i]
		if s.only != "" && entry.Env != s.only {
			continue
		}
		matched, err := s.matches(entry)
		if err != nil {
			return entry.fault(err)
		}
		if !matched {
			continue
		}
		s.add(entry)
		if err := s.visit(entry.Subfilters); err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) add(entry *Entry) {
	for _, ref := range entry.SLS {
		i := slices.IndexFunc(s.found, func(m Match) bool { return m.Env == ref.Env })
		if i < 0 {
			i, s.found = len(s.found), append(s.found, Match{Env: ref.Env})
		}
		if !s.seen[ref] {
			s.seen[ref] = true
			s.found[i].SLS = append(s.found[i].SLS, ref.Name)
		}
		if entry.IgnoreMissing {
			s.found[i].Optional = append(s.found[i].Optional, ref.Name)
		}
	}
}
