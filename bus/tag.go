package bus

import (
	"encoding/hex"
	"slices"
	"strings"

	"natron/internal/pattern"
)

// MaxTag is the length of the longest tag, in bytes.
const MaxTag = 8 << 10

const (
	// All returns of a job share one subject, since each subject costs the server memory.
	subjectSegments = 4
	maxSegment      = 200
	allEvents       = "ev.>"
)

// escape makes any text one token of a subject, or a key of a bucket. It is reversible.
func escape(text string) string {
	const digits = "0123456789ABCDEF"
	if text == "" {
		return "="
	}
	out := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-' {
			out = append(out, c)
		} else {
			out = append(out, '=', digits[c>>4], digits[c&15])
		}
	}
	return string(out)
}

func unescape(token string) string {
	if !strings.Contains(token, "=") {
		return token
	}
	out := make([]byte, 0, len(token))
	for i := 0; i < len(token); i++ {
		if token[i] != '=' {
			out = append(out, token[i])
		} else if i+2 < len(token) {
			out, _ = hex.AppendDecode(out, []byte(token[i+1:i+3])) // only escape writes tokens
			i += 2
		}
	}
	return string(out)
}

// escapePath escapes each segment of a tag or a key, and joins them with dots.
func escapePath(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = escape(segment)
	}
	return strings.Join(segments, ".")
}

func unescapePath(escaped string) string {
	if !strings.Contains(escaped, "=") { // as most tags are, and every reader looks at each
		return strings.ReplaceAll(escaped, ".", "/")
	}
	segments := strings.Split(escaped, ".")
	for i, segment := range segments {
		segments[i] = unescape(segment)
	}
	return strings.Join(segments, "/")
}

// subjectOf is where events with a tag are stored.
func subjectOf(tag string) string {
	subject := "ev"
	segments := strings.SplitN(tag, "/", subjectSegments+1)
	for _, segment := range segments[:min(len(segments), subjectSegments)] {
		if segment = escape(segment); len(segment) > maxSegment {
			segment = "=="
		}
		subject += "." + segment
	}
	return subject
}

// filterOf covers the subjects of all tags that a glob matches, and usually more: a wildcard can match a slash.
func filterOf(glob string) string {
	wild := strings.IndexAny(glob, pattern.Wildcards)
	if wild < 0 {
		return subjectOf(glob)
	}
	end := strings.LastIndexByte(glob[:wild], '/')
	if end < 0 {
		return allEvents
	}
	if whole := glob[:end]; strings.Count(whole, "/") < subjectSegments-1 {
		return subjectOf(whole) + ".>"
	}
	return subjectOf(glob[:end])
}

// filtersOf leaves out any filter that another contains, which a consumer would refuse.
func filtersOf(globs []string) []string {
	if len(globs) == 0 {
		return []string{allEvents}
	}
	var filters []string
	for _, glob := range globs {
		filters = append(filters, filterOf(glob))
	}
	slices.Sort(filters)
	filters = slices.Compact(filters)
	return slices.DeleteFunc(slices.Clone(filters), func(narrow string) bool {
		return slices.ContainsFunc(filters, func(wide string) bool { return wide != narrow && covers(wide, narrow) })
	})
}

func covers(filter, subject string) bool {
	prefix, open := strings.CutSuffix(filter, ">")
	return filter == subject || open && strings.HasPrefix(subject, prefix)
}
