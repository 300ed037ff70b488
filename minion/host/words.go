package host

import (
	"errors"
	"os/user"
	"path/filepath"
	"strings"
)

// SplitWords splits a command line as Python's shlex.split does: quotes and backslashes count, and nothing expands.
func SplitWords(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			if i++; i == len(line) {
				return nil, errors.New("the command ends in a backslash")
			}
			if quote == '"' && line[i] != '"' && line[i] != '\\' {
				word.WriteByte(c)
			}
			word.WriteByte(line[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteByte(c)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, errors.New("the command has a quote that is never closed")
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// QuoteWord makes text one word of a POSIX shell, as Python's shlex.quote does.
func QuoteWord(text string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if text != "" && strings.Trim(text, safe) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
}

// ExpandHome replaces a leading ~ or ~name of a path by that user's home, if there is such a user.
func ExpandHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if !strings.HasPrefix(first, "~") {
		return path
	}
	account, err := user.Current()
	if first != "~" {
		account, err = user.Lookup(first[1:])
	}
	if err != nil {
		return path
	}
	return filepath.Join(account.HomeDir, rest)
}
