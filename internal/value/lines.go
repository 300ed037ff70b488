package value

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// Lines yields each line of text and what ends it, where Python's str.splitlines would split.
func Lines(text string) iter.Seq2[string, string] {
	return func(yield func(line, end string) bool) {
		for rest := text; rest != ""; {
			end := strings.IndexFunc(rest, endsLine)
			if end < 0 {
				end = len(rest)
			}
			_, size := utf8.DecodeRuneInString(rest[end:])
			if strings.HasPrefix(rest[end:], "\r\n") {
				size++
			}
			if !yield(rest[:end], rest[end:end+size]) {
				return
			}
			rest = rest[end+size:]
		}
	}
}

func endsLine(r rune) bool {
	return '\n' <= r && r <= '\r' || 0x1c <= r && r <= 0x1e || r == 0x85 || r == 0x2028 || r == 0x2029
}
