package bus

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"natron/internal/pattern"
)

func TestAnyTagEscapesToASubjectAndBack(t *testing.T) {
	valid := regexp.MustCompile(`^ev(\.[A-Za-z0-9_=-]{1,200}){1,4}$`)
	rapid.Check(t, func(t *rapid.T) {
		tag := strings.Join(rapid.SliceOfN(rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 90), func(b []byte) string { return string(b) }), 1, 6).Draw(t, "tag"), "/")
		if got := unescapePath(escapePath(tag)); got != tag {
			t.Fatalf("%q came back as %q", tag, got)
		}
		if !valid.MatchString(subjectOf(tag)) {
			t.Fatalf("%q has the subject %q", tag, subjectOf(tag))
		}
	})
}

func TestFiltersMissNoMatchingTag(t *testing.T) {
	words := func(choices ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(choices), 1, 11), func(s []string) string { return strings.Join(s, "") })
	}
	rapid.Check(t, func(t *rapid.T) {
		globs := rapid.SliceOfN(words("a", "a", "/", "/", "/", ".", "*", "?"), 1, 3).Draw(t, "globs")
		filler := words("a", "/", ".").Draw(t, "filler")
		tag := strings.NewReplacer("*", filler, "?", filler[:1]).Replace(globs[0])
		filters := filtersOf(globs)
		if !pattern.Glob(globs[0], tag) || !slices.ContainsFunc(filters, func(f string) bool { return covers(f, subjectOf(tag)) }) {
			t.Fatalf("%q miss %q", filters, tag)
		}
	})
}

func TestHeadersComeBack(t *testing.T) {
	cause, from := Cause{7, 3, 2, "rule one/ü"}, Sender{FromClassic, "web1.example.com"}
	if got := parseCause(cause.header()); got != cause {
		t.Errorf("%v came back as %v", cause, got)
	}
	if got := parseSender(from.header()); got != from {
		t.Errorf("%v came back as %v", from, got)
	}
}

func TestJIDsRiseAndParse(t *testing.T) {
	var jids JIDs
	last := ""
	for range 10_000 {
		jid := jids.Next()
		if _, err := ParseJID(jid); err != nil || jid <= last {
			t.Fatalf("%s after %s: %v", jid, last, err)
		}
		last = jid
	}
	for _, bad := range []string{"", "*", "2027", "2027010212000000000x", "20271302120000000000"} {
		if _, err := ParseJID(bad); err == nil {
			t.Errorf("%q passed", bad)
		}
	}
}
