package iptables

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// targetOptions belong to a rule's target, so they must follow --jump.
const targetOptions = `add-set addr and-mark and-mask and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents ctmask del-set
	delude dst-pfx ecn-tcp-remove exist expevents gateway hash-init hashmode helper hl-dec hl-inc hl-set honeypot label
	local-node mask new nfmask nodst notrack on-ip on-port or-mark or-mask or-tos persistent prefix random reject-with reset
	restore restore-mark reuse save-mark selctx shift src-pfx static strip-options tarpit timeout tname to total-nodes
	tproxy-mark ttl type xor-mark xor-tos zone`

func isTargetOption(key string) bool {
	family, _, hyphenated := strings.Cut(key, "-")
	return hyphenated && slices.Contains([]string{"hmark", "led", "log", "nflog", "queue", "set", "to", "ttl", "ulog"}, family) && !slices.Contains([]string{"ttl-eq", "ttl-gt", "ttl-lt"}, key) ||
		slices.Contains(strings.Fields(targetOptions+" rateest-ewmalog rateest-interval rateest-name"), key)
}

// builder turns keywords into the arguments of a rule.
type builder struct {
	left  *value.Dict
	words []string
	err   error
}

// take removes a keyword under any of its names.
func (b *builder) take(names ...string) (text string, given bool) {
	for _, name := range names {
		if v, ok := b.left.Delete(name); ok {
			text, given = strings.Join(value.Strings(v), ","), true
		}
	}
	return text, given
}

// match loads an extension, unless the rule has it already.
func (b *builder) match(name string) {
	for i := 1; i < len(b.words); i++ {
		if b.words[i-1] == "-m" && b.words[i] == name {
			return
		}
	}
	b.option("-m", name)
}

// option adds a flag with the words of its value, which "!" or "not" may negate.
func (b *builder) option(flag, text string) {
	for _, prefix := range []string{"!", "not "} {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			b.words, text = append(b.words, "!"), strings.NewReplacer(",!", ",", ",not ", ",").Replace(rest)
		}
	}
	words, err := host.SplitWords(text)
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		err = fmt.Errorf("the value of %s holds a word that begins with '-': give each option as an argument of its own", flag)
	}
	b.words, b.err = append(append(b.words, flag), words...), errors.Join(b.err, err)
}

// known adds the option of a keyword, if that was given, after the extension that it needs, if any.
func (b *builder) known(flag, extension string, names ...string) {
	if text, given := b.take(names...); given {
		if extension != "" {
			b.match(extension)
		}
		b.option(flag, text)
	}
}

// literal adds a flag with a value that stays one word, whatever it holds.
func (b *builder) literal(flag, text string) {
	if b.words = append(b.words, flag); text != "" {
		b.words = append(b.words, text)
	}
}

func (b *builder) matches() {
	names, _ := b.take("match")
	if names != "policy" {
		b.known("-p", "", "protocol", "proto")
	} else {
		b.known("-p", "", "protocol")
	}
	for _, name := range module.SplitCommas(names) {
		if b.match(name); slices.Contains([]string{"pknock", "quota2", "recent"}, name) {
			b.known("--name", "", "name_")
		}
	}
	sets, _ := b.left.Delete("match-set")
	for _, set := range value.Strings(sets) {
		b.option("-m", "set")
		b.option("--match-set", set)
	}
	b.known("--state", "state", "connstate")
	b.known("--dport", "", "dport")
	b.known("--sport", "", "sport")
	b.known("--dports", "multiport", "dports")
	b.known("--sports", "multiport", "sports")
	if comment, _ := b.take("comment"); comment != "" {
		b.match("comment")
		b.literal("--comment", comment)
	}
	if value.Truth(b.left.Get("set")) {
		b.known("--match-set", "", "set")
	}
}

// buildRule gives a rule's arguments in the order that Salt does, so that each finds the other's rules.
func buildRule(keywords *value.Dict) ([]string, error) {
	b := &builder{left: keywords.Copy()}
	b.take("name", "state", "save")
	jump, jumps := b.take("j", "jump", "target")
	b.known("-i", "", "if")
	b.known("-o", "", "of")
	b.matches()
	for _, key := range b.left.Keys() {
		if err := module.CheckWord(key); err != nil || key == "" {
			return nil, fmt.Errorf("%q is not an option of a rule", key)
		} else if !isTargetOption(key) {
			b.known("--"[:min(len(key), 2)]+key, "", key)
		}
	}
	if jumps {
		b.option("--jump", jump)
	}
	for _, key := range b.left.Keys() {
		if text, _ := b.take(key); strings.HasSuffix(key, "-prefix") {
			b.literal("--"+key, text)
		} else {
			b.option("--"+key, text)
		}
	}
	// A line break would add a line to the saved rules.
	if err := module.CheckLine(strings.Join(b.words, "")); err != nil {
		return nil, fmt.Errorf("a rule %w", err)
	}
	return b.words, b.err
}

func quoteAll(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if strings.ContainsAny(word, " \t\"'\\") || i > 0 && words[i-1] == "--comment" {
			quoted[i] = `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(word) + `"`
		}
	}
	return strings.Join(quoted, " ")
}
