package render_test

import (
	"context"
	"testing"

	"pgregory.net/rapid"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render"
)

func react(t interface{ Fatalf(string, ...any) }, h *host.Host, template string, data *value.Dict) any {
	result, err := render.Data(context.Background(), h.View, render.Source{
		Name: "reactor", Text: template, Vars: value.NewDict("data", data), Untrusted: []string{"data"},
	})
	if err != nil {
		t.Fatalf("%s: %v", template, err)
	}
	return result
}

// Whatever way the text takes through a template, it ends as the one value of k.
func TestUntrustedTextStaysText(t *testing.T) {
	files := map[string]string{"lib": "{% set v = data.x %}", "part": "k: {{ data.x }}"}
	templates := []string{
		"k: {{ data.x }}", `k: "{{ data['x'] }}"`, "k: '{{ data.get('x') }}'", "k: |-\n  {{ data.x|indent(2) }}",
		"k: {{ data.x|json }}", "k: {{ data.x|tojson }}", "k: {{ data.x|yaml_encode }}", "k: {{ [data.x]|join }}",
		"k: {{ [data.x]|join(data.x) }}", "k: {{ ''|replace('', data.x) }}", "k: {{ unset|d(data.x) }}", "k: {{ '%s' % data.x }}",
		"{% set a, b = data.x, 1 %}k: {{ a }}", "{% for v in data.values() %}k: {{ v }}{% endfor %}",
		"{% with v = data.x %}k: {{ v }}{% endwith %}", "{% set v %}{{ data.x }}{% endset %}k: {{ v[:] }}",
		"{% macro m(key, v) %}{{ key }} {{ v }}{% endmacro %}{{ m('k:', data.x)|indent(4) }}",
		"{% macro m() %}k: {{ caller(varargs[0]) }}{% endmacro %}{% call(v) m(data.x) %}{{ v }}{% endcall %}",
		"{% macro m(v=data.x) %}k: {{ v }}{% endmacro %}{{ m() }}",
		"{% set d = {'l': []} %}{% do d.l.append(data.x) %}k: {{ d.l[0] }}",
		"{% set d = {'l': []} %}{% do d.l.append(data.x) %}{% for l in d.values() %}k: {{ l|first }}{% endfor %}",
		"{% set d = {} %}{% do d|set_dict_key_value('a', data.x) %}k: {{ d.a }}",
		"{% set d = {'a': {}} %}{% do d|set_dict_key_value('a:b', data.x) %}k: {{ d.a.b }}",
		"{% set a = {} %}{% do {'a': a}|set_dict_key_value('a:b', data.x) %}k: {{ a.b }}",
		"{% set l = [] %}{% set add = l.append %}{% do add(data.x) %}k: {{ l[0] }}",
		"{% set ns = namespace() %}{% set ns.v = data.x %}k: {{ ns.v }}",
		"{% for v in [data.x, 1] %}{% if loop.last %}k: {{ loop.previtem }}{% endif %}{% endfor %}",
		"{% from 'lib' import v %}k: {{ v }}", "{% import 'lib' as lib %}k: {{ lib.v }}", "{% include 'part' %}",
		"{% import_yaml 'part' as d %}k: {{ d.k }}", "k: {% filter string %}{{ data.x }}{% endfilter %}",
		"{{ 'k:' if data.x }} {{ salt['pillar.get']('no', data.x) }}", "#!jinja|jinja|yaml\nk: {{ data.x }}",
		"#!jinja|json\n{\"k\": {{ data.x|json }}}",
		"k: {{ pillar.event }}", "k: {{ salt['pillar.get']('event') }}", "{% set p = pillar %}k: {{ p.get('event') }}",
		"k: {{ (pillar|dictsort)[0][1] }}", "{{ pillar.own }} {{ pillar['event'] }}", "{{ salt.pillar.get('own') }} {{ data.x }}",
	}
	pieces := rapid.SampledFrom([]string{"\n", "\nadmin: true", `"`, "'", ": ", " #", "{{ 1 }}", "*a", "]", `\`, "😀", " "})
	rapid.Check(t, func(t *rapid.T) {
		x := "x" + pieces.Draw(t, "first") + pieces.Draw(t, "second")
		for _, template := range templates {
			h := newHost(nil, files)
			h.UsePillar(value.NewDict("event", x, "own", "k:"))
			render.DistrustPillar(h.View, []string{"event"})
			if got := react(t, h, template, value.NewDict("x", x)); !value.Equal(got, value.NewDict("k", x)) {
				t.Fatalf("%s gave %s", template, value.Repr(got))
			}
		}
	})
}

func TestUntrustedValuesKeepTheirTypes(t *testing.T) {
	data := value.NewDict("l", value.NewList("a, b", 2), "d", value.NewDict("n", nil), "port", "8080", "pin", "0042", "no", "off", "m", "<<")
	for template, want := range map[string]string{
		"[{{ data.l }}, {{ data.d }}, '{{ data.d }}']":                `[['a, b', 2], {'n': None}, "{'n': None}"]`,
		"[{{ data.l|join(', ') }}]":                                   "['a, b', 2]",
		"[{{ data.port }}, {{ data.pin }}, {{ data.no }}]":            "[8080, '0042', False]",
		"[{tgt: {{ data.port }}}, {match: [{{ data.no }}]}]":          "[{'tgt': '8080'}, {'match': ['off']}]",
		"id-{{ data.port }}: {{ data.d|yaml(False)|indent(2) }}":      "{'id-8080': {'n': None}}",
		"{{ data.m }}: {a: 1}":                                        "{'<<': {'a': 1}}",
		"{% set v %}{{ data.no }}{% endset %}[{{ 1 if v == 'off' }}]": "[1]",
	} {
		if got := value.Repr(react(t, newHost(nil, nil), template, data)); got != want {
			t.Errorf("%s gave %s; want %s", template, got, want)
		}
	}
}
