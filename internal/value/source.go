package value

import (
	"fmt"
	"strings"
)

const contextLines = 2

// SourceError is a fault at a place in a file that a user wrote.
type SourceError struct {
	File string
	Line int    // from 1; 0 if the fault has no one line
	Text string // the text that Line counts in; if set, the message shows the lines around the fault
	Err  error
}

func (e *SourceError) Unwrap() error { return e.Err }

func (e *SourceError) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	var message strings.Builder
	fmt.Fprintf(&message, "%s, line %d: %v", e.File, e.Line, e.Err)
	number := 0
	for line := range strings.Lines(e.Text) {
		if number++; number > e.Line+contextLines {
			break
		}
		marker := " "
		if number == e.Line {
			marker = ">"
		}
		if number >= e.Line-contextLines {
			fmt.Fprintf(&message, "\n%s %4d | %.200s", marker, number, strings.TrimRight(line, "\r\n"))
		}
	}
	return message.String()
}
