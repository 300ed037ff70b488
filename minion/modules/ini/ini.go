// Package ini reads and changes INI files: the ini functions and states.
//
// Only the lines that change are rewritten: comments, order, spacing and line ends stay. A missing file reads as empty.
package ini

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// Module lists what package ini offers.
var Module = module.New("ini",
	module.Func("get_ini", getAll, "Return all sections and options.", "salt '*' ini.get_ini /etc/app.ini").Harmless(),
	module.Func("get_section", getSection, "Return a section's options.", "salt '*' ini.get_section /etc/app.ini server").Harmless(),
	module.Func("get_option", getOption, "Return an option's value, or None.", "salt '*' ini.get_option /etc/app.ini server port").Harmless(),
	module.Func("set_option", setOptions, "Set options, and return what changed.", "salt '*' ini.set_option /etc/app.ini '{server: {port: 80}}'"),
	module.Func("remove_option", removeOption, "Remove an option, and return the value that it had.", "salt '*' ini.remove_option /etc/app.ini server debug"),
	module.Func("remove_section", removeSection, "Remove a section, and return the options that it had.", "salt '*' ini.remove_section /etc/app.ini legacy"),
	state.Func("options_present", optionsPresent, "Set options in an INI file.").Lenient(false),
	state.Func("options_absent", optionsAbsent, "Remove options from an INI file.").Lenient(false),
	state.Func("sections_present", sectionsPresent, "Make sure that an INI file has some sections.").Lenient(false),
	state.Func("sections_absent", sectionsAbsent, "Remove sections from an INI file.").Lenient(false),
)

type format struct {
	Separator string `arg:"separator" default:"=" doc:"what stands between an option and its value"`
	Encoding  string `arg:"encoding" doc:"the file's encoding, if not UTF-8"`
	NoSpaces  bool   `arg:"no_spaces" doc:"write no spaces around the separator"`
}

// alteration changes a document, and says what it changed.
type alteration func(*document) (*value.Dict, error)

// rewrite gives the old text back if nothing changes.
func (f format) rewrite(old string, alter alteration) (string, *value.Dict, error) {
	charset, err := source.Encoding(f.Encoding)
	if err != nil {
		return "", nil, err
	}
	text, err := charset.NewDecoder().String(old)
	if err != nil {
		return "", nil, err
	}
	d := parse(text, f.Separator, f.NoSpaces)
	changes, err := alter(d)
	if err != nil || d.String() == text {
		return old, changes, err
	}
	text, err = charset.NewEncoder().String(d.String())
	return text, changes, err
}

// try alters what is read from the file, and writes nothing.
func (f format) try(path string, alter alteration) (*value.Dict, error) {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	_, result, err := f.rewrite(string(old), alter)
	return result, err
}

func (f format) edit(ctx context.Context, h *host.Host, path string, alter alteration) (changes *value.Dict, err error) {
	_, err = h.EditFile(ctx, path, host.WriteOptions{}, func(old string) (updated string, err error) {
		updated, changes, err = f.rewrite(old, alter)
		return updated, err
	})
	return changes, err
}

func (f format) plan(path string, alter alteration) (state.Plan, error) {
	if changes, err := f.try(path, alter); err != nil || changes.Len() == 0 {
		return state.Unchanged("%s is in the correct state", path), err
	}
	return state.Plan{Comment: path + " would be changed", Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		changes, err := f.edit(ctx, h, path, alter)
		if err != nil {
			return state.Outcome{}, err
		}
		return state.Outcome{Comment: path + " was changed", Changes: changes}, nil
	}}, nil
}

type fileArg struct {
	Path string `arg:"file_name,required" doc:"the file"`
}

type fileArgs struct {
	fileArg
	format
}

type sectionArgs struct {
	fileArg
	Section string `arg:"section,required" doc:"the section"`
	format
}

