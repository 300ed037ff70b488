package render_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render"
)

// tree serves files from memory, and counts the reads.
type tree struct {
	host.Files
	files map[string]string
	mu    sync.Mutex
	reads int
}

func (t *tree) Open(_ context.Context, _, path string) (io.ReadCloser, error) {
	text, ok := t.files[path]
	if !ok {
		return nil, host.ErrNotFound
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reads++
	return io.NopCloser(strings.NewReader(text)), nil
}

type getArgs struct {
	Key     string `arg:"key,required"`
	Default any    `arg:"default"`
}

func pillarGet(ctx context.Context, h *host.Host, a getArgs) (any, error) {
	pillar, err := h.Pillar(ctx)
	if v, ok := value.Traverse(pillar, a.Key, ":"); ok {
		return v, err
	}
	return a.Default, err
}

func newHost(options *value.Dict, files map[string]string) *host.Host {
	m := &host.Machine{
		Config:       &config.Config{Options: options},
		Functions:    module.NewRegistry(module.New("pillar", module.Func("get", pillarGet, "Get."))),
		GatherGrains: func() (*value.Dict, error) { return value.NewDict("id", "web1"), nil },
		Link:         host.Link{Files: &tree{files: files}},
	}
	h := m.NewHost(host.Job{})
	h.UsePillar(value.NewDict("port", 80))
	return h
}

func text(ctx context.Context, h *host.Host, template string) (string, error) {
	return render.Text(ctx, h.View, "jinja", render.Source{Name: "main.sls", Path: "app/main.sls", SLS: "app.main", Text: template})
}

func recorded(t testing.TB) (cases [][2]string) {
	data, err := os.ReadFile("testdata/templates.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, paragraph := range strings.Split(strings.TrimSpace(string(data)), "\n\n")[1:] {
		template, quoted, _ := strings.Cut(paragraph, "\n")
		want, err := strconv.Unquote(quoted)
		if err != nil {
			t.Fatal(err)
		}
		cases = append(cases, [2]string{template, want})
	}
	return cases
}

func check(t *testing.T, h *host.Host, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got, err := text(t.Context(), h, c[0]); got != c[1] || err != nil {
			t.Errorf("%s\n got %q, %v\nwant %q", c[0], got, err, c[1])
		}
	}
}

func TestTemplatesRenderAsInSalt(t *testing.T) {
	h := newHost(nil, nil)
	var renders sync.WaitGroup
	for range 3 { // at once, since they share the parsed trees
		renders.Go(func() { check(t, h, recorded(t)) })
	}
	renders.Wait()
}

func TestSaltsNames(t *testing.T) {
	options := value.NewDict("ports", value.NewList(1))
	check(t, newHost(options, nil), [][2]string{
		{"{{ [sls, slspath, tpldir, tplfile, saltenv, grains.id, pillar.port] }}", "['app.main', 'app', 'app', 'app/main.sls', 'base', 'web1', 80]"},
		{"{{ salt['pillar.get']('port') }} {{ salt.pillar.get('no', default=1) }} {{ 'a.b' in salt }}", "80 1 False"},
		{"{{ salt['pillar.get']('port', unset) }} {{ salt['pillar.get']('no', unset) is defined }}", "80 False"},
		{"{% do opts.ports.append(2) %}{{ opts.ports }}", "[1, 2]"},
		{"{{ opts.ports }}", "[1]"},
	})
}

func TestDNSCheck(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	check(t, newHost(nil, nil), [][2]string{{"{{ '127.0.0.1'|dns_check(" + port + ") }}", "127.0.0.1"}})
}

func TestOtherFiles(t *testing.T) {
	h := newHost(nil, map[string]string{
		"app/map.jinja":  "\ufeff{% set seen = [] %}{% set local = outer|d('none') %}{% macro dir() %}{{ tpldir }}{% endmacro %}",
		"app/data.yaml":  "port: {{ 40 * 2 }}\r\n",
		"lib/uses.jinja": "{% include './near.txt' %}",
		"lib/near.txt":   "near\n",
		"base.txt":       "<{% block a %}base{% endblock %}{{ extra }}>",
	})
	check(t, h, [][2]string{
		{"{% set outer = 1 %}{% from './map.jinja' import local as a %}{% from './map.jinja' import local with context %}{{ a }} {{ local }}", "none 1"},
		{"{% import 'app/map.jinja' as a %}{% import 'app/map.jinja' as b %}{% do a.seen.append(1) %}{{ b.seen }} {{ b.dir() }}", "[1] app"},
		{"{% import_yaml 'app/data.yaml' as d %}{{ d }}", "{'port': 80}"},
		{"{% include 'lib/uses.jinja' %}{% include 'gone' ignore missing %}{% include ['gone', 'lib/near.txt'] %}", "nearnear"},
		{"a{% extends 'base.txt' %}b{% set extra = 1 %}{% block a %}[{{ super() }}]{% endblock %}", "a<[base]1>"},
	})
	if files := h.Files.(*tree); files.reads != len(files.files) {
		t.Errorf("one job read %d files %d times", len(files.files), files.reads)
	}
}

func TestSettings(t *testing.T) {
	trimming := value.NewDict("trim_blocks", true, "lstrip_blocks", true, "variable_start_string", "<<", "variable_end_string", ">>")
	check(t, newHost(value.NewDict("jinja_sls_env", trimming, "allow_undefined", true), nil), [][2]string{
		{"  {% if true %}\n  {{ x }}<< unset >>\n  {%+ endif %}\nend\n", "  {{ x }}\n  end\n"},
	})
}

