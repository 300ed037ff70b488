package value

import (
	"bytes"
	"testing"
)

func TestUnpackRefusesWhatWouldExhaustTheProcess(t *testing.T) {
	for name, data := range map[string][]byte{
		"a list of four billion": {0xdd, 0xff, 0xff, 0xff, 0xff},
		"a dict of four billion": {0xdf, 0xff, 0xff, 0xff, 0xff},
		"text of four gigabytes": {0xdb, 0xff, 0xff, 0xff, 0xff},
		"endless nesting":        bytes.Repeat([]byte{0x91}, 16<<20),
		"a dict as a key":        {0x81, 0x80, 0x01},
		"trailing bytes":         {0x01, 0x02},
	} {
		if v, err := Unpack(data); err == nil {
			t.Errorf("%s gave %v", name, v)
		}
	}
}

func TestUnpackCountsValuesAndNamesConstants(t *testing.T) {
	data := []byte("\x81\xa1a\x92\x01\xc7\x0aO\x92\xa7MISSING\xc0")
	if d, err := UnpackDictAtMost(data, 5); err != nil || Repr(d) != "{'a': [1, 'MISSING']}" {
		t.Errorf("got %s, %v", Repr(d), err)
	}
	if _, err := UnpackDictAtMost(data, 4); err == nil {
		t.Error("five values passed a limit of four")
	}
}

func FuzzUnpack(f *testing.F) {
	seed, err := Pack(NewDict("b", []any{1, -1.5, nil, true}, 7, Bytes("\xff"), Tuple{1, "a"}, uint64(1<<63)))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte("\xc7\x18N20270102T03:04:05.000006"))
	f.Add([]byte("\xc7\x0aO\x92\xa7MISSING\xc0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Unpack(data)
		if err != nil {
			return
		}
		packed, err := Pack(v)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Unpack(packed); err != nil || Repr(again) != Repr(v) {
			t.Fatalf("%s came back as %s: %v", Repr(v), Repr(again), err)
		}
	})
}
