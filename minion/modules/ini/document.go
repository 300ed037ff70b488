package ini

import (
	"errors"
	"slices"
	"strings"

	"natron/internal/value"
)

const byteOrderMark = "\uFEFF"

// line is a section's header, an option with the lines that continue it, or anything else.
type line struct {
	text    string // with its line end
	section string // "" before the first header
	header  bool
	key     string // "" unless it is an option
	value   string
	indent  string
}

// document is an INI file that keeps every line that is not changed as it was.
type document struct {
	lines     []line
	mark, eol string
	separator string
	spaced    string // the separator as new lines have it
}

func parse(text, separator string, noSpaces bool) *document {
	d := &document{eol: "\n", separator: strings.TrimSpace(separator), spaced: strings.TrimSpace(separator)}
	if d.separator == "" {
		d.separator, d.spaced = " ", " "
	} else if !noSpaces {
		d.spaced = " " + d.spaced + " "
	}
	if rest, marked := strings.CutPrefix(text, byteOrderMark); marked {
		d.mark, text = byteOrderMark, rest
	}
	if strings.Contains(text, "\r\n") {
		d.eol = "\r\n"
	}
	section := ""
	for text := range strings.Lines(text) {
		l := d.read(text, section)
		if last := len(d.lines) - 1; last >= 0 && continues(d.lines[last], l) {
			d.lines[last].text += text
			d.lines[last].value += "\n" + strings.TrimRight(text, "\r\n")
			continue
		}
		d.lines, section = append(d.lines, l), l.section
	}
	return d
}

func (d *document) read(text, section string) line {
	body := strings.TrimSpace(text)
	l := line{text: text, section: section, indent: text[:len(text)-len(strings.TrimLeft(text, " \t"))]}
	switch {
	case isRemark(body):
	case len(body) > 2 && body[0] == '[' && body[len(body)-1] == ']':
		l.section, l.header = body[1:len(body)-1], true
	default:
		if key, rest, found := strings.Cut(body, d.separator); found {
			l.key, l.value = strings.TrimSpace(key), strings.TrimSpace(rest)
		}
	}
	return l
}

func isRemark(body string) bool { return body == "" || body[0] == '#' || body[0] == ';' }

// continues reports whether next is more of an option's value: text that is indented further.
func continues(option, next line) bool {
	return option.key != "" && !next.header && len(next.indent) > len(option.indent) && !isRemark(strings.TrimSpace(next.text))
}

func (d *document) String() string {
	var text strings.Builder
	text.WriteString(d.mark)
	for i, l := range d.lines {
		if text.WriteString(l.text); i < len(d.lines)-1 && !strings.HasSuffix(l.text, "\n") {
			text.WriteString(d.eol)
		}
	}
	return text.String()
}

// options gives a section's options, or those before the first header. Of a repeated key, the last counts.
func (d *document) options(section string) *value.Dict {
	options := value.NewDict()
	for _, l := range d.lines {
		if l.section == section && l.key != "" {
			options.Set(l.key, l.value)
		}
	}
	return options
}

func (d *document) all() *value.Dict {
	all := d.options("")
	for _, l := range d.lines {
		if l.header {
			all.Set(l.section, d.options(l.section))
		}
	}
	return all
}

func (d *document) has(section string) bool {
	return slices.ContainsFunc(d.lines, func(l line) bool { return l.header && l.section == section })
}

func (d *document) addSection(section string) {
	if last := len(d.lines) - 1; last >= 0 && strings.TrimSpace(d.lines[last].text) != "" {
		d.lines = append(d.lines, line{text: d.eol, section: d.lines[last].section})
	}
	d.lines = append(d.lines, line{text: "[" + section + "]" + d.eol, section: section, header: true})
}

// set changes an option where it stands. A new one replaces a comment that shows it, or else ends its section.
func (d *document) set(section, key, text string) {
	at, insertAt, indent := -1, 0, ""
	for i, l := range d.lines {
		if l.section != section {
			continue
		}
		shown, commented := strings.CutPrefix(l.text, "#")
		if l.key == key || at < 0 && commented && d.read(strings.TrimLeft(shown, "#"), section).key == key {
			at = i
		}
		if l.key == key || l.key != "" && (at < 0 || d.lines[at].key == "") {
			indent = l.indent
		}
		if !isRemark(strings.TrimSpace(l.text)) {
			insertAt = i + 1
		}
	}
	written := indent + key + d.spaced + strings.ReplaceAll(text, "\n", d.eol) + d.eol
	option := line{text: written, section: section, key: key, value: text, indent: indent}
	if at >= 0 {
		d.lines[at] = option
	} else {
		d.lines = slices.Insert(d.lines, insertAt, option)
	}
}

// remove gives the value that the option had, or nil.
func (d *document) remove(section, key string) any {
	old := d.options(section).Get(key)
	d.lines = slices.DeleteFunc(d.lines, func(l line) bool { return l.section == section && l.key == key && key != "" })
	return old
}

// removeSection gives the options that it had, or nil.
func (d *document) removeSection(section string) *value.Dict {
	if !d.has(section) {
		return nil
	}
	old := d.options(section)
	d.lines = slices.DeleteFunc(d.lines, func(l line) bool { return l.section == section })
	return old
}

// update sets sections and top-level options. With strict, those that it names keep no other options.
func (d *document) update(wanted *value.Dict, strict bool) (*value.Dict, error) {
	top := value.NewDict()
	for name, v := range wanted.All() {
		if _, isSection := v.(*value.Dict); !isSection {
			top.Set(name, v)
		}
	}
	changes := d.updateSection("", top, strict && wanted.Len() > 0)
	for name, v := range wanted.All() {
		options, isSection := v.(*value.Dict)
		if !isSection {
			continue
		}
		isNew := !d.has(name)
		if isNew {
			d.addSection(name)
		}
		changed := d.updateSection(name, options, strict)
		if isNew {
			changed = beforeAfter(nil, d.options(name))
		}
		if name == "" || options.Has("") {
			return nil, errors.New("a section or an option has an empty name")
		}
		if changed.Len() > 0 {
			changes.Set(name, changed)
		}
	}
	if changes.Len() > 0 && !d.readsBack() {
		return nil, errors.New("a name or a value cannot be written as one option or section; further lines of a value must be indented")
	}
	return changes, nil
}

// readsBack reports whether the text says what the document means, and so whether no name or value has become more.
func (d *document) readsBack() bool {
	return slices.EqualFunc(d.lines, parse(d.String(), d.separator, false).lines, func(meant, read line) bool {
		return meant.section == read.section && meant.key == read.key && meant.value == read.value
	})
}

func (d *document) updateSection(section string, wanted *value.Dict, strict bool) *value.Dict {
	changes, old := value.NewDict(), d.options(section)
	for key, v := range wanted.All() {
		if text := strings.TrimSpace(value.Str(v)); old.Get(key) != text {
			d.set(section, key, text)
			changes.Set(key, beforeAfter(old.Get(key), text))
		}
	}
	for key := range old.All() {
		if strict && !slices.Contains(wanted.Keys(), key) {
			changes.Set(key, beforeAfter(d.remove(section, key), nil))
		}
	}
	return changes
}

func beforeAfter(before, after any) *value.Dict {
	return value.NewDict("before", before, "after", after)
}
