package check

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
	"natron/sls/render"
	"natron/sls/run"
	"natron/sls/top"
)

// Chunks returns the states that a file itself declares, and whether that is known. It reports what is wrong.
func (s *Site) Chunks(ctx context.Context, f *File) (chunks []compile.Chunk, known bool) {
	data, judged := s.Data(ctx, f)
	high, err := compile.HighOfData(&f.File, data)
	s.Report(Error, err)
	chunks, faults := high.OwnChunks()
	s.Report(Error, faults)
	return chunks, judged && err == nil && faults == nil
}

func checkStates(ctx context.Context, s *Site) {
	var all []compile.Chunk
	// An SLS may name a state that only the top file brings in, so a target need only be somewhere in the tree.
	lost := Error
	s.Each(func(f *File) {
		earlier := len(s.findings)
		chunks, known := s.Chunks(ctx, f)
		if mayBeData := f.imported || strings.Contains("/"+f.Path, "/pillar/"); !known && mayBeData && !f.broken {
			s.findings, f.Kind = s.findings[:earlier], Template
			return
		}
		if all = append(all, chunks...); !known {
			lost = Unjudged
		}
		checkIndentation(s, f)
	}, State)
	states := s.trees[0]
	if s.reading = states; s.missing(states) != Error {
		lost = Unjudged
	}
	index := run.NewIndex(all)
	for i := range all {
		s.checkArguments(&all[i])
		s.checkSources(ctx, &all[i])
		s.checkRequisites(ctx, &all[i], index, lost)
	}
	s.Each(func(f *File) {
		ids, _ := f.data.(*value.Dict)
		for id := range ids.Dict("extend").All() {
			if len(index.Find(compile.Ref{Key: "id", Name: id})) == 0 {
				s.Report(lost, f.FaultAt(fmt.Errorf("cannot extend '%s': no SLS declares it", id), "extend", id))
			}
		}
		if ids.Has("include") {
			_, err := states.HighOfFile(ctx, &f.File)
			s.reportCompiled(states, err)
		}
	}, State)
	s.checkHighstate(ctx, states, lost)
}

func (s *Site) reportCompiled(tree *Tree, err error) {
	for _, fault := range compile.Split(err) {
		switch _, placed := errors.AsType[*value.SourceError](fault); {
		case !placed: // it is the top file's, which has its own check
		case errors.Is(fault, host.ErrNotFound):
			s.Report(s.missing(tree), fault)
		default:
			s.Report(Error, fault)
		}
	}
}

// checkHighstate finds what only shows in this machine's files together, such as an ID that two of them declare.
func (s *Site) checkHighstate(ctx context.Context, states *Tree, lost Severity) {
	s.reading = states
	matches, err := states.Top(ctx, "")
	if err != nil {
		return // the top files have their own check
	}
	high, err := states.High(ctx, matches)
	if s.reportCompiled(states, err); err == nil && lost == Error {
		_, err = high.Chunks()
		s.Report(Error, err)
	}
}

func (s *Site) checkArguments(c *compile.Chunk) {
	f, err := s.Functions.Lookup(module.State, c.State())
	if err != nil {
		s.Report(Error, c.Fault(fmt.Errorf("the state %w", err)))
		return
	}
	warnings, err := run.Vet(f, c)
	// What use or extend adds is not in the state's own arguments.
	if errors.Is(err, module.ErrMissing) && c.Args.Has("use") {
		err = nil
	}
	if err != nil {
		s.Report(Error, c.Fault(err, argumentIn(err.Error())))
	}
	for _, warning := range warnings {
		s.Report(Warning, c.Fault(errors.New(warning), argumentIn(warning)))
	}
	for _, key := range []string{"onlyif", "unless"} {
		for _, condition := range value.OneOrMany(c.Args.Get(key)) {
			if call, ok := condition.(*value.Dict); ok {
				s.checkCall(c, call.Text("fun"), key)
			} else if _, isText := condition.(string); !isText {
				s.Report(Warning, c.Fault(fmt.Errorf("%s is a %s, not a command, so the state always runs", key, value.TypeName(condition)), key))
			}
		}
	}
	if c.Module == "module" {
		s.checkModuleRun(c)
	}
}

