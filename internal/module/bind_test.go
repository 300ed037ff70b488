package module

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"natron/internal/value"
)

type sampleArgs struct {
	Name  string        `arg:"name,required"`
	Count int           `arg:"count" alias:"n" default:"3"`
	Wait  time.Duration `arg:"wait"`
	Tags  []string      `arg:"tags,commas"`
	Force *bool         `arg:"force"`
}

func TestCall(t *testing.T) {
	f := New("m", Func("f", func(_ context.Context, _ string, a sampleArgs) (string, error) {
		if a.Name == "panic" {
			panic("on purpose")
		}
		return fmt.Sprint(a.Name, " ", a.Count, a.Wait, a.Tags, a.Force != nil), nil
	}, "").Refusing("selinux").Ignoring("loglevel")).Functions[0]
	for line, want := range map[string]string{
		"a":                           "a 3 0s [] false",
		"7 '5' 2d tags=x,y force=no":  "7 5 48h0m0s [x y] true",
		"a n=1 loglevel=x selinux=no": "a 1 0s [] false",
		"a count=None wait=0.5":       "a 3 500ms [] false",
		"":                            "'name' is required",
		"a name=b":                    "'name' is given twice",
		"a count=secret":              "'count' must be a whole number; this str is not",
		"a tags=[[1]]":                "'tags' item 1 must be text",
		"a colour=red":                "unknown argument 'colour'",
		"a selinux=yes":               "natron does not support the argument 'selinux'",
		"a 1 2 3 4 5":                 "at most 5 positional arguments",
		"panic":                       "m.f failed unexpectedly: on purpose",
	} {
		args := ParseWords(strings.Fields(line), nil)
		result, err := f.Call(t.Context(), "", Unpack(args.Pack().Items))
		if got := fmt.Sprint(result.Value, err); !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

func TestWordsThatOnlyLookLikeYAMLStayText(t *testing.T) {
	for word, want := range map[string]string{
		"0644": "644", "1_000": "'1_000'", "a # b": "'a # b'", "key: value": "'key: value'", "- a": "'- a'", "|": "'|'", "[a": "'[a'",
		"{a: [1]}": "{'a': [1]}", "None": "None", "'7'": "'7'", "": "''",
	} {
		if got := value.Repr(ParseWord(word)); got != want {
			t.Errorf("%q is %s, want %s", word, got, want)
		}
	}
}
