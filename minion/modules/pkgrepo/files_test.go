package pkgrepo

import (
	"testing"

	"natron/internal/value"
	"natron/minion/modules/internal/lines"
)

func TestYumEditKeepsTheRest(t *testing.T) {
	const before = "# head\n[one]\nname=One\ngpgkey=a\n  b\n# why\nenabled = 0\n\n[two]\r\nenabled=0\r\n"
	const want = "# head\n[one]\nname=One\n# why\nenabled=1\nbaseurl=x\n [three]\n\n[two]\r\nenabled=0\r\n"
	a := managedArgs{repoArg: repoArg{Name: "one"}}
	got := a.setAll(lines.Split(before), value.NewDict().Set("gpgkey", "").Set("enabled", "1").Set("baseurl", "x\n[three]"))
	if lines.Join(got) != want || len(parseSections(got)) != 2 {
		t.Errorf("got %q", got)
	}
}

func FuzzSourceReadsBack(f *testing.F) {
	f.Add("# deb  [ arch=amd64 signed-by=/k ] http://[::1]/debian/ stable main contrib # note\r")
	f.Fuzz(func(t *testing.T, line string) {
		s, ok := parseSource(line)
		if again, _ := parseSource(s.String()); ok && again.canonical() != s.canonical() {
			t.Fatalf("%q reads back as %q", s, again)
		}
	})
}