type optionArgs struct {
	fileArg
	Section string `arg:"section" doc:"the section; None for what comes before the first"`
	Option  string `arg:"option,required" doc:"the option"`
	format
}

type setArgs struct {
	fileArg
	Sections *value.Dict `arg:"sections" doc:"sections with their options, and options outside any section"`
	format
}

func getAll(_ context.Context, _ *host.Host, a fileArgs) (*value.Dict, error) {
	return a.try(a.Path, func(d *document) (*value.Dict, error) { return d.all(), nil })
}

func getSection(_ context.Context, _ *host.Host, a sectionArgs) (*value.Dict, error) {
	return a.try(a.Path, func(d *document) (*value.Dict, error) { return d.options(a.Section), nil })
}

func getOption(ctx context.Context, h *host.Host, a optionArgs) (any, error) {
	options, err := getSection(ctx, h, sectionArgs{a.fileArg, a.Section, a.format})
	return options.Get(a.Option), err
}

func setOptions(ctx context.Context, h *host.Host, a setArgs) (*value.Dict, error) {
	return a.edit(ctx, h, a.Path, func(d *document) (*value.Dict, error) { return d.update(a.Sections, false) })
}

func removeOption(ctx context.Context, h *host.Host, a optionArgs) (old any, err error) {
	_, err = a.edit(ctx, h, a.Path, func(d *document) (*value.Dict, error) {
		old = d.remove(a.Section, a.Option)
		return nil, nil
	})
	return old, err
}

func removeSection(ctx context.Context, h *host.Host, a sectionArgs) (any, error) {
	old, err := a.edit(ctx, h, a.Path, func(d *document) (*value.Dict, error) { return d.removeSection(a.Section), nil })
	if old == nil {
		return nil, err
	}
	return old, err
}

type optionsState struct {
	Name     string      `arg:"name,required" doc:"the file"`
	Sections *value.Dict `arg:"sections" doc:"sections with their options, and options outside any section"`
	format
}

type presentState struct {
	optionsState
	Strict bool `arg:"strict" doc:"remove the other options of those sections, and outside any section"`
}

func optionsPresent(_ context.Context, _ *host.View, a presentState) (state.Plan, error) {
	return a.plan(a.Name, func(d *document) (*value.Dict, error) { return d.update(a.Sections, a.Strict) })
}

func optionsAbsent(_ context.Context, _ *host.View, a optionsState) (state.Plan, error) {
	return a.plan(a.Name, func(d *document) (*value.Dict, error) {
		changes := value.NewDict()
		for name, keys := range a.Sections.All() {
			if !d.has(name) { // then it names an option outside any section
				if old := d.remove("", name); old != nil {
					changes.Set(name, old)
				}
				continue
			}
			if options, ok := keys.(*value.Dict); ok {
				keys = value.ListOf(options.Keys())
			}
			for _, key := range value.Strings(keys) {
				if old := d.remove(name, key); old != nil {
					changes.Set(name, changes.Dict(name).Copy().Set(key, old))
				}
			}
		}
		return changes, nil
	})
}

type sectionsState struct {
	Name     string   `arg:"name,required" doc:"the file"`
	Sections []string `arg:"sections" doc:"the sections' names"`
	format
}

func sectionsPresent(_ context.Context, _ *host.View, a sectionsState) (state.Plan, error) {
	wanted := value.NewDict()
	for _, name := range a.Sections {
		wanted.Set(name, value.NewDict())
	}
	return a.plan(a.Name, func(d *document) (*value.Dict, error) { return d.update(wanted, false) })
}

func sectionsAbsent(_ context.Context, _ *host.View, a sectionsState) (state.Plan, error) {
	return a.plan(a.Name, func(d *document) (*value.Dict, error) {
		changes := value.NewDict()
		for _, name := range a.Sections {
			if old := d.removeSection(name); old != nil {
				changes.Set(name, old)
			}
		}
		return changes, nil
	})
}
