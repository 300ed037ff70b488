package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"natron/internal/value"
	"natron/sls/render/filters"
	"natron/sls/render/jinja"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

// The defaults of template_timeout and template_max_steps.
const (
	templateTime  = 10 * time.Minute
	templateSteps = 20_000_000
)

// session is one render of a template, with all that it brings in.
type session struct {
	*Run
	ctx     context.Context
	options syntax.Options
	names   *value.Dict                // slspath and its kin
	file    *value.Dict                // tpldir and its kin, which Salt changes with each file that it loads
	loaded  map[string]*jinja.Template // by the name that was asked for
	opts    *value.Dict
}

// jinja renders text. inSLS says whether it has the names of an SLS file, as every stage of a pipe has.
func (r *Run) jinja(ctx context.Context, text string, inSLS bool) (string, error) {
	config := r.View.Config.Options
	s := &session{Run: r, names: &value.Dict{}, file: &value.Dict{}}
	sls := cmp.Or(r.Source.Vars.Text("sls"), r.Source.SLS)
	var err error
	if s.options, err = syntaxOptions(config, sls != ""); err != nil {
		return "", r.fail(0, err)
	}
	t, err := jinja.Parse(r.Source.Name, text, s.options)
	if err != nil {
		return "", err
	}
	t.Path = r.Source.Path
	s.setNames(sls, inSLS || sls != "")
	var cancel func()
	s.ctx, cancel = r.limited(ctx)
	defer cancel()
	env := jinja.Environment{
		Lax: value.Truth(config.Get("allow_undefined")), Guard: r.guard,
		MaxSteps: cmp.Or(config.Int("template_max_steps"), templateSteps),
		Global:   s.global, Load: s.load, FileNames: func() *value.Dict { return s.file },
		Filter: func(name string) py.Func { return filters.Filter(s.ctx, r.View, name) }, Test: filters.Test,
	}
	out, err := env.Render(s.ctx, t)
	if err == nil && (strings.HasSuffix(text, "\n") || inSLS && strings.HasSuffix(text, "\r")) {
		out += "\n"
	}
	return out, err
}

// syntaxOptions reads jinja_sls_env or jinja_env.
func syntaxOptions(config *value.Dict, inSLS bool) (o syntax.Options, err error) {
	option := "jinja_env"
	if inSLS {
		option = "jinja_sls_env"
	}
	for key, v := range config.Dict(option).All() {
		texts := map[string]*string{
			"block_start_string": &o.BlockStart, "block_end_string": &o.BlockEnd,
			"variable_start_string": &o.VariableStart, "variable_end_string": &o.VariableEnd,
			"comment_start_string": &o.CommentStart, "comment_end_string": &o.CommentEnd, "newline_sequence": &o.Newline,
		}
		switches := map[string]*bool{
			"trim_blocks": &o.TrimBlocks, "lstrip_blocks": &o.LstripBlocks, "keep_trailing_newline": &o.KeepTrailingNewline,
		}
		switch key = strings.ToLower(key); {
		case texts[key] != nil && v != nil:
			*texts[key] = value.Str(v)
		case switches[key] != nil:
			*switches[key] = value.Truth(v)
		case (key == "line_statement_prefix" || key == "line_comment_prefix") && value.Truth(v):
			return o, fmt.Errorf("natron does not support %s in %s", key, option)
		}
	}
	o.TrimBlocks = o.TrimBlocks || value.Truth(config.Get("jinja_trim_blocks"))
	o.LstripBlocks = o.LstripBlocks || value.Truth(config.Get("jinja_lstrip_blocks"))
	return o, nil
}

func (s *session) setNames(sls string, inSLS bool) {
	for _, name := range []string{"tplfile", "tpldir", "tpldot"} {
		if v, ok := s.Source.Vars.Lookup(name); ok {
			s.file.Put(name, v)
		}
	}
	if !inSLS {
		return
	}
	dir := strings.ReplaceAll(sls, ".", "/")
	if file := s.Source.Path; file != "" {
		s.names.Set("tplpath", s.diskPath(file))
		if sls == "" {
			file = path.Base(file)
		}
		dir = folder(file)
		s.setFile(file, dir)
	}
	s.names.Set("sls", sls).Set("slspath", dir)
	for name, separator := range map[string]string{"slsdotpath": ".", "slscolonpath": ":", "sls_path": "_"} {
		s.names.Set(name, strings.ReplaceAll(dir, "/", separator))
	}
}

// diskPath is where Salt would have had the file that it renders.
func (s *session) diskPath(file string) string {
	if path.IsAbs(file) {
		return file
	}
	return path.Join(s.View.Config.CacheDir, "files", s.env(), file)
}

func (s *session) setFile(file, dir string) {
	s.file = value.NewDict("tplfile", file, "tpldir", cmp.Or(dir, "."), "tpldot", strings.ReplaceAll(dir, "/", "."))
}

func folder(file string) string { return file[:max(strings.LastIndexByte(file, '/'), 0)] }

func (r *Run) env() string { return cmp.Or(r.Source.Env, "base") }

func (s *session) global(name string) (any, bool) {
	if v, ok := s.names.Lookup(name); ok {
		return v, true
	}
	if v, ok := s.Source.Vars.Lookup(name); ok {
		if pillar, ok := v.(*value.Dict); ok && name == "pillar" {
			s.guard.DistrustKeys(pillar, s.distrusted)
		}
		return v, true
	}
	switch name {
	case "salt":
		return functions{s: s}, true
	case "grains":
		return py.Must(s.View.Grains()), true
	case "pillar":
		pillar := py.Must(s.View.Pillar(s.ctx))
		s.guard.DistrustKeys(pillar, s.distrusted)
		return pillar, true
	case "opts":
		if s.opts == nil {
			s.opts = value.Clone(s.View.Config.Options)
		}
		return s.opts, true
	case "saltenv":
		return s.env(), true
	case "proxy":
		return &value.Dict{}, true
	case "odict":
		return jinja.DictType{Ordered: true}, true
	case "raise":
		return py.Function(func(a py.Args) any { panic(errors.New(py.Str(a.Bind("msg").Get(0)))) }), true
	case "ifelse":
		return py.Function(func(a py.Args) any { return s.call("match.ifelse", a) }), true
	case "show_full_context":
		return py.Function(s.fullContext), true
	}
	return nil, false
}

func (s *session) fullContext(py.Args) any {
	s.guard.Taint()
	all := s.Source.Vars.Copy().Update(s.names).Update(s.file)
	for _, name := range []string{"saltenv", "grains", "pillar", "opts"} {
		v, _ := s.global(name)
		all.Put(name, v)
	}
	return all
}
