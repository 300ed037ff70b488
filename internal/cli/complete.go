package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"natron/internal/config"
	"natron/internal/module"
	"natron/master/keys"
	"natron/minion/modules"
	"natron/runners"
)

// Shell completion is bash's `complete -C salt salt`: the shell runs the command itself, with the line so far in
// its environment, and offers the lines that it prints.

// typedWords returns the words of the line being completed, of which the last may be empty, or nil if none is.
func typedWords() []string {
	line := os.Getenv("COMP_LINE")
	point, err := strconv.Atoi(os.Getenv("COMP_POINT"))
	if err != nil || point < 1 || point > len(line) {
		return nil
	}
	words := strings.Fields(line[:point] + "_")
	words[len(words)-1] = strings.TrimSuffix(words[len(words)-1], "_")
	return words
}

// complete prints what the last argument may become. The command's flags have been declared.
func (in *invocation) complete() {
	before, begun := in.args[:len(in.args)-1], strings.Trim(in.args[len(in.args)-1], `'"`)
	_ = in.flags.Parse(before) // the line is unfinished
	var choices []string
	if strings.HasPrefix(begun, "-") {
		in.flags.VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				choices = append(choices, "--"+f.Name)
			}
		})
	} else {
		choices = in.choices(in.flags.Args())
	}
	printChoices(in.stdout, choices, begun)
}

func printChoices(w io.Writer, choices []string, begun string) {
	for _, choice := range choices {
		if strings.HasPrefix(choice, begun) {
			fmt.Fprintln(w, choice)
		}
	}
}

func (in *invocation) choices(words []string) []string {
	switch in.name {
	case "salt-key":
		return in.minionIDs(keys.States()...)
	case "salt-run":
		return functionChoices(runners.All(), module.Runner, words)
	case "salt-call":
		return functionChoices(modules.All(), module.Execution, words)
	case "salt", "salt-cp":
		if len(words) == 0 {
			return in.minionIDs(keys.Accepted)
		} else if in.name == "salt" {
			return functionChoices(modules.All(), module.Execution, words[1:])
		}
	}
	return nil
}

// functionChoices is the functions' names, and after a name its keywords.
func functionChoices(all []module.Module, kind module.Kind, words []string) (choices []string) {
	functions := module.NewRegistry(all...)
	if len(words) == 0 {
		return functions.Names(kind)
	}
	if f := functions.Find(kind, words[0]); f != nil {
		for _, p := range f.Params() {
			if !p.Rest && !p.Variadic {
				choices = append(choices, p.Name+"=")
			}
		}
	}
	return choices
}

// minionIDs is empty for a user who cannot read the keys.
func (in *invocation) minionIDs(states ...keys.State) (ids []string) {
	cfg, err := config.Load(in.flags.Lookup("config-dir").Value.String(), config.Master, nil)
	if err != nil {
		return nil
	}
	found, _ := keys.NewStore(cfg).Match("*", states...)
	for _, key := range found {
		ids = append(ids, key.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
