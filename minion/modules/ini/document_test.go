package ini

import (
	"testing"

	"natron/internal/value"
)

func FuzzAnUpdateSettles(f *testing.F) {
	f.Add("\uFEFFtop=1\r\n[s]\r\n  a = 1\r\n    more\r\n;b = 2", "s", "b", "new")
	f.Add("[t]\n  x = 1\n[s]\n  loose words\n", "s", "a", "1\n    2")
	f.Add("[s]\na = 1\n", "t", "x", "")
	f.Fuzz(func(t *testing.T, text, section, key, v string) {
		d := parse(text, "=", false)
		if d.String() != text {
			t.Fatalf("read back as %q", d)
		}
		wanted := value.NewDict(section, value.NewDict(key, v))
		if _, err := d.update(wanted, false); err != nil {
			return
		}
		if changes, err := parse(d.String(), "=", false).update(wanted, false); err != nil || changes.Len() > 0 {
			t.Errorf("%q still needs %s, %v", d, value.Repr(changes), err)
		}
	})
}
