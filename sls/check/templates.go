package check

import (
	"context"
	"errors"
	"fmt"

	"natron/internal/module"
	"natron/minion/host"
	"natron/sls/render"
	"natron/sls/top"
)

// checkTemplates reads each file without rendering it, and so also sees the branches that this machine does not take.
func checkTemplates(ctx context.Context, s *Site) {
	s.Each(func(f *File) { s.inspect(ctx, f) }, State, Pillar, Top, Reactor)
}

func (s *Site) inspect(ctx context.Context, f *File) {
	src := f.Source()
	if f.Kind == Template {
		// The first line of such a file names no renderer.
		if src.Pipe = "jinja"; len(src.Text) > 1 && src.Text[:2] == "#!" {
			src.Text = "# " + src.Text[2:]
		}
	}
	found := render.InspectWith(s.View.Config.Options, src)
	for _, fault := range found.Errors {
		s.Report(Error, fault)
		f.broken = true
	}
	for _, renderer := range found.Renderers {
		if (*host.Part[render.Renderers](s.View.Machine))[renderer.Name] == nil && s.Functions.Find(module.Renderer, renderer.Name+".render") == nil {
			s.Report(Error, f.Fault(renderer.Line, fmt.Errorf("natron does not support the renderer '%s'", renderer.Name)))
			f.broken = true
		}
	}
	for _, function := range found.Functions {
		if _, err := s.Functions.Lookup(module.Execution, function.Name); err != nil && !function.Optional {
			s.Report(Error, f.Fault(function.Line, fmt.Errorf("the function %w", err)))
		}
	}
	for _, key := range found.PlainKeys {
		s.Report(Warning, f.Fault(key.Line, fmt.Errorf(
			".get('%s') looks for one key with a colon in it; to descend, use salt['pillar.get'] or salt['grains.get']", key.Name)))
	}
	for _, imported := range found.Imports {
		if err := s.useTemplate(ctx, f.Tree, f.Env, imported.Name); err != nil && !imported.Optional {
			severity := s.missing(f.Tree)
			if f.Local || !errors.Is(err, host.ErrNotFound) {
				severity = Unjudged
			}
			s.Report(severity, f.Fault(imported.Line, err))
		}
	}
}

// useTemplate notes that a file is another's template, and reads it if that has not been done.
func (s *Site) useTemplate(ctx context.Context, tree *Tree, env, path string) error {
	if known := tree.byPath[top.Ref{Env: env, Name: path}]; known != nil {
		known.imported = true
		return nil
	}
	file, err := tree.Read(ctx, env, path)
	if err == nil {
		s.inspect(ctx, s.add(tree, file, Template))
	}
	return err
}
