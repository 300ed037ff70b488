package source

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Encoding finds a Unicode or single-byte text encoding by its name in Python.
func Encoding(name string) (encoding.Encoding, error) {
	plain := strings.NewReplacer("-", "", "_", "", " ", "", "ibmcodepage", "cp", "windows", "cp")
	key := func(name string) string { return plain.Replace(plain.Replace(strings.ToLower(name))) }
	switch key(name) {
	case "", "utf8":
		return encoding.Nop, nil
	case "utf8sig":
		return unicode.UTF8BOM, nil
	case "utf16":
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), nil
	case "utf16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil
	case "utf16be":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil
	case "utf32":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), nil
	case "latin1", "latin":
		return charmap.ISO8859_1, nil
	}
	for _, candidate := range charmap.All {
		if key(fmt.Sprint(candidate)) == key(name) {
			return candidate, nil
		}
	}
	return nil, fmt.Errorf("natron does not support the encoding '%s'", name)
}
