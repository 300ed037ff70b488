package value

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"unicode/utf8"
)

const jsonSample = `{"z": [1, -2.50, 1e2, 99999999999999999999, -Infinity], "a": "\u00fc\ud83d\ude00\/", "z2": {}, "a": null}`

func TestParseJSON(t *testing.T) {
	v, err := ParseJSON("f", "\ufeff"+jsonSample+"\r\n")
	if want := "{'z': [1, -2.5, 100.0, 99999999999999999999, -inf], 'a': None, 'z2': {}}"; err != nil || Repr(v) != want {
		t.Errorf("got %s, %v", Repr(v), err)
	}
	for text, line := range map[string]int{
		"": 1, "[1,\n]": 2, "{\n\n'a': 1}": 3, "1\n2": 2, "[01]": 1, `"\x"`: 1, `"open`: 1, strings.Repeat("[", 5000): 1,
	} {
		_, err := ParseJSON("f", text)
		if fault, ok := errors.AsType[*SourceError](err); !ok || fault.Line != line {
			t.Errorf("%.20q gave %v; want an error at line %d", text, err, line)
		}
	}
}

func TestAppendJSON(t *testing.T) {
	v := NewDict("b", Tuple{1.0, math.NaN()}, "a", "<ü😀\n\xff")
	for want, o := range map[string]JSONOptions{
		`{"b": [1.0, NaN], "a": "<ü😀\n\ufffd"}`:                          {},
		`{"a":"\u003c\u00fc\ud83d\ude00\n\ufffd","b":[1.0,NaN]}`:         {SortKeys: true, ASCII: true, HTML: true, Comma: ",", Colon: ":"},
		"{\n \"b\": [\n  1.0,\n  NaN\n ],\n \"a\": \"<ü😀\\n\\ufffd\"\n}": {Indent: 1},
	} {
		if got, err := AppendJSON(nil, v, o); string(got) != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	v.Put("self", v)
	if _, err := AppendJSON(nil, v, JSONOptions{}); !errors.Is(err, ErrTooDeep) {
		t.Errorf("a dict that holds itself gave %v", err)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(jsonSample)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := ParseJSON("f", text)
		if err != nil {
			if json.Valid([]byte(text)) && len(text) < MaxDepth {
				t.Fatalf("valid JSON was refused: %v", err)
			}
			return
		}
		data, _ := AppendJSON(nil, v, JSONOptions{})
		if back, err := ParseJSON("f", string(data)); err != nil || utf8.ValidString(text) && Repr(back) != Repr(v) {
			t.Fatalf("%s read back as %s, %v", data, Repr(back), err)
		}
	})
}
