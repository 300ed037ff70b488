package cron

import (
	"slices"
	"strings"
	"testing"

	"natron/minion/modules/internal/lines"
)

func FuzzEditsKeepOtherLines(f *testing.F) {
	f.Add("1 1 * * * by hand\n" + managedMark + "\n# note\n*\t*  * * * tabs\r\n\nA = b\nnonsense\n#DISABLED#@daily x\n# last\n")
	f.Fuzz(func(t *testing.T, text string) {
		tab := parseTable(text)
		const command = "/a/command that no input has"
		add := setJob(command, "", "", timing{Minute: "random"}, remarks{Comment: new("two\n lines")})
		if word, err := add(tab); word != "new" || err != nil {
			t.Fatal(word, err)
		}
		written := lines.Split(tab.String())
		for _, line := range lines.Split(text) {
			if !slices.Contains(written, line) && !strings.Contains(line, managedMark) && !strings.HasPrefix(line, "\ufeff") {
				t.Fatalf("%q was lost", line)
			}
		}
		if word, err := add(parseTable(tab.String())); word != "present" || err != nil {
			t.Fatalf("the job was %s again, %v, in %q", word, err, tab)
		}
	})
}
