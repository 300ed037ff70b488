package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

type keyValueArgs struct {
	Name            Absolute    `arg:"name,required" doc:"the file"`
	Key             string      `arg:"key" doc:"the key"`
	Value           any         `arg:"value" doc:"its value"`
	Pairs           *value.Dict `arg:"key_values" doc:"several keys with their values"`
	Separator       string      `arg:"separator" default:"=" doc:"what stands between a key and its value"`
	Append          bool        `arg:"append_if_not_found" doc:"add missing keys at the end"`
	Prepend         bool        `arg:"prepend_if_not_found" doc:"add missing keys at the start"`
	ShowChanges     bool        `arg:"show_changes" default:"True" doc:"show the differences"`
	IgnoreIfMissing bool        `arg:"ignore_if_missing" doc:"do nothing if the file is missing"`
	Count           int         `arg:"count" default:"1" doc:"how many lines a key keeps; the rest are removed. -1 sets them all"`
	Uncomment       *string     `arg:"uncomment" doc:"characters that may stand before a key, such as '# '"`
	KeyIgnoreCase   bool        `arg:"key_ignore_case" doc:"match keys in any case"`
	ValueIgnoreCase bool        `arg:"value_ignore_case" doc:"leave a value alone that differs only in case"`
	CreateIfMissing bool        `arg:"create_if_missing" doc:"make the file if it is missing"`
}

func keyValue(_ context.Context, _ *host.View, a keyValueArgs) (state.Plan, error) {
	switch single := a.Key != "" && a.Value != nil; {
	case single == (a.Pairs.Len() > 0):
		return state.Plan{}, errors.New("give either 'key' and 'value', or 'key_values'")
	case single:
		a.Pairs = value.NewDict(a.Key, a.Value)
	}
	for key, v := range a.Pairs.All() {
		if err := module.CheckLine(key + value.Str(v)); err != nil {
			return state.Plan{}, fmt.Errorf("the key '%s' and its value %w", key, err)
		}
	}
	return edit{
		path: string(a.Name), change: a.apply, hidden: !a.ShowChanges, optional: a.IgnoreIfMissing, create: a.CreateIfMissing,
		describe: func(old string) string { _, log := a.rewrite(old); return log },
	}.plan()
}

func (a keyValueArgs) apply(old string) (string, error) {
	updated, _ := a.rewrite(old)
	return updated, nil
}

// rewrite also gives the changes in the form that Salt has for this state.
func (a keyValueArgs) rewrite(old string) (updated, log string) {
	eol := lineEnd(old)
	seen := map[string]int{}
	var out strings.Builder
	for line := range strings.Lines(old) {
		next, v := a.rewriteLine(line, eol, seen)
		if out.WriteString(next); next == line {
			continue
		}
		log += "- " + line
		if _, isText := v.(string); next != "" && isText {
			log += "+ " + next
		} else if next != "" {
			log += fmt.Sprintf("+ %s (from %s type)\n", chomp(next), value.TypeName(v))
		}
	}
	var tail, tailLog, head, headLog string
	for key, v := range a.Pairs.All() {
		if line := key + a.Separator + value.Str(v) + eol; seen[key] == 0 && a.Count != 0 {
			tail, tailLog, head, headLog = tail+line, tailLog+"+ "+line, line+head, "+ "+line+headLog
		}
	}
	switch {
	case tail == "":
	case a.Append || a.CreateIfMissing && old == "":
		return endLine(out.String()) + tail, log + "- <EOF>\n" + tailLog + "+ <EOF>\n"
	case a.Prepend:
		return prepended(head, out.String()), "  <SOF>\n" + headLog + log
	}
	return out.String(), log
}

// rewriteLine gives "" for a line that has to go.
func (a keyValueArgs) rewriteLine(line, eol string, seen map[string]int) (string, any) {
	bare := strings.TrimLeft(line, " \t")
	if a.Uncomment != nil {
		bare = strings.TrimLeft(line, *a.Uncomment)
	}
	name, text, found := strings.Cut(bare, a.Separator)
	for key, v := range a.Pairs.All() {
		if !found || !equalText(name, key, a.KeyIgnoreCase) {
			continue
		}
		seen[key]++
		wanted, surplus := value.Str(v), a.Count >= 0 && seen[key] > a.Count
		switch commented := bare != line; {
		case commented && (surplus || a.Count < 0):
			if a.Count < 0 {
				seen[key]--
			}
		case surplus:
			return "", v
		case commented || !equalText(strings.TrimSpace(text), strings.TrimSpace(wanted), a.ValueIgnoreCase):
			return name + a.Separator + wanted + eol, v
		}
		break
	}
	return line, nil
}

func equalText(a, b string, anyCase bool) bool { return a == b || anyCase && strings.EqualFold(a, b) }
