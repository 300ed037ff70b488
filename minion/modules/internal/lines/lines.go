// Package lines reads and edits system files that hold one entry a line.
//
// Lines that an edit leaves alone keep their bytes, a carriage return among them. A missing file has no lines.
package lines

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// Split cuts text into lines, without their line feeds or a byte order mark.
func Split(text string) []string {
	if text = strings.TrimPrefix(text, "\ufeff"); text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// Join is the inverse of [Split]; the last line gets a line feed too.
func Join(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// Read returns a file's lines.
func Read(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return Split(string(data)), err
}

// Exists reports whether path leads to anything.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Put writes line in place of the first line that matches and drops further matches. With none, it appends.
func Put(lines []string, matches func(string) bool, line string) []string {
	result := make([]string, 0, len(lines)+1)
	placed := false
	for _, old := range lines {
		if !matches(old) {
			result = append(result, old)
		} else if !placed {
			result, placed = append(result, line), true
		}
	}
	if !placed {
		result = append(result, line)
	}
	return result
}
