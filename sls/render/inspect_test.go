package render_test

import (
	"fmt"
	"testing"

	"natron/sls/render"
)

func TestInspect(t *testing.T) {
	found := render.Inspect(render.Source{Name: "f", Path: "app/init.sls", Text: `#!jinja|mako
{% from './map.jinja' import m %}{% include 'extra' ignore missing %}{% include m %}
{% macro a() %}{{ salt['cmd.run']('x')|nope }}{% endmacro %}
{% if 'zfs.list' in salt and 1 is shiny %}{{ salt.zfs.list(pillar.get('a:b')) }}{% endif %}`})
	got := fmt.Sprint(found.Renderers, found.Imports, found.Functions, found.PlainKeys)
	want := "[{mako 1 false}] [{app/map.jinja 2 false} {extra 2 true}] [{cmd.run 3 false} {zfs.list 4 true}] [{a:b 4 false}]"
	if got != want {
		t.Errorf("got %s", got)
	}
	if len(found.Errors) != 2 || found.Errors[0].Line != 3 || found.Errors[1].Line != 4 {
		t.Errorf("got the errors %v", found.Errors)
	}
}

func TestInspectJudgesYAMLOnlyWithoutTags(t *testing.T) {
	for text, errors := range map[string]int{"a: 1\na: 2": 1, "a: {{ b }}: [": 0, "a: {{ b": 1, "a: 1": 0} {
		if found := render.Inspect(render.Source{Text: text}); len(found.Errors) != errors {
			t.Errorf("%q gave %v", text, found.Errors)
		}
	}
}
