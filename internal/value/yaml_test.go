package value

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var yamlCases = [][2]string{
	{"", "None"},
	{"[yes, Off, y, ~, None, 2031-02-03]", "[True, False, 'y', None, 'None', '2031-02-03']"},
	{"[0755, -0755, 098, 0o17, 0xff, 0b101, 2_500, 00]", "[755, -493, '098', '0o17', 255, 5, 2500, 0]"},
	{"- 25:25\n- 90:90\n- 2:05.5\n- 3.20\n- 2e5\n- 2.0e+2\n- -.5\n- -.inf", "[1525, '90:90', 125.5, 3.2, '2e5', 200.0, '-.5', -inf]"},
	{"n: 123456789012345678901234567890", "{'n': 123456789012345678901234567890}"},
	{"\ufeffa: 1\r\nb: |\r\n  x\r\n  y\r\n", `{'a': 1, 'b': 'x\ny\n'}`},
	{"a:\n- b: 1\n  c:\n  - - d # note\n-\ne: {f: 'g', h: [\"i\",]}\n", "{'a': [{'b': 1, 'c': [['d']]}, None], 'e': {'f': 'g', 'h': ['i']}}"},
	{"a: one\n  two\nb: 'it''s'", `{'a': 'one two', 'b': "it's"}`},
	{"- &a {x: 1, y: 2}\n- &b {z: 3}\n- {y: 9, <<: [*a, *b]}", "[{'x': 1, 'y': 2}, {'z': 3}, {'z': 3, 'x': 1, 'y': 9}]"},
	{`[http://h/?q=1, "a\/b", 'a\/b']`, `['http://h/?q=1', 'a/b', 'a\\/b']`},
	{"%YAML 1.2\n---\n[!!str 1, !!int '2', !!binary aGk=, !!python/unicode 3]", "['1', 2, b'hi', '3']"},
}

func TestParseYAML(t *testing.T) {
	for _, c := range yamlCases {
		if v, err := ParseYAML("f", c[0], false); err != nil || Repr(v) != c[1] {
			t.Errorf("%q gave %s, %v; want %s", c[0], Repr(v), err, c[1])
		}
	}
}

func TestYAMLErrorsNameTheLine(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d]\n", i, i, i-1)
	}
	for _, c := range []struct {
		text, message string
		line          int
	}{
		{"yes: 1\nb: 2\non: 3\n", "conflicting ID", 3},
		{"a:\n  b: 1\n  c: 2\n - d\ne: 1\n", "expected key", 4},
		{"a: 1\nb: *gone\nc: 1\n", "gone", 2},
		{"a: 1\n---\nb: 2\n", "second document", 2},
		{"a: 1\nb: {{ c }}\n", "cannot be a key", 2},
		{"a:\n\tb: 1\n", "with a tab", 2},
		{"a: 1\nb:\u00a02\nc: 3\n", "no-break space", 2},
		{"a: !secret x\n", "!secret", 1},
		{"a: &a [*a]\n", "inside what it names", 1},
		{"\na: =\n", "quotes", 2},
		{strings.Repeat("[", 2000) + strings.Repeat("]", 2000), "1000 levels", 1},
		{bomb, "5 million", 21},
	} {
		_, err := ParseYAML("f", c.text, false)
		if fault, ok := errors.AsType[*SourceError](err); !ok || fault.Line != c.line || !strings.Contains(fault.Err.Error(), c.message) {
			t.Errorf("%.40q gave %v; want %q at line %d", c.text, err, c.message, c.line)
		}
	}
}

func TestYAMLLine(t *testing.T) {
	line := YAMLLines("# top\na:\n  - x\n  - 80:\n      c: 1\n")
	if got := fmt.Sprint(line("a"), line("a", 1, 80, "c"), line("a", 0, "gone"), line("gone")); got != "2 5 3 0" {
		t.Errorf("got lines %s", got)
	}
}

