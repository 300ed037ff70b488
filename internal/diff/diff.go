// Package diff compares texts line by line, with the output of Python's difflib, which scripts parse.
package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

const contextLines = 3

// Unified returns the differences between two texts under a header with no file names, or "" if there are none.
// As in difflib, a last line without a line end is given as it is.
func Unified(before, after string) string { return Named("", "", before, after) }

// Named is [Unified] with file names in the header.
func Named(beforeName, afterName, before, after string) string {
	if before == after {
		return ""
	}
	a, b := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s\n", beforeName, afterName)
	write := func(mark byte, lines []string) {
		for _, line := range lines {
			out.WriteByte(mark)
			out.WriteString(line)
		}
	}
	for _, hunk := range difflib.NewMatcher(a, b).GetGroupedOpCodes(contextLines) {
		first, last := hunk[0], hunk[len(hunk)-1]
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", span(first.I1, last.I2), span(first.J1, last.J2))
		for _, op := range hunk {
			if op.Tag == 'e' {
				write(' ', a[op.I1:op.I2])
				continue
			}
			write('-', a[op.I1:op.I2])
			write('+', b[op.J1:op.J2])
		}
	}
	return out.String()
}

func span(start, end int) string {
	switch end - start {
	case 0:
		return strconv.Itoa(start) + ",0"
	case 1:
		return strconv.Itoa(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}
