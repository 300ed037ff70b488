package jinja

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"natron/sls/render/py"
)

// linkPatterns are for text that has been escaped.
type linkPatterns struct{ word, parts, web, mail *regexp.Regexp }

var links = sync.OnceValue(func() linkPatterns {
	const (
		letter = `\pL\pN_`
		label  = `[` + letter + `%-]`
		named  = `(https?://|www\.)(` + label + `+\.)*([a-z]{2,63}|xn--[` + letter + `%]{2,59})`
		bare   = `(` + label + `{2,63}\.)+(com|edu|gov|info|int|mil|net|org)`
		number = `https?://(\d{1,3}(\.\d{1,3}){3}|\[([\da-f]{0,4}:){2}([\da-f]{0,4}:?){1,6}\])`
	)
	return linkPatterns{
		word:  regexp.MustCompile(`[^\s\pZ]+`),
		parts: regexp.MustCompile(`^((?:\(|&lt;)*)(.*?)((?:[).,]|&gt;)*)$`),
		web:   regexp.MustCompile(`(?i)^(` + named + `|` + bare + `|` + number + `)(:\d{1,5})?([/?#].*)?$`),
		mail:  regexp.MustCompile(`^.+@[` + letter + `][` + letter + `.-]*\.[` + letter + `]+$`),
	}
})

type linker struct {
	limit      int // of the text that a link shows; none if negative
	attributes string
	schemes    []string
}

func urlize(x any, a py.Args) any {
	p := a.Bind("trim_url_limit?", "nofollow?", "target?", "rel?", "extra_schemes?")
	rel := strings.Fields(p.Text(3, "") + " noopener")
	if p.Bool(1) {
		rel = append(rel, "nofollow")
	}
	slices.Sort(rel)
	l := linker{p.Int(0, -1), ` rel="` + escape(strings.Join(slices.Compact(rel), " ")) + `"`, py.Map(itemsIfTrue(p.Get(4)), py.AsText)}
	if p.Bool(2) {
		l.attributes += ` target="` + escape(py.Str(p.Get(2))) + `"`
	}
	size := 0
	return links().word.ReplaceAllStringFunc(escape(py.Str(x)), func(word string) string {
		before, address, after := splitPunctuation(word)
		word = before + l.link(address) + after
		size += len(word)
		py.CheckSize(size, 1)
		return word
	})
}

// splitPunctuation leaves to the middle the closing brackets that it opened.
func splitPunctuation(word string) (before, middle, after string) {
	parts := links().parts.FindStringSubmatch(word)
	before, middle, after = parts[1], parts[2], parts[3]
	for _, pair := range [][2]string{{"(", ")"}, {"&lt;", "&gt;"}} {
		if opened := strings.Count(middle, pair[0]); opened > strings.Count(middle, pair[1]) {
			pieces := strings.SplitAfterN(after, pair[1], opened+1)
			middle, after = middle+strings.Join(pieces[:len(pieces)-1], ""), pieces[len(pieces)-1]
		}
	}
	return before, middle, after
}

func (l linker) link(word string) string {
	anchor := func(href, attributes, shown string) string {
		return `<a href="` + href + `"` + attributes + `>` + shown + `</a>`
	}
	mailbox, isMailto := strings.CutPrefix(word, "mailto:")
	switch {
	case links().web.MatchString(word):
		shown := word
		if l.limit >= 0 && py.Len(word) > l.limit {
			shown = py.AsText(py.Slice(word, nil, l.limit, nil)) + "..."
		}
		if !strings.HasPrefix(word, "http://") && !strings.HasPrefix(word, "https://") {
			word = "https://" + word
		}
		return anchor(word, l.attributes, shown)
	case links().mail.MatchString(mailbox) && (isMailto || word[0] != '@' && !strings.HasPrefix(word, "www.") && !strings.Contains(word, ":")):
		return anchor("mailto:"+mailbox, "", mailbox)
	case slices.ContainsFunc(l.schemes, func(scheme string) bool { return word != scheme && strings.HasPrefix(word, scheme) }):
		return anchor(word, l.attributes, word)
	}
	return word
}
