package serial

import (
	"testing"

	"natron/internal/value"
)

func TestTOMLIsWrittenAsPythonDoesAndReadBack(t *testing.T) {
	const want = `z = "a \"b\"\né"
"a b" = 1
[[srv]]
n = 1

[srv.tls]
k = "v"
[[srv]]

[[srv.sub]]
m = 2

[db]
on = true
ports = [ 1, 2,]
grid = [ [ "a",], [],]

[empty]

[last]
f = 1.5

[db.deep.x]
y = 1e-7
`
	data, err := Read("json", "data", `{"z": "a \"b\"\n\u00e9", "db": {"on": true, "deep": {"x": {"y": 1e-07}}, "ports": [1, 2], "grid": [["a"], []]}, "a b": 1, "empty": {}, "srv": [{"n": 1, "tls": {"k": "v"}}, {"sub": [{"m": 2}]}], "last": {"f": 1.5}}`)
	if err != nil {
		t.Fatal(err)
	}
	if text, err := Write("toml", data, nil); text != want || err != nil {
		t.Errorf("got %v and\n%s", err, text)
	}
	again, err := Read("toml", "data", want)
	if text, _ := Write("toml", again, nil); !value.Equal(again, data) || text != want || err != nil {
		t.Errorf("read back %s, %v", value.Repr(again), err)
	}
}
