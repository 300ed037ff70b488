package cli

import (
	"fmt"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/orchestrate"
)

// batchOptions are the options of salt -b. Each flag beats the master's option of the same name.
type batchOptions struct {
	Batch     string        `arg:"batch" doc:"how many minions salt has at work at once: a number, or a share such as 10%"`
	Wait      time.Duration `arg:"batch_wait" doc:"how long salt -b waits before a minion's place goes to the next"`
	SafeLimit int           `arg:"batch_safe_limit" doc:"from so many minions up, salt runs in batches of batch_safe_size"`
	SafeSize  string        `arg:"batch_safe_size" default:"8" doc:"the size of those batches"`
	Failhard  bool          `arg:"failhard" doc:"stop at the first failure"`
}

// batchFlags holds the flags that were given, by the names of their options.
type batchFlags struct{ given *value.Dict }

func (in *invocation) batchFlags() batchFlags {
	b := batchFlags{value.NewDict()}
	for _, flag := range [][4]string{
		{"batch", "b", "batch", "have only so many minions at work at once: a number, or a share such as 10%"},
		{"batch-wait", "", "batch_wait", "seconds to wait before a minion's place goes to the next"},
		{"batch-safe-limit", "", "batch_safe_limit", "run in batches if the target has so many minions, or more"},
		{"batch-safe-size", "", "batch_safe_size", "the size of those batches (default 8)"},
	} {
		in.flags.FuncP(flag[0], flag[1], flag[3], func(text string) error {
			b.given.Set(flag[2], text)
			return nil
		})
	}
	in.flags.BoolFunc("failhard", "in a batch, start no further minion after one has failed", func(text string) error {
		b.given.Set("failhard", text)
		return nil
	})
	return b
}

func (b batchFlags) apply(cfg *config.Config, request *bus.Publish) error {
	var o batchOptions
	if err := module.BindKnown(&o, cfg.With(b.given).Options); err != nil {
		return err
	}
	request.BatchWait, request.Failhard = o.Wait, o.Failhard
	switch {
	case b.given.Has("batch") || value.Truth(cfg.Options.Get("batch")):
		request.Batch = o.Batch
	case o.SafeLimit > 1:
		request.Batch, request.BatchFrom = o.SafeSize, o.SafeLimit
	default:
		return nil
	}
	if err := new(orchestrate.Size).ParseArg(request.Batch); err != nil {
		return fmt.Errorf("the size of a batch %w", err)
	}
	return nil
}

func (v *jobView) beginBatch(news bus.Progress, forced bool) {
	if v.batched, v.targeted = true, len(news.Minions); forced {
		fmt.Fprintln(v.in.stderr, "NOTICE: Too many minions targeted, switching to batch execution.")
	}
}

// endBatch exits as Salt's batches do, with the highest retcode.
func (v *jobView) endBatch() error {
	if v.explainSkipped(); len(v.silent)+len(v.failed) == 0 {
		return nil
	}
	return exit(min(max(v.retcode, exitFailure), 255))
}

func (v *jobView) explainSkipped() {
	if skipped := v.targeted - v.ended - len(v.waiting); v.batched && skipped > 0 {
		fmt.Fprintf(v.in.stderr, "The batch has stopped: %d of its %d minions were not started.\n", skipped, v.targeted)
	}
}

const progressCells = 24

// drawProgress keeps one line up to date on a terminal. Elsewhere only the last state is written.
func (v *jobView) drawProgress() {
	if v.progress && v.targeted > 0 && isTerminal(v.in.stderr) {
		fmt.Fprint(v.in.stderr, v.progressLine())
	}
}

func (v *jobView) clearProgress() {
	if v.progress && isTerminal(v.in.stderr) {
		fmt.Fprint(v.in.stderr, "\r\x1b[K")
	}
}

func (v *jobView) endProgress() {
	if v.clearProgress(); v.progress && v.targeted > 0 {
		fmt.Fprintln(v.in.stderr, v.progressLine())
	}
}

func (v *jobView) progressLine() string {
	line := fmt.Sprintf("[%-*s] %d/%d", progressCells, strings.Repeat("#", progressCells*v.ended/v.targeted), v.ended, v.targeted)
	if bad := len(v.failed) + len(v.silent); bad > 0 {
		line += fmt.Sprintf(", %d failed", bad)
	}
	return line
}
