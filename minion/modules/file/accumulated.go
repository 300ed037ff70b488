package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// accumulators is what file.accumulated has collected in one job: by file, then by name, a list of texts.
type accumulators struct {
	mu    sync.Mutex
	files map[string]*value.Dict
}

type accumulatedArgs struct {
	Name     string   `arg:"name,required" doc:"the accumulator"`
	Filename Absolute `arg:"filename,required" doc:"the file whose file.managed or file.blockreplace takes it"`
	Text     any      `arg:"text,required" doc:"what to add: one item, or a list"`
}

// accumulated collects while it plans, so that a preview of the file shows the text too.
func accumulated(ctx context.Context, v *host.View, a accumulatedArgs) (state.Plan, error) {
	if a.Text == nil {
		return state.Plan{}, errors.New("'text' is empty")
	}
	if turn := state.Current(ctx); turn.Declared != nil && !namesAFileState(turn.Declared) {
		return state.Plan{}, fmt.Errorf("orphaned accumulator %s in %s:%s: no file state is named under require_in or watch_in", a.Name, turn.SLS, turn.ID)
	}
	all := host.Memo[accumulators](v)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.files == nil {
		all.files = map[string]*value.Dict{}
	}
	byName := all.files[string(a.Filename)].Copy()
	texts := value.OneOrMany(byName.Get(a.Name))
	for _, text := range value.OneOrMany(a.Text) {
		if !value.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	all.files[string(a.Filename)] = byName.Set(a.Name, value.NewList(texts...))
	return state.Unchanged("Accumulator %s for file %s was charged by text", a.Name, a.Filename), nil
}

// namesAFileState reports whether the text is sure to be collected before some file is written. As in Salt, a bare ID
// counts if it has the word "file" in it.
func namesAFileState(declared *value.Dict) bool {
	targets := slices.Concat(value.OneOrMany(declared.Get("require_in")), value.OneOrMany(declared.Get("watch_in")))
	return slices.ContainsFunc(targets, func(target any) bool {
		if pair, ok := target.(*value.Dict); ok {
			return pair.Has("file")
		}
		return strings.Contains(value.Str(target), "file")
	})
}

func accumulatedFor(v *host.View, path string) *value.Dict {
	all := host.Memo[accumulators](v)
	all.mu.Lock()
	defer all.mu.Unlock()
	return value.Clone(all.files[path])
}

func withAccumulator(v *host.View, path string, vars *value.Dict) *value.Dict {
	if collected := accumulatedFor(v, path); collected.Len() > 0 {
		vars.Set("accumulator", collected)
	}
	return vars
}

// accumulatedLines gives a block the accumulators that its state requires, or all of the file's if it requires none.
func accumulatedLines(ctx context.Context, v *host.View, path string) (lines []string) {
	collected := accumulatedFor(v, path)
	if collected.Len() == 0 {
		return nil
	}
	var own []string
	for _, r := range state.Current(ctx).Requirements() {
		if r.Function == "file.accumulated" && collected.Has(r.Name) {
			own = append(own, r.Name)
		}
	}
	for name, texts := range collected.All() {
		if own == nil || slices.Contains(own, name) {
			lines = append(lines, value.Strings(texts)...)
		}
	}
	return lines
}
