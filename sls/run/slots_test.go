package run

import (
	"fmt"
	"testing"

	"natron/internal/value"
)

func TestParseSlot(t *testing.T) {
	for text, want := range map[string]string{
		`a.b()`:                        `a.b [] {} "" ""`,
		`a.b( /x/y , two words )`:      `a.b ['/x/y', 'twowords'] {} "" ""`,
		`a.b('id -u, (x)', "it\"s\n")`: `a.b ['id -u, (x)', 'it"s\\n'] {} "" ""`,
		`a.b('', k = v=w, l=[1,2])`:    `a.b [''] {'k': 'v=w', 'l': '[1,2]'} "" ""`,
		`a.b('~').c.0 ~ /x ~y`:         `a.b ['~'] {} "c.0" "/x ~y"`,
		`a.b`:                          "error",
		`a.b('x)`:                      "error",
	} {
		got := "error"
		if s, err := parseSlot(text); err == nil {
			got = fmt.Sprintf("%s %s %s %q %q", s.function, value.Repr(value.NewList(s.args.Positional...)), value.Repr(s.args.Named), s.path, s.suffix)
		}
		if got != want {
			t.Errorf("%s gives %s, not %s", text, got, want)
		}
	}
}

func FuzzParseSlot(f *testing.F) {
	f.Add(`a.b('x\'', k=[1,2]).c ~ d`)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseSlot(text); err == nil && len(s.args.Positional)+s.args.Named.Len() > len(text) {
			t.Errorf("%q has more arguments than bytes", text)
		}
	})
}
