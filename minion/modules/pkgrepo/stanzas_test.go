package pkgrepo

import (
	"slices"
	"strings"
	"testing"
)

const (
	untouched = "types: deb\r\nURIs: http://b.test/\nSuites: ./\nEnabled: no\nArchitectures: amd64\n arm64"
	inlineKey = "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n abc"
	twoSuites = "# vendor\nTypes: deb\nURIs: http://a.test\nSuites: one two\nComponents: main extra\n" + inlineKey
)

func TestStanzasAreEditedAsLines(t *testing.T) {
	stanzas := parseStanzas(strings.Split(twoSuites+"\n\n\n"+untouched, "\n"))
	entries := entriesOf(stanzas)
	want := []string{"deb http://a.test one main extra", "deb http://a.test two main extra", "# deb [arch=amd64,arm64] http://b.test/ ./"}
	if !slices.Equal(entries, want) {
		t.Fatalf("got %q", entries)
	}
	edited := []string{want[2], "deb http://a.test two main", "deb [arch+=i386 signed-by=/k.gpg] http://c.test x y"}
	text := rewriteStanzas(stanzas, edited)
	if got := strings.Join(text, "\n"); got != untouched+
		"\n\n# vendor\nTypes: deb\nURIs: http://a.test\nSuites: two\nComponents: main\n"+inlineKey+
		"\n\nTypes: deb\nURIs: http://c.test\nSuites: x\nComponents: y\nArchitectures-Add: i386\nSigned-By: /k.gpg" {
		t.Errorf("got\n%s", got)
	}
	if again := entriesOf(parseStanzas(text)); !slices.Equal(again, edited) {
		t.Errorf("read back as %q", again)
	}
}