// argumentIn finds the argument that a message of the binder is about: the first word in quotes.
func argumentIn(message string) string {
	_, rest, _ := strings.Cut(message, "'")
	name, _, _ := strings.Cut(rest, "'")
	return name
}

func (s *Site) checkCall(c *compile.Chunk, function, key string) {
	if _, err := s.Functions.Lookup(module.Execution, function); err != nil {
		s.Report(Error, c.Fault(fmt.Errorf("the function %w", err), key))
	}
}

func (s *Site) checkModuleRun(c *compile.Chunk) {
	byName := true
	for key := range c.Args.All() {
		if function, _, _ := strings.Cut(key, ":"); strings.Contains(key, ".") {
			s.checkCall(c, function, key)
			byName = false
		}
	}
	if byName {
		s.checkCall(c, c.Name, "name")
	}
}

// checkSources looks for a state's salt:// file, and reads it if it is a template.
func (s *Site) checkSources(ctx context.Context, c *compile.Chunk) {
	engine := c.Args.Text("template")
	if engine != "" && (c.Args.Has("source") || c.Module == "file" || c.Module == "cmd") { // a database has a template too
		if _, err := render.Text(ctx, s.View, engine, render.Source{}); err != nil {
			s.Report(Error, c.Fault(errors.New(s.finding(Error, err).Message), "template"))
		}
	}
	sources := value.Strings(c.Args.Get("source"))
	for _, source := range sources {
		path, env, served := parseURL(source, c.Env)
		if !served || c.Args.Has("saltenv") {
			return
		}
		if _, err := s.States.Stat(ctx, env, path); err == nil {
			if engine == "jinja" {
				s.Report(Error, s.useTemplate(ctx, s.trees[0], env, path))
			}
			return
		}
		if below, _ := s.States.List(ctx, env, strings.TrimSuffix(path, "/"), false); len(below) > 0 {
			return
		}
	}
	if len(sources) > 0 {
		// Only a warning, since another minion's pillar may name another file.
		s.Report(Warning, c.Fault(fmt.Errorf("the source %s is not in the tree", strings.Join(sources, " or ")), "source"))
	}
}

func (s *Site) checkRequisites(ctx context.Context, c *compile.Chunk, index *run.Index, lost Severity) {
	for key, requisite := range c.Args.All() {
		if !compile.IsRequisite(key) || key == "onfail_stop" {
			continue
		}
		if plain, reversed := strings.CutSuffix(key, "_in"); reversed && strings.Contains(plain, "_") {
			s.Report(Warning, c.Fault(fmt.Errorf("there is no requisite %s, and it has no effect", key), key))
		}
		for _, ref := range compile.Refs(requisite) {
			if ref.Key == "sls" && s.trees[0].has(ctx, top.Ref{Env: c.Env, Name: ref.Name}) == nil || len(index.Find(ref)) > 0 {
				continue
			}
			severity := lost
			if ref.Key == "id" && strings.HasSuffix(key, "_in") { // a run passes over it
				severity = Warning
			}
			s.Report(severity, c.Fault(fmt.Errorf("%s names '%s', which no SLS was found to declare", key, ref), key))
		}
	}
}

// checkIndentation finds arguments that Salt drops without a word.
func checkIndentation(s *Site, f *File) {
	ids, _ := f.data.(*value.Dict)
	for id, body := range ids.All() {
		modules, _ := body.(*value.Dict)
		for key, items := range modules.All() {
			if compile.IsRequisite(key) {
				s.Report(Warning, f.FaultAt(fmt.Errorf("ID '%s': %s is not in a state's list of arguments, and has no effect", id, key), id, key))
			}
			seen := map[string]bool{}
			for _, item := range value.OneOrMany(items) {
				args, _ := item.(*value.Dict)
				for name := range args.All() {
					if seen[name] && name != "names" && id != "extend" && !compile.IsRequisite(key) {
						s.Report(Warning, f.FaultAt(fmt.Errorf("ID '%s': '%s' is given twice, and only the last counts", id, name), id, key, name))
					}
					seen[name] = true
				}
			}
		}
	}
}
