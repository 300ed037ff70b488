package config

import (
	"path/filepath"
	"slices"

	"natron/internal/value"
)

// Reload reads the files again, with the same overrides and the same id.
func (c *Config) Reload() (*Config, error) {
	return Load(c.Dir, c.Role, c.overrides.Copy().Set("id", c.ID))
}

// Folders lists where a change to a file could change the config.
func (c *Config) Folders() []string {
	folders := []string{c.Dir, filepath.Join(c.Dir, c.Role+".d")}
	for _, f := range c.files {
		folders = append(folders, filepath.Dir(f.path))
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// ErrorAtItem is [Config.ErrorAt] for an item of a list, which may have been joined from several files.
func (c *Config) ErrorAtItem(err error, option string, item any, path ...any) error {
	for _, f := range slices.Backward(c.files) {
		// Merging changes a file's own data, so the text is read again.
		data, _ := value.ParseYAML(f.path, f.text, false)
		options, _ := data.(*value.Dict)
		for i, own := range slices.Backward(value.OneOrMany(options.Get(option))) {
			if value.Equal(own, item) {
				return &value.SourceError{File: f.path, Line: value.YAMLLine(f.text, append([]any{option, i}, path...)...), Err: err}
			}
		}
	}
	return c.ErrorAt(err, option)
}
