package pattern

import (
	"fmt"
	"testing"
)

func TestSubFollowsPython(t *testing.T) {
	for _, c := range []struct {
		expr                    string
		flags                   Flags
		replacement, text, want string
	}{
		{`(?P<first>a)(b)`, 0, `\2\g<first>\g<0>$1\t`, "ab", "baab$1\t"},
		{`(?P<q>['"]).*?(?P=q)`, 0, "S", `x "a'b" y`, "x S y"},
		{`[]\_a-]`, 0, "", "a]_-b", "b"},
		{`[a-c-[]`, 0, ".", "b-[d", "...d"},
		{`x{,2}y`, 0, "-", "xxxy", "x-"},
		{`a{`, 0, "-", "a{", "-"},
		{`b\Z`, 0, "-", "b\n", "b\n"},
		{`b$`, 0, "-", "b\n", "-\n"},
		{`^(?i:k)=.`, Multiline | DotAll, "-", "a\nK=\n", "a\n-"},
		{`(?x) a \  b # note`, 0, "-", "a b", "-"},
		{`\w+`, 0, "-", "né x", "- -"},
		{`\w+`, ASCII, "-", "né x", "-é -"},
		{`a++a`, 0, "-", "aaa", "aaa"},
		{`(?<=ü)(x)?y`, 0, `[\1]`, "\xffüy", "\xffü[]"},
		{`x*`, 0, "-", "axb", "-a--b-"},
		{Escape("a.b [c]"), 0, "-", "a.b [c]", "-"},
	} {
		re, err := Regexp(c.expr, c.flags)
		if err != nil {
			t.Error(err)
		} else if got, _, err := re.Sub(c.replacement, c.text, 0); got != c.want || err != nil {
			t.Errorf("%s on %q gave %q, %v; want %q", c.expr, c.text, got, err, c.want)
		}
	}
}

func TestAnchorsCountsAndGroups(t *testing.T) {
	re, err := Regexp(`(,)|;`, 0)
	if err != nil {
		t.Fatal(err)
	}
	start, _ := re.Match("a;")
	anywhere, _ := re.Search("é;")
	whole, _ := re.FullMatch(";\n")
	parts, _ := re.Split("a,b,c", 1)
	_, _, err = re.Sub(`\2`, "", 0)
	got := fmt.Sprint(start, whole, anywhere.Start, anywhere.Groups(), parts, err)
	if want := "<nil> <nil> 2 [<nil>] [a , b,c] invalid replacement: there is no group 2"; got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzRegexp(f *testing.F) {
	for _, expr := range []string{`(`, `a)`, `[a`, `\q`, `(?P=x)`, `(?z)`, `*`, `\`} {
		if _, err := Regexp(expr, 0); err == nil {
			f.Errorf("%s was accepted", expr)
		}
		f.Add(expr)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Regexp(text, 0)
		re, err := Regexp(Escape(text), Verbose)
		if err != nil {
			t.Fatal(err)
		}
		if m, err := re.FullMatch(text); m == nil {
			t.Fatalf("%q does not match itself when escaped: %v", text, err)
		}
	})
}
