package top

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"natron/internal/target"
)

// Matcher is the test that [Select] takes, for one minion. It logs, once for each noted set, a target in a form
// that matched nothing under Salt, since that may wake a line that did nothing before.
func Matcher(minion target.Minion, o target.Options, log *slog.Logger, noted *Noted) func(*Entry) (bool, error) {
	return func(e *Entry) (bool, error) {
		matcher, err := target.Compile(e.Target, e.Kind, o)
		note := func(message string, more ...any) {
			if _, again := noted.targets.LoadOrStore(fmt.Sprint(e.File.Name(), e.Line(), more), true); !again {
				log.Warn(message, append([]any{"file", e.File.Name(), "line", e.Line()}, more...)...)
			}
		}
		if errors.Is(err, target.ErrUnknownNodegroup) {
			// Minions share top files with a master, and seldom have its nodegroups.
			note("a top file's target names a nodegroup that is not defined, and so matches nothing")
			return false, nil
		}
		if err != nil {
			return false, err
		}
		for _, form := range matcher.Forms() {
			note("a top file's target has a form that Salt does not read this way", "form", form)
		}
		return matcher.Match(minion), nil
	}
}

// Noted remembers the lines that [Matcher] has logged; not the targets, which a template may make from a minion's
// grains. The zero value is ready for any number of goroutines.
type Noted struct{ targets sync.Map }
