package output

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Color is the sequence that switches a terminal to a colour.
type Color string

// Salt's colours.
const (
	DarkGray     Color = "\x1b[0;1;30m"
	Red          Color = "\x1b[0;31m"
	LightRed     Color = "\x1b[0;1;31m"
	Green        Color = "\x1b[0;32m"
	LightGreen   Color = "\x1b[0;1;32m"
	Yellow       Color = "\x1b[0;33m"
	LightYellow  Color = "\x1b[0;1;33m"
	Blue         Color = "\x1b[0;34m"
	LightBlue    Color = "\x1b[0;1;34m"
	Magenta      Color = "\x1b[0;35m"
	LightMagenta Color = "\x1b[0;1;35m"
	Cyan         Color = "\x1b[0;36m"
	LightCyan    Color = "\x1b[0;1;36m"
	LightGray    Color = "\x1b[0;37m"
	White        Color = "\x1b[0;1;37m"
	Reset        Color = "\x1b[0;0m"
)

// Code returns the sequence for c, or nothing if colour is off.
func (o Options) Code(c Color) string {
	if !o.Color {
		return ""
	}
	return string(c)
}

// Paint returns text, made [Options.Safe], in a colour.
func (o Options) Paint(c Color, text string) string { return o.Code(c) + o.Safe(text) + o.Code(Reset) }

// Safe is [Defuse], unless the operator has set strip_colors to False.
func (o Options) Safe(text string) string {
	if o.Config.Get("strip_colors") == false {
		return text
	}
	return Defuse(text)
}

// Defuse replaces each control character but tabs and line ends with "?", so that text from a minion can neither
// command a terminal nor hide what was printed before it.
func Defuse(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, drivesTerminal) {
		return text
	}
	var safe strings.Builder
	for i, r := range text {
		if drivesTerminal(r) && !strings.HasPrefix(text[i:], "\r\n") {
			r = '?'
		}
		safe.WriteRune(r)
	}
	return safe.String()
}

func drivesTerminal(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
