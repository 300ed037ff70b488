package mount

import (
	"path"
	"testing"

	"natron/internal/module"
)

func FuzzEntryReadsBack(f *testing.F) {
	f.Add("//server/my share", `/mnt/a #b\040`)
	f.Add("#device", "/mnt/no\u00a0break")
	f.Fuzz(func(t *testing.T, device, point string) {
		if device == "" || module.CheckLine(device+point) != nil {
			t.Skip()
		}
		want := entry{device, path.Clean(point), "cifs", "ro", "0", "2"}
		if got, ok := parseEntry(want.String()); !ok || got != want {
			t.Fatalf("%q reads back as %q", want, got)
		}
	})
}
