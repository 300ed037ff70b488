package host

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
)

// Mode is an argument that gives permissions in octal digits: 644, '0644' or '0o644'. The zero Mode was not given.
type Mode struct {
	Perm  fs.FileMode // with the set-id and sticky bits
	Given bool        // Perm holds a mode
	Keep  bool        // the word "keep": take the source's mode
}

// specialBits lists Go's forms of the octal bits 1000, 2000 and 4000.
func specialBits() [3]fs.FileMode { return [3]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} }

// ParseArg implements [module.Parser].
func (m *Mode) ParseArg(v any) error {
	text := strings.ToLower(strings.Trim(value.Str(v), `"' `))
	if text == "keep" || text == "" {
		*m = Mode{Keep: text == "keep"}
		return nil
	}
	bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	if err != nil {
		return module.WrongType("a mode in octal digits, such as 0644", v)
	}
	*m = Mode{Perm: fs.FileMode(bits) & fs.ModePerm, Given: true}
	for i, special := range specialBits() {
		if bits&(0o1000<<i) != 0 {
			m.Perm |= special
		}
	}
	return nil
}

// Pointer returns the permissions for [WriteOptions], or nil if none were given.
func (m Mode) Pointer() *fs.FileMode {
	if !m.Given {
		return nil
	}
	return &m.Perm
}

// ModeText prints permissions as Salt does: "0644", "2775".
func ModeText(mode fs.FileMode) string {
	bits := uint32(mode.Perm())
	for i, special := range specialBits() {
		if mode&special != 0 {
			bits |= 0o1000 << i
		}
	}
	return fmt.Sprintf("%04o", bits)
}
