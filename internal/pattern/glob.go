// Package pattern matches text as Python does, since users' globs and regular expressions were written for it.
package pattern

import (
	"strings"
	"unicode/utf8"
)

// Wildcards are the characters that make a glob more than plain text.
const Wildcards = "*?["

// IsGlob reports whether glob can match anything but itself.
func IsGlob(glob string) bool { return strings.ContainsAny(glob, Wildcards) }

// Glob is Python's fnmatchcase: * and ? also match a slash, [!a] negates, and no character escapes another.
// It takes at most len(glob) * len(text) steps.
func Glob(glob, text string) bool {
	var afterStar, starText string
	starred := false
	for text != "" {
		if rest, ok := strings.CutPrefix(glob, "*"); ok {
			if rest == "" {
				return true
			}
			glob, afterStar, starText, starred = rest, rest, text, true
			continue
		}
		if globSize, textSize, ok := matchOne(glob, text); ok {
			glob, text = glob[globSize:], text[textSize:]
			continue
		}
		if !starred {
			return false
		}
		_, size := utf8.DecodeRuneInString(starText)
		starText = starText[size:]
		glob, text = afterStar, starText
	}
	return strings.Trim(glob, "*") == ""
}

// matchOne matches the first character of text against the first element of glob.
func matchOne(glob, text string) (globSize, textSize int, ok bool) {
	r, textSize := utf8.DecodeRuneInString(text)
	if strings.HasPrefix(glob, "?") {
		return 1, textSize, true
	}
	if set, negated, size := leadingSet(glob); size > 0 {
		return size, textSize, inSet([]rune(set), r) != negated
	}
	return textSize, textSize, strings.HasPrefix(glob, text[:textSize])
}

// leadingSet reads [...]. Its size is 0 if glob does not begin with one: an unclosed bracket is plain text.
func leadingSet(glob string) (set string, negated bool, size int) {
	body, ok := strings.CutPrefix(glob, "[")
	body, negated = strings.CutPrefix(body, "!")
	if !ok || body == "" {
		return "", false, 0
	}
	end := strings.IndexByte(body[1:], ']') + 1
	if end == 0 {
		return "", false, 0
	}
	return body[:end], negated, len(glob) - len(body) + end + 1
}

func inSet(set []rune, r rune) bool {
	for i := 0; i < len(set); i++ {
		low, high := set[i], set[i]
		if i+2 < len(set) && set[i+1] == '-' {
			high = set[i+2]
			i += 2
		}
		if low <= r && r <= high {
			return true
		}
	}
	return false
}

// GlobOrRegexp reports whether expr matches all of text either way, as Salt's lists of names do.
func GlobOrRegexp(expr, text string) bool {
	if Glob(expr, text) {
		return true
	}
	re, err := Regexp(expr, 0)
	if err != nil {
		return false // it was meant as a glob
	}
	match, err := re.FullMatch(text)
	return err == nil && match != nil
}
