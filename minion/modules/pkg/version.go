package pkg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"natron/internal/pattern"
)

// splitVersion takes epoch:upstream-release apart. Only the middle is always there.
func splitVersion(version string) (epoch, upstream, release string) {
	epoch, upstream, ok := strings.Cut(version, ":")
	if !ok {
		epoch, upstream = "", version
	}
	if i := strings.LastIndexByte(upstream, '-'); i >= 0 {
		return epoch, upstream[:i], upstream[i+1:]
	}
	return epoch, upstream, ""
}

func withoutEpoch(version string) string { return version[strings.IndexByte(version, ':')+1:] }

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func leading(text string, belongs func(byte) bool) (run, rest string) {
	n := 0
	for n < len(text) && belongs(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

// compareNumbers orders digits of any length.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// compareDeb orders versions as deb-version(7) describes.
func compareDeb(a, b string) int {
	epochA, upstreamA, releaseA := splitVersion(a)
	epochB, upstreamB, releaseB := splitVersion(b)
	return cmp.Or(compareNumbers(epochA, epochB), compareDebPart(upstreamA, upstreamB), compareDebPart(releaseA, releaseB))
}

func compareDebPart(a, b string) int {
	for a != "" || b != "" {
		if order := cmp.Compare(debWeight(a), debWeight(b)); order != 0 {
			return order
		}
		if debWeight(a) != 0 {
			a, b = a[1:], b[1:]
			continue
		}
		var numberA, numberB string
		numberA, a = leading(a, isDigit)
		numberB, b = leading(b, isDigit)
		if order := compareNumbers(numberA, numberB); order != 0 {
			return order
		}
	}
	return 0
}

// debWeight ranks text by its first character: a tilde, then the end or a digit, then letters, then the rest.
func debWeight(text string) int {
	switch {
	case text == "" || isDigit(text[0]):
		return 0
	case text[0] == '~':
		return -1
	case isLetter(text[0]):
		return int(text[0])
	}
	return int(text[0]) + 256
}

// compareRPM orders versions as rpm does. A version with no release equals each of its releases.
func compareRPM(a, b string) int {
	epochA, upstreamA, releaseA := splitVersion(a)
	epochB, upstreamB, releaseB := splitVersion(b)
	if releaseA == "" || releaseB == "" {
		releaseA, releaseB = "", ""
	}
	return cmp.Or(compareNumbers(epochA, epochB), compareRPMPart(upstreamA, upstreamB), compareRPMPart(releaseA, releaseB))
}

// The kinds of segment in an rpm version, lowest first.
const (
	rpmTilde = iota
	rpmEnd
	rpmCaret
	rpmLetters
	rpmDigits
)

func compareRPMPart(a, b string) int {
	for {
		kindA, segmentA, restA := rpmSegment(a)
		kindB, segmentB, restB := rpmSegment(b)
		compare := strings.Compare
		if kindA == rpmDigits {
			compare = compareNumbers
		}
		if order := cmp.Or(cmp.Compare(kindA, kindB), compare(segmentA, segmentB)); order != 0 || kindA == rpmEnd {
			return order
		}
		a, b = restA, restB
	}
}

func rpmSegment(text string) (kind int, segment, rest string) {
	_, text = leading(text, func(c byte) bool { return !isDigit(c) && !isLetter(c) && c != '~' && c != '^' })
	switch {
	case text == "":
		return rpmEnd, "", ""
	case text[0] == '~':
		return rpmTilde, "", text[1:]
	case text[0] == '^':
		return rpmCaret, "", text[1:]
	case isDigit(text[0]):
		segment, rest = leading(text, isDigit)
		return rpmDigits, segment, rest
	}
	segment, rest = leading(text, isLetter)
	return rpmLetters, segment, rest
}

// condition is one part of a wanted version such as ">=1.2,<2".
type condition struct{ operator, version string }

// requirement is all the conditions on a version. With none, any version will do.
type requirement []condition

func parseRequirement(text string) (requirement, error) {
	var r requirement
	for part := range strings.SplitSeq(text, ",") {
		operator, version := leading(strings.TrimSpace(part), func(c byte) bool { return strings.IndexByte("<>=!", c) >= 0 })
		if operator == "" || operator == "=" {
			operator = "=="
		}
		if version = strings.TrimSpace(version); !slices.Contains([]string{"==", "!=", "<", "<=", ">", ">="}, operator) || version == "" {
			return nil, fmt.Errorf("'%s' is no version, nor a comparison such as '>=1.2,<2'", text)
		}
		r = append(r, condition{operator, version})
	}
	return r, nil
}

// orNewer loosens a single exact version.
func (r requirement) orNewer() requirement {
	if len(r) == 1 && r[0].operator == "==" {
		return requirement{{">=", r[0].version}}
	}
	return r
}

// matcher judges versions in the way of one package manager.
type matcher struct {
	compare func(a, b string) int
	// ignoreEpoch, if unset, is true for a test of equality that names no epoch.
	ignoreEpoch *bool
}

func (m matcher) meets(version string, r requirement) bool {
	return !slices.ContainsFunc(r, func(c condition) bool { return !m.holds(version, c) })
}

func (m matcher) anyMeets(versions []string, r requirement) bool {
	return slices.ContainsFunc(versions, func(version string) bool { return m.meets(version, r) })
}

func (m matcher) holds(version string, c condition) bool {
	ignore := !strings.ContainsAny(c.operator, "<>") && !strings.Contains(c.version, ":")
	if m.ignoreEpoch != nil {
		ignore = *m.ignoreEpoch
	}
	if ignore {
		version, c.version = withoutEpoch(version), withoutEpoch(c.version)
	}
	order := m.compare(version, c.version)
	switch c.operator {
	case "==":
		if pattern.IsGlob(c.version) {
			return pattern.Glob(c.version, version)
		}
		return order == 0
	case "!=":
		return order != 0
	}
	return order == 0 && strings.HasSuffix(c.operator, "=") || order < 0 && c.operator[0] == '<' || order > 0 && c.operator[0] == '>'
}
