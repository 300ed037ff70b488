package module

import (
	"testing"

	"natron/internal/value"
)

func TestWordsAndLines(t *testing.T) {
	type args struct {
		Word  *string  `arg:"word,word"`
		Lines []string `arg:"lines,line"`
	}
	for _, c := range []struct {
		name string
		v    any
		ok   bool
	}{
		{"word", "a-b@c.d", true}, {"word", "-a", false}, {"word", "a b", false}, {"word", "a'", false}, {"word", "a\x00", false},
		{"lines", []string{"-a 'b'\tc"}, true}, {"lines", []string{"a", "b\nc"}, false}, {"lines", "a\r", false},
	} {
		if err := Bind(new(args), value.NewDict().Set(c.name, c.v)); (err == nil) != c.ok {
			t.Errorf("%s=%q gives %v", c.name, c.v, err)
		}
	}
}