func TestErrorsNameThePlace(t *testing.T) {
	h := newHost(nil, map[string]string{"lib": "\n\n{% macro m() %}{{ unset }}{% endmacro %}", "self": "{% include 'self' %}", "bad": "\n[1"})
	for _, c := range [][2]string{
		{"\n{{ a b }}", "main.sls, line 2: Jinja syntax error: expected the end of the tag, not 'b'"},
		{"\n{% if 1 %}\n\n", "line 2: Jinja syntax error: this tag has no 'endif'"},
		{"{% for a in b %}\n{% endif %}", "line 2: Jinja syntax error: unknown tag 'endif'; the innermost open tag needs 'endfor'"},
		{"\n{{ 'open }}\n\n", "line 2: Jinja syntax error: this {{ is never closed"},
		{"{{ 1 ? 2 }}", "unexpected character '?'"},
		{"{% set a = [1,\n grains.nope.x] %}", "line 2: Jinja variable 'dict object' has no attribute 'nope'"},
		{"{% from 'lib' import m %}\n{{ m() }}", "lib, line 3: Jinja variable 'unset' is undefined"},
		{"{% from 'lib' import m %}\n{{ m() }}", "reached from main.sls, line 2"},
		{"{% import_yaml 'bad' as x %}", "bad (as rendered), line 2"},
		{"{% include '../../outside' %}", "no such template"},
		{"{{ salt['no.such']() }}", "'no.such' is not available"},
		{"{{ 1|nope }}", "no filter named 'nope'"},
		{"{{ 1|json_query('a.[') }}", "invalid JMESPath query"},
		{"{% include 'self' %}", "more than 1000 deep"},
		{"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "more than 1000 deep"},
		{"{{ " + strings.Repeat("(", 5000) + "1" + strings.Repeat(")", 5000) + " }}", "2000 levels"},
		{"{{ 1" + strings.Repeat("+1", 5000) + " }}", "2000 levels"},
		{"{{ 'ab' * 10**9 }}", "128 MiB"},
		{"{{ 9 ** 999999 }}", "bits"},
		{"{{ range(100001) }}", "100000 items"},
		{"{% set l = [] %}{% do l.append(l) %}{{ l }}", "contains itself"},
		{"{% set d = {} %}{% do d.update(v=d.values()) %}{{ d }}", "contains itself"},
		{"{% set n = namespace() %}{% set n.n = n %}{{ n }}", "contains itself"},
	} {
		if _, err := text(t.Context(), h, c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.60q gave %.300v; want %q", c[0], err, c[1])
		}
	}
}

func TestRunawayWorkEnds(t *testing.T) {
	h := newHost(value.NewDict("template_max_steps", 1000), nil)
	for template, want := range map[string]string{
		"{% set l = [1] %}{% for i in l %}{% do l.append(i) %}{% endfor %}":                                           "template_max_steps",
		"{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(50) }}":                                     "template_max_steps",
		"{% set n = namespace(t=()) %}{% for i in range(50) %}{% set n.t = (n.t, n.t) %}{% endfor %}{{ n.t == n.t }}": "128 MiB",
	} {
		if _, err := text(t.Context(), h, template); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %.200v", template, err)
		}
	}
}

func TestCancellingEndsALoop(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := text(ctx, newHost(nil, nil), "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestPipes(t *testing.T) {
	h := newHost(value.NewDict("renderer_blacklist", value.NewList("py")), nil)
	*host.Part[render.Renderers](h.Machine) = render.Renderers{
		"wrap": func(_ context.Context, r *render.Run, input any) (any, error) {
			return value.NewDict(r.Args, input), nil
		},
	}
	for source, want := range map[string]string{
		"a: {{ 1 + 1 }}":                     "{'a': 2}",
		"\ufeff#!yaml\r\na: '{{ b }}'\r\n":   "{'a': '{{ b }}'}",
		"#!json_jinja\n[{{ 1 }}]":            "[1]",
		"#!jinja | yaml | wrap top\n- {{1}}": "{'top': [1]}",
		"{# nothing #}":                      "{}",
		"#!mako|yaml\n":                      "f, line 1: natron does not support the renderer 'mako'",
		"#!py\n":                             "f, line 1: renderer_whitelist or renderer_blacklist forbids the renderer 'py'",
		"#!yaml|jinja\n":                     "f: the pipe gives a dict to a renderer that reads text",
	} {
		data, err := render.Data(t.Context(), h.View, render.Source{Name: "f", Text: source})
		got := value.Repr(data)
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), "\n")
		}
		if got != want {
			t.Errorf("%q gave %s; want %s", source, got, want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, c := range recorded(f) {
		for part := range strings.SplitAfterSeq(c[0], "}} ") {
			f.Add(part)
		}
	}
	f.Fuzz(func(t *testing.T, template string) {
		if slices.ContainsFunc([]string{"file", "uid", "dns", "http"}, func(word string) bool { return strings.Contains(template, word) }) {
			t.Skip("such filters ask the machine or its network")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := text(ctx, newHost(nil, nil), template)
		_, crashed := errors.AsType[runtime.Error](err)
		if fault, ok := errors.AsType[*value.SourceError](err); crashed || err != nil && (!ok || fault.Line == 0) {
			t.Fatalf("the error is an accident, or has no line: %v", err)
		}
	})
}

func BenchmarkLoop(b *testing.B) {
	h := newHost(nil, nil)
	for b.Loop() {
		if _, err := text(b.Context(), h, `{% for i in range(2000) %}
user{{ i }}:
  file.managed:
    - name: /home/{{ grains.id ~ i }}/{{ 'rc'|upper }}
    - mode: {{ 600 if i is odd else pillar.get('mode', 644) }}
{% endfor %}`); err != nil {
			b.Fatal(err)
		}
	}
}
