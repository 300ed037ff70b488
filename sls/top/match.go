package top

import (
	"log/slog"
	"sync"

	"natron/internal/target"
)

// Matcher is the test that [Select] takes, for one minion. It logs, once for each noted set, a target in a form
// that matched nothing under Salt, since that may wake a line that did nothing before.
func Matcher(minion target.Minion, o target.Options, log *slog.Logger, noted *Noted) func(*Entry) (bool, error) {
	return func(e *Entry) (bool, error) {
		matcher, err := target.Compile(e.Target, e.Kind, o)
		if err != nil {
			return false, err
		}
		for _, form := range matcher.Forms() {
			if _, again := noted.targets.LoadOrStore(e.File.Name()+"\n"+e.Target+"\n"+string(form), true); !again {
				log.Warn("a top file's target has a form that Salt does not read this way",
					"file", e.File.Name(), "target", e.Target, "form", form)
			}
		}
		return matcher.Match(minion), nil
	}
}

// Noted remembers the targets that [Matcher] has logged. The zero value is ready for any number of goroutines.
type Noted struct{ targets sync.Map }
