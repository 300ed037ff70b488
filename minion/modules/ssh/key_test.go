package ssh

import "testing"

func TestParseKey(t *testing.T) {
	for line, want := range map[string]key{
		"ssh-rsa AAAA":                   {enc: "ssh-rsa", material: "AAAA"},
		"  ssh-rsa\tAAAA  ann at home\r": {"", "ssh-rsa", "AAAA", "ann at home"},
		`command="a \" ssh-rsa BBBB",no-pty sk-ssh-ed25519@openssh.com AAAA x`: {`command="a \" ssh-rsa BBBB",no-pty`, "sk-ssh-ed25519@openssh.com", "AAAA", "x"},
		"ssh-gateway,10.0.0.1 ssh-rsa AAAA":                                    {"ssh-gateway,10.0.0.1", "ssh-rsa", "AAAA", ""},
	} {
		if got, ok := parseKey(line); !ok || got != want {
			t.Errorf("%q gives %#v", line, got)
		}
	}
	for _, line := range []string{"", "# ssh-rsa AAAA", "#ssh-rsa AAAA", "@revoked host ssh-rsa AAAA", "ssh-rsa"} {
		if _, ok := parseKey(line); ok {
			t.Errorf("%q was taken for a key", line)
		}
	}
}

func TestOptionsCannotHideAnotherKey(t *testing.T) {
	for _, option := range []string{"no-pty ssh-rsa BBBB", `from="a`} {
		if _, err := (keyDetails{Enc: "rsa", Options: []string{option}}).key("AAAA"); err == nil {
			t.Errorf("%q was accepted", option)
		}
	}
}
