package compile_test

import (
	"strings"
	"testing"

	"natron/internal/value"
	"natron/sls/compile"
	"natron/sls/top"
)

func chunksOf(text string) ([]compile.Chunk, error) {
	data, err := value.ParseYAML("s", text, true)
	if err != nil {
		return nil, err
	}
	high, err := compile.HighOfData(&top.File{Env: "base", SLS: "s", Path: "s.sls", Text: text}, data)
	if err != nil {
		return nil, err
	}
	return high.Chunks()
}

// examples gives, for an SLS, each chunk's name, function and arguments, or a part of the error.
func examples() map[string]string {
	return map[string]string{
		"{a: {m.f: [order: last]}, b: {m.f: [order: -1]}, c: m.f, d: {m.f: [order: 1.5]}}": "c f {}; d f {}; b f {}; a f {}",
		"a: {m.f: [{order: 1}, {names: [y, x, y, {z: [k: 1]}]}]}":                          "y f {}; x f {}; z f {'k': 1}",
		"{a: {m.f: &l [k: 1]}, b: {m.g: *l}}":                                              "a f {'k': 1}; b g {'k': 1}",
		"{a: {m.f: [name: 80]}}":                                                           "a f {}",
		"{a: {m.f: [name: x]}, extend: {x: {m.g: [k: 1]}}}":                                "x g {'k': 1}",
		"{a: {m.f: [names: [x, y]]}, extend: {a: {m: [name: z]}}}":                         "z f {}",
		"{a: {m.f: [onfail: &l [x]]}, b: {m.f: [onfail: *l]}, extend: {a: {m: [onfail: [y]]}}}": "a f {'onfail': ['x', 'y']}; " +
			"b f {'onfail': ['x']}",
		"{a: {m.f: [watch_in: {m: x}]}, b: {m.f: [name: x]}}": "a f {'watch_in': {'m': 'x'}}; x f {'watch': [{'m': 'a'}]}",
		"{a: {m.f: [{k: 1}, {require: [c]}]}, b: {m.f: [use: [a]]}}": "a f {'k': 1, 'require': ['c']}; " +
			"b f {'use': ['a'], 'k': 1}",
		"{a: m.f, b: m.f, exclude: [id: a]}": "b f {}",

		"a:\n  m.f:\n    - require:\n      - m.f: b\n":                 "line 3: ID 'a': require takes a module, not a function",
		"a:\n  m.f:\n    - k 1\n":                                      "line 1: ID 'a': 'm' must name one function",
		"\ufeffb: m.f\r\n'a':\r\n  m.f:\r\n    - names: x\r\n":         "line 4: ID 'a': names must be a list",
		"a: {m.f: [require: [m: b]]}\nb: {m.f: [watch: [m: a]]}":       "line 2: ID 'b': recursive requisite",
		"a: m.f\nextend:\n  b:\n    m: []\n":                           "line 3: cannot extend 'b'",
		"a: {m.f: [require: [{m: [b]}]]}":                              "each item of require must be an ID",
		"a:\n  m.f: {k: 1}\n":                                          "must be a list, each beginning with a dash",
		"a: {m.f: [names: [{x: [1]}]]}":                                "each of names must be a name",
		"{a: {m.f: [name: x]}, b: {m.f: [name: x]}, extend: {x: m.g}}": "2 states of this run have that ID or name",
	}
}

func TestChunks(t *testing.T) {
	for text, want := range examples() {
		chunks, err := chunksOf(text)
		var got []string
		for _, c := range chunks {
			got = append(got, c.Name+" "+c.Function+" "+value.Repr(c.Args))
		}
		if err == nil && strings.Join(got, "; ") != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %s %v\nwant %s", text, strings.Join(got, "; "), err, want)
		}
	}
}

// Whatever compiles can be stored and read back.
func FuzzChunks(f *testing.F) {
	for text := range examples() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		chunks, err := chunksOf(text)
		if err != nil {
			return
		}
		again, err := compile.ChunksOf(value.From(chunks))
		if err != nil {
			t.Fatal(err)
		}
		for i := range chunks {
			if chunks[i].Tag() != again[i].Tag() || value.Repr(chunks[i].Args) != value.Repr(again[i].Args) {
				t.Errorf("%s became %s", value.Repr(chunks[i].Value()), value.Repr(again[i].Value()))
			}
		}
	})
}
