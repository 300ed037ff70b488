package extension

import (
	"slices"
	"testing"
)

func TestClaimedNames(t *testing.T) {
	for _, c := range []struct {
		text string
		want []string
	}{
		{"def run():\n    return 'cmd'\n", nil},
		{"__virtualname__ = 'pkg'\n\ndef __virtual__():\n    return __virtualname__\n\ndef f():\n    return 'test'\n", []string{"pkg"}},
		{"def __virtual__():\r\n\r\n    # why\r\n    return \"svc\"\r\n\r\ndef f():\r\n    return 'test'\r\n", []string{"svc"}},
		{"__virtual_aliases__ = (\n    'a',\n    'b',\n)\ndef __virtual__(): return True\n", []string{"a", "b"}},
		{"NAME = 'far'\n__virtualname__ = NAME\ndef __virtual__(): return True\n", []string{"far"}},
	} {
		if got := claimedNames(c.text); !slices.Equal(got, c.want) {
			t.Errorf("%q claims %q, want %q", c.text, got, c.want)
		}
	}
}
