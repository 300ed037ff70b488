package output

import (
	"strings"
	"testing"

	"natron/internal/value"
)

func TestLayouts(t *testing.T) {
	const long = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	for _, c := range []struct {
		outputter, data string
		options         Options
		want            string
	}{
		{"", `{m: {z: 1, a: ["x\ny", [~], {k: ""}]}}`, Options{},
			"m:\n    ----------\n    a:\n        - x\n          y\n        |_\n          - None\n        |_\n          ----------\n          k:\n    z:\n        1"},
		{"nested", `{m: [a, 1]}`, Options{Color: true, Failed: true},
			"\x1b[0;31mm\x1b[0;0m:\n    \x1b[0;32m- a\x1b[0;0m\n    \x1b[0;1;33m- 1\x1b[0;0m"},
		{"nested", `"\e[1m"`, Options{Config: value.NewDict("strip_colors", false)}, "\x1b[1m"},
		{"json", `{m: [é]}`, Options{}, "{\n    \"m\": [\n        \"é\"\n    ]\n}"},
		{"json", `{m: [1]}`, Options{Indent: new(0)}, "{\n\"m\": [\n1\n]\n}"},
		{"json", `{m: "\x9b"}`, Options{Indent: new(-1)}, `{"m": "\u009b"}`},
		{"yaml", `{m: {b: 1, a: [x]}}`, Options{Indent: new(4)}, "m:\n    a:\n    - x\n    b: 1"},
		{"yaml", `{m: [x]}`, Options{Indent: new(-1)}, "{m: [x]}"},
		{"txt", `{m: "a\r\nb", n: {k: ~}}`, Options{}, "m: a\nm: b\nn: {'k': None}"},
		{"raw", `{m: [yes]}`, Options{}, "{'m': [True]}"},
		{"quiet", `{m: 1}`, Options{}, ""},
		{"newline_values_only", `{m: [a, 1], n: b}`, Options{}, "a\n1\nb"},
		{"no_return", `{m: gone}`, Options{Color: true}, "\x1b[0;36mm\x1b[0;0m:\n\x1b[0;31m    gone\x1b[0;0m"},
		{"key", `{minions_pre: {c: 'aa:bb'}, minions: [b, a]}`, Options{}, "Accepted Keys:\na\nb\nUnaccepted Keys:\nc:  aa:bb"},
		{"key", `{other: 1}`, Options{}, "other:\n    1"},
		{"pprint", `{z: [` + long + `, ` + long + `], a: 1}`, Options{}, "{'a': 1,\n 'z': ['" + long + "',\n       '" + long + "']}"},
		{"pprint", long + " " + long, Options{}, "('" + long + " '\n '" + long + "')"},
		{"table", `[{first_name: al, n: 1}]`, Options{Config: value.NewDict("out.table.separate_rows", false)},
			"    | First Name | N |\n    ------------------\n    |     al     | 1 |"},
		{"profile", `{m: {'a_|-b_|-c_|-d': {name: c, duration: 1.5}}}`, Options{Config: value.NewDict("out.table.row_delimiter", "")},
			"    \n    | name | mod.fun | duration (ms) |\n    \n    |  c   |   a.d   |        1.5000 |"},
	} {
		data, err := value.ParseYAML("test", c.data, false)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Format(c.outputter, data, c.options); got != c.want || err != nil {
			t.Errorf("%s of %s:\n got %q, %v\nwant %q", c.outputter, c.data, got, err, c.want)
		}
	}
}

func TestUnknownOutputter(t *testing.T) {
	if _, err := Format("pony", 1, Options{}); err == nil || !strings.Contains(err.Error(), "'pony'") {
		t.Errorf("got %v", err)
	}
}

func TestDataThatContainsItself(t *testing.T) {
	ring := value.NewDict()
	ring.Put("m", ring)
	for _, name := range []string{"nested", "json", "pprint", "raw", "table", "no_return", "txt"} {
		if _, err := Format(name, ring, Options{}); err == nil {
			t.Errorf("%s gave no error", name)
		}
	}
}

func FuzzNoControlReachesTheTerminal(f *testing.F) {
	f.Add("\x1b]0;title\x07 a\rb \u009b2J \x9b \b\x0e\x7f")
	f.Fuzz(func(t *testing.T, text string) {
		shapes := []any{
			text,
			value.NewDict(text, text),
			value.NewDict(text, value.NewDict(text, []any{text, value.Bytes(text)})),
			value.NewDict("minions", []string{text}, "local", value.NewDict(text, text)),
			value.NewDict(text, value.NewDict("a_|-"+text+"_|-"+text+"_|-"+text, value.NewDict(
				"name", text, "__id__", text, "__run_num__", 0, "result", false, "comment", text, "changes", value.NewDict(text, text)))),
		}
		for _, name := range Names() {
			for _, data := range shapes {
				got, _ := Format(name, data, Options{})
				if Defuse(got) != got {
					t.Errorf("%s let a control through: %q", name, got)
				}
			}
		}
	})
}
