package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/value"
)

// DefaultDir is where Salt keeps its config.
const DefaultDir = "/etc/salt"

type file struct {
	path    string
	text    string
	options *value.Dict
}

// Load reads the role's file in dir and the files that it includes, and puts overrides, which may be nil, on top.
// A missing main file is no error, as every option has a default.
func Load(dir, role string, overrides *value.Dict) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := &Config{Role: role, Dir: dir, Options: defaults(role), origins: map[string]*file{}, overrides: overrides}
	c.Options.Set("conf_file", filepath.Join(dir, role)).Set("config_dir", dir)
	if err := c.readFiles(filepath.Join(dir, role)); err != nil {
		return nil, err
	}
	c.Options.Update(overrides)
	if err := c.Decode(c); err != nil {
		return nil, err
	}
	if c.RootDir, err = filepath.Abs(c.RootDir); err != nil {
		return nil, err
	}
	for _, option := range rootedOptions {
		if path := c.Options.Text(option); path != "" && !strings.Contains(path, "://") {
			c.Options.Set(option, c.Rooted(path))
		}
	}
	if c.ID == "" {
		if c.ID, err = c.defaultID(); err != nil {
			return nil, err
		}
	}
	if environment := c.Options.Get("environment"); environment != nil && c.Options.Get("saltenv") == nil {
		c.Options.Set("saltenv", environment)
	}
	c.Options.Set("id", c.ID)
	return c, c.Decode(c)
}

// readFiles follows Salt: included files are merged with each other in depth, and then replace whole options.
func (c *Config) readFiles(path string) error {
	main, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		main, err = &file{path: path}, nil
	}
	if err != nil {
		return err
	}
	c.noteOrigins(main)
	c.Options.Update(main.options)
	for _, globs := range []any{c.Options.Get("default_include"), main.options.Get("include")} {
		included := value.NewDict()
		if err := c.include(included, globs, []string{path}); err != nil {
			return err
		}
		c.Options.Update(included)
	}
	return nil
}

// include merges the files that globs name into options. chain holds the files that led here.
func (c *Config) include(options *value.Dict, globs any, chain []string) error {
	for _, glob := range value.Strings(globs) {
		paths, err := expand(glob, filepath.Dir(chain[len(chain)-1]))
		if err != nil {
			return c.ErrorAt(err, "include")
		}
		for _, path := range paths {
			if slices.Contains(chain, path) {
				return c.ErrorAt(fmt.Errorf("%s includes itself", path), "include")
			}
			f, err := readFile(path)
			if err != nil {
				return err
			}
			c.noteOrigins(f)
			value.MergeInto(options, f.options, true)
			if err := c.include(options, f.options.Get("include"), append(chain, path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// expand is Python's glob, which leaves out hidden files such as an editor's backups.
func expand(glob, dir string) ([]string, error) {
	if rest, ok := strings.CutPrefix(glob, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		glob = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(glob) {
		glob = filepath.Join(dir, glob)
	}
	paths, err := filepath.Glob(glob)
	return slices.DeleteFunc(paths, func(path string) bool { return path != glob && filepath.Base(path)[0] == '.' }), err
}

func (c *Config) noteOrigins(f *file) {
	c.files = append(c.files, f)
	for option := range f.options.All() {
		c.origins[option] = f
	}
}

func readFile(path string) (*file, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, text: string(text)}
	data, err := value.ParseYAML(path, f.text, false)
	if err != nil {
		// Config holds passwords, so the lines around the fault stay out of logs and terminals.
		if placed, ok := errors.AsType[*value.SourceError](err); ok {
			placed.Text = ""
		}
		return nil, err
	}
	var isDict bool
	if f.options, isDict = data.(*value.Dict); !isDict && data != nil {
		return nil, &value.SourceError{File: path, Line: max(1, value.YAMLLine(f.text)), Err: errors.New("a config file holds lines of `option: value`")}
	}
	return f, nil
}
