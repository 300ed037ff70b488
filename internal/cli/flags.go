package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"natron/internal/config"
	"natron/internal/value"
	"natron/internal/version"
)

// errShown ends a command that was only asked for its help or its version.
var errShown = errors.New("help shown")

// Salt has two spellings of these options.
var flagAliases = map[string]string{
	"output": "out", "output-indent": "out-indent", "output-file": "out-file", "output-file-append": "out-file-append",
	"no-colour": "no-color", "force-colour": "force-color", "batch": "batch-size", "documentation": "doc",
	"eauth": "auth", "external-auth": "auth",
}

func newFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		name = strings.ReplaceAll(name, "_", "-")
		return pflag.NormalizedName(cmp.Or(flagAliases[name], name))
	})
	return flags
}

// parse reads the options that the command has declared, and returns the other arguments.
func (in *invocation) parse() ([]string, error) {
	help := in.flags.BoolP("help", "h", false, "show this help")
	showVersion := in.flags.Bool("version", false, "show the version")
	in.flags.BoolVarP(showVersion, "versions-report", "V", false, "the same as --version")
	if in.completing {
		in.complete()
		return nil, errShown
	}
	if err := in.flags.Parse(in.args); err != nil {
		return nil, in.usageError("%v", err)
	}
	switch {
	case *help:
		fmt.Fprintf(in.stdout, "Usage: %s %s\n\n%s\n\nOptions:\n%s", in.title(), in.usage, in.summary, in.flags.FlagUsagesWrapped(100))
	case *showVersion:
		fmt.Fprintf(in.stdout, "%s %s (natron %s)\n", in.title(), version.Salt, version.Natron())
	default:
		return in.flags.Args(), nil
	}
	return nil, errShown
}

func (in *invocation) usageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf("%s; see %s --help", fmt.Sprintf(format, args...), in.title())}
}

// configFlags are the options that every Salt command has.
type configFlags struct {
	in  *invocation
	dir string
	// overrides holds the config options that the command line sets.
	overrides *value.Dict
}

func (in *invocation) configFlags() *configFlags {
	f := &configFlags{in: in, overrides: value.NewDict("__cli", in.name)}
	in.flags.StringVarP(&f.dir, "config-dir", "c", cmp.Or(os.Getenv("SALT_CONFIG_DIR"), config.DefaultDir), "the folder of the config files")
	short := "l"
	if in.name == "salt-key" {
		short = "" // it stands for --list there
	}
	f.option("log-level", short, "log_level", "what to log on the terminal: quiet, critical, error, warning, info or debug")
	f.option("log-file", "", "log_file", "the file to log to")
	f.option("log-file-level", "", "log_level_logfile", "what to log in that file")
	in.flags.Bool("hard-crash", false, "")
	_ = in.flags.MarkHidden("hard-crash") // it asks Salt for Python's traceback, and scripts pass it
	return f
}

// option declares a flag that sets a config option.
func (f *configFlags) option(flag, short, option, usage string) {
	f.in.flags.FuncP(flag, short, usage, func(text string) error {
		f.overrides.Set(option, text)
		return nil
	})
}

func (f *configFlags) load(role string) (*config.Config, error) {
	if f.in.flags.Changed("config-dir") {
		if _, err := os.Stat(f.dir); err != nil {
			return nil, fmt.Errorf("the config folder: %w", err)
		}
	}
	return config.Load(f.dir, role, f.overrides)
}
