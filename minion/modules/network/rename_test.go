package network

import "testing"

func TestRenamedHosts(t *testing.T) {
	const before = "# old\n127.0.0.1  localhost\n127.0.1.1 old.test old # me\r\n10.0.0.1 older\n"
	const after = "# old\n127.0.0.1  localhost\n127.0.1.1\tnew.test old # me\r\n10.0.0.1 older\n"
	if got := renamed(before, []string{"old.test", "old", "localhost"}, "new.test"); got != after {
		t.Errorf("got %q", got)
	}
}
