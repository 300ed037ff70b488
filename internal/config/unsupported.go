package config

import (
	_ "embed"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"natron/internal/value"
)

//go:embed unsupported.txt
var unsupportedTable string

// Problem is an option that Salt acts on and natron does not.
type Problem struct {
	Option string
	Err    error // names the file and line
	Fatal  bool  // the option restricts access, so a daemon must not run without it
}

// Unsupported lists the options in the files that would have an effect under Salt and have none here.
func (c *Config) Unsupported() []Problem {
	var problems []Problem
	for line := range strings.Lines(unsupportedTable) {
		words := strings.Fields(line)
		if len(words) < 3 || words[0][0] == '#' || !c.IsSet(words[0]) || words[1] != c.Role && words[1] != "both" {
			continue
		}
		option, harmless := words[0], words[3:]
		given := c.Options.Get(option)
		if len(harmless) == 0 && !value.Truth(given) || slices.Contains(harmless, value.Str(given)) {
			continue
		}
		err := c.ErrorAt(fmt.Errorf("natron does not support the option '%s'", option), option)
		problems = append(problems, Problem{option, err, words[2] == "restricts"})
	}
	return problems
}

// ReportUnsupported is for a daemon that starts: it logs each problem, and returns the first that is fatal.
func (c *Config) ReportUnsupported(log *slog.Logger) error {
	for _, problem := range c.Unsupported() {
		if problem.Fatal {
			return fmt.Errorf("%w, and will not run without the restriction that it sets", problem.Err)
		}
		log.Warn(problem.Err.Error() + "; it has no effect")
	}
	return nil
}