func TestDumpYAML(t *testing.T) {
	shared := NewList(1)
	nested := NewDict("z", NewList("no", "", 2e22), "a", NewDict("k", nil))
	for _, c := range []struct {
		v    any
		o    YAMLOptions
		want string
	}{
		{nested, YAMLOptions{}, "a:\n  k: null\nz:\n- 'no'\n- ''\n- 2.0e+22\n"},
		{nested, YAMLOptions{Flow: true}, "{a: {k: null}, z: ['no', '', 2.0e+22]}\n"},
		{nested, YAMLOptions{FlowLeaves: true, KeepOrder: true}, "z: ['no', '', 2.0e+22]\na: {k: null}\n"},
		{NewDict("a", shared), YAMLOptions{IndentLists: true, ExplicitStart: true}, "---\na:\n  - 1\n"},
		{NewList(shared, shared), YAMLOptions{Flow: true}, "[&id001 [1], *id001]\n"},
		{NewDict("k", "aaaa bbbb cccc"), YAMLOptions{Width: 8}, "k: aaaa bbbb\n  cccc\n"},
		{NewList("a\nb", "ü\t", Bytes("hi")), YAMLOptions{ASCII: true}, "- 'a\n\n  b'\n- \"\\xFC\\t\"\n- !!binary |\n  aGk=\n"},
	} {
		if got, err := DumpYAML(c.v, c.o); got != c.want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", Repr(c.v), got, err, c.want)
		}
	}
}

func drawData(t *rapid.T, depth int) any {
	text := rapid.StringOf(rapid.RuneFrom([]rune("a1 :#-'\"\n\t\\,[{é😀?.")))
	switch rapid.IntRange(0, min(5, 6-depth)).Draw(t, "kind") {
	case 0:
		return rapid.SampledFrom([]any{nil, true, -3, 0.25, 1e30}).Draw(t, "scalar")
	case 4:
		return NewList(drawData(t, depth+1), drawData(t, depth+1))
	case 5:
		return NewDict(text.Draw(t, "key"), drawData(t, depth+1), "other", drawData(t, depth+1))
	}
	return text.Draw(t, "text")
}

func TestDumpedDataReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := drawData(t, 0)
		text, _ := DumpYAML(v, YAMLOptions{Flow: rapid.Bool().Draw(t, "flow"), Width: 20})
		if back, err := ParseYAML("f", text, false); err != nil || !Equal(v, back) {
			t.Fatalf("the YAML %q read back as %s, %v", text, Repr(back), err)
		}
		data, _ := AppendJSON(nil, v, JSONOptions{ASCII: rapid.Bool().Draw(t, "ascii")})
		if back, err := ParseJSON("f", string(data)); err != nil || !Equal(v, back) {
			t.Fatalf("the JSON %q read back as %s, %v", data, Repr(back), err)
		}
	})
}

// checkSimpleReader holds the quick reader to what yaml.v3 makes of the same text.
func checkSimpleReader(t interface{ Fatalf(string, ...any) }, text string) {
	fullReader := YAMLParser{Resolve: func(YAMLScalar) (any, bool, error) { return nil, false, nil }}
	want, err := fullReader.Parse("f", text)
	if got, ok := parseSimpleYAML(text, false); ok && (err != nil || Repr(got) != Repr(want)) {
		t.Fatalf("%q gave %s; want %s, %v", text, Repr(got), Repr(want), err)
	}
}

func TestSimpleReaderAgrees(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", "b", "1", "c: ", "d:", ": ", ":", "- ", "-", "\n", "\n ", "\n  ", "\n    ", " ", " #", "#", "[", "]", "{", "}", ", ", ",",
		"'x'", `"y"`, "'", "?", "é", "---", "~",
	}), 1, 12)
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			checkSimpleReader(t, strings.Join(pieces.Draw(t, "text"), ""))
		}
	})
}

func FuzzYAML(f *testing.F) {
	for _, c := range yamlCases {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) { checkSimpleReader(t, text) })
}

func BenchmarkParseYAML(b *testing.B) {
	var text strings.Builder
	for i := range 500 {
		fmt.Fprintf(&text, "site%d:\n  file.managed:\n    - name: /etc/site%[1]d\n    - context: {port: %[1]d}\n", i)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if _, err := ParseYAML("f", text.String(), true); err != nil {
			b.Fatal(err)
		}
	}
}
