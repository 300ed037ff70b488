package check

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/target"
	"natron/internal/value"
	"natron/sls/top"
)

func checkOptions(_ context.Context, s *Site) {
	for _, cfg := range s.Configs {
		for _, problem := range cfg.Unsupported() {
			s.Report(Error, problem.Err)
		}
	}
}

// checkNames finds files that no SLS name leads to.
func checkNames(_ context.Context, s *Site) {
	s.Each(func(f *File) {
		folder, isInit := strings.CutSuffix(f.Path, "/init.sls")
		switch {
		case strings.Contains(strings.TrimSuffix(f.Path, ".sls"), "."):
			s.Report(Warning, f.Fault(0, errors.New("no SLS name leads to a path with a further dot in it")))
		case isInit && f.Tree.byPath[top.Ref{Env: f.Env, Name: folder + ".sls"}] != nil:
			s.Report(Warning, f.Fault(0, fmt.Errorf("the name '%s' leads to %s.sls, and not to this file", f.SLS, folder)))
		}
	}, State, Pillar)
}

func checkTops(ctx context.Context, s *Site) {
	var tops []*File
	s.Each(func(f *File) { tops = append(tops, f) }, Top)
	for _, f := range tops {
		s.reading = f.Tree
		// A file that a top file includes is one too.
		tree := f.Tree.Tree
		tree.Render = func(ctx context.Context, file *top.File) (any, error) {
			s.add(f.Tree, file, Top).Kind = Top
			return f.Tree.Render(ctx, file)
		}
		entries, err := tree.Entries(ctx, &f.File)
		s.Report(Error, err)
		s.checkEntries(ctx, f.Tree, entries)
	}
}

func (s *Site) checkEntries(ctx context.Context, tree *Tree, entries []top.Entry) {
	options := target.OptionsFrom(s.Configs[0].Options)
	options.RangeServer = "" // a check asks no server
	for _, e := range entries {
		report := func(severity Severity, err error, keys ...string) {
			s.Report(severity, e.File.FaultAt(fmt.Errorf("target '%s': %w", e.Target, err), append([]string{e.Env, e.Target}, keys...)...))
		}
		switch matcher, err := target.Compile(e.Target, e.Kind, options); {
		case err != nil && (e.Kind == "range" || strings.Contains(e.Target, "R@")):
			report(Unjudged, errors.New("only the range server knows it"))
		case err != nil:
			report(Error, err)
		default:
			for _, form := range matcher.Forms() {
				report(Warning, fmt.Errorf("it has %s; Salt does not read it so, and it may now match other minions", form))
			}
		}
		for _, ref := range e.SLS {
			if err := tree.has(ctx, ref); err != nil && !e.IgnoreMissing {
				report(s.missing(tree), err, ref.Name)
			}
		}
		s.checkEntries(ctx, tree, e.Subfilters)
	}
}

// has fails unless the name or glob leads to an SLS.
func (t *Tree) has(ctx context.Context, ref top.Ref) error {
	names, err := t.Expand(ctx, ref.Env, ref.Name)
	if err == nil {
		_, err = t.Find(ctx, ref.Env, append(names, ref.Name)[0])
	}
	return err
}

// missing is the severity of a file that is not in the roots, where another backend might serve it.
func (s *Site) missing(tree *Tree) Severity {
	for _, backend := range value.Strings(s.Configs[0].Options.Get("fileserver_backend")) {
		if backend != "roots" && tree.kind == State {
			return Unjudged
		}
	}
	return Error
}

func checkPillars(ctx context.Context, s *Site) {
	s.Each(func(f *File) {
		data, judged := s.Data(ctx, f)
		keys, ok := data.(*value.Dict)
		if judged && !ok {
			s.Report(Error, f.Fault(0, fmt.Errorf("a pillar SLS must be a mapping, not a %s", value.TypeName(data))))
		}
		for _, item := range value.OneOrMany(keys.Get("include")) {
			if options, _ := item.(*value.Dict); options.Len() > 0 {
				item = options.Keys()[0]
			}
			name, err := f.Resolve(value.Str(item))
			if err == nil {
				err = f.Tree.has(ctx, top.Ref{Env: f.Env, Name: name})
			}
			if err != nil {
				s.Report(Error, f.FaultAt(fmt.Errorf("include: %w", err), "include", value.Str(item)))
			}
		}
	}, Pillar)
}
