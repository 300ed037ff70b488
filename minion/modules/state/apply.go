package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
	"natron/sls/run"
	"natron/sls/top"
)

// TreeArgs are the arguments of the functions that apply files of the state tree.
type TreeArgs struct {
	Common
	Exclude   any      `arg:"exclude" doc:"SLS names, or a list of {sls: NAME} and {id: ID}, to leave out"`
	Whitelist []string `arg:"whitelist,commas" doc:"of the top file's SLS files, apply only these"`
	Terse     bool     `arg:"terse" doc:"leave the states that changed nothing out of the result"`
	SyncMods  any      `arg:"sync_mods" doc:"kinds of extension modules to sync first, or True for all"`
}

type applyArgs struct {
	Mods []string `arg:"mods,commas" doc:"SLS names or globs; without any, the highstate"`
	TreeArgs
}

type slsArgs struct {
	Mods []string `arg:"mods,required,commas" doc:"SLS names or globs"`
	TreeArgs
}

func apply(ctx context.Context, h *host.Host, a applyArgs) (module.Result, error) {
	if len(a.Mods) == 0 {
		return highstate(ctx, h, a.TreeArgs)
	}
	return sls(ctx, h, slsArgs(a))
}

func preview(ctx context.Context, h *host.Host, a applyArgs) (module.Result, error) {
	a.Test = new(true)
	return apply(ctx, h, a)
}

func sls(ctx context.Context, h *host.Host, a slsArgs) (module.Result, error) {
	return withTurn(ctx, h, a.Common, func(ctx context.Context, s *session) (module.Result, error) {
		high, err := s.named(ctx, a)
		if err != nil {
			return module.Result{}, err
		}
		return s.runHigh(ctx, high)
	})
}

func (s *session) named(ctx context.Context, a slsArgs) (*compile.High, error) {
	if err := s.refuseDisabled(a.Mods...); err != nil {
		return nil, err
	}
	return s.load(ctx, []top.Match{{Env: s.env(), SLS: a.Mods}}, a.TreeArgs)
}

func (s *session) load(ctx context.Context, matches []top.Match, a TreeArgs) (*compile.High, error) {
	if err := s.sync(ctx, a.SyncMods); err != nil {
		return nil, err
	}
	if a.Terse {
		s.options.Data = "terse"
	}
	high, err := s.High(ctx, matches)
	high.Exclude(commaItems(a.Exclude)...)
	return high, err
}

func commaItems(v any) []any {
	if text, ok := v.(string); ok {
		v = value.ListOf(module.SplitCommas(text))
	}
	return value.OneOrMany(v)
}

func (s *session) sync(ctx context.Context, kinds any) error {
	if on, isBool := kinds.(bool); isBool && !on {
		return nil
	} else if isBool {
		kinds = "all"
	}
	for _, kind := range commaItems(kinds) {
		if _, err := s.Call(ctx, "saltutil.sync_"+value.Str(kind), module.Args{Named: value.NewDict("saltenv", s.env())}); err != nil {
			return fmt.Errorf("sync_mods: %w", err)
		}
	}
	return nil
}

func highstate(ctx context.Context, h *host.Host, a TreeArgs) (module.Result, error) {
	return applyTop(ctx, h, topArgs{TreeArgs: a})
}

type topArgs struct {
	File string `arg:"topfn,required" doc:"the top file's path in the state tree"`
	TreeArgs
}

func applyTop(ctx context.Context, h *host.Host, a topArgs) (module.Result, error) {
	return withTurn(ctx, h, a.Common, func(ctx context.Context, s *session) (module.Result, error) {
		if a.File != "" {
			s.Settings.Top = a.File
		} else if err := s.refuseDisabled("highstate"); err != nil {
			return module.Result{}, err
		}
		matches, err := s.highstateMatches(ctx)
		if err != nil {
			return module.Result{}, err
		}
		for i := range matches {
			matches[i].SLS = slices.DeleteFunc(matches[i].SLS, func(name string) bool {
				return a.Whitelist != nil && !slices.Contains(a.Whitelist, name)
			})
		}
		high, err := s.load(ctx, matches, a.TreeArgs)
		if err != nil {
			return module.Result{}, err
		}
		if high.Len() == 0 {
			record := failedRecord("No States", "No top file gives this minion any states", 0)
			return module.Result{Value: value.NewDict("no_|-states_|-states_|-None", record), Retcode: run.RetcodeFailed}, nil
		}
		return s.runHigh(ctx, high)
	})
}

type slsIDArgs struct {
	ID string `arg:"id_,required" alias:"id" doc:"the ID to apply"`
	slsArgs
}

func slsID(ctx context.Context, h *host.Host, a slsIDArgs) (module.Result, error) {
	return withTurn(ctx, h, a.Common, func(ctx context.Context, s *session) (module.Result, error) {
		high, err := s.named(ctx, a.slsArgs)
		if err != nil {
			return module.Result{}, err
		}
		chunks, err := high.Chunks()
		if err != nil {
			return module.Result{}, err
		}
		if !hasID(chunks, a.ID) {
			return module.Result{}, fmt.Errorf("there is no ID '%s' in SLS '%s' of environment '%s'", a.ID, strings.Join(a.Mods, ","), s.env())
		}
		s.engine.OnlyID = a.ID
		return s.run(ctx, chunks), nil
	})
}

func hasID(chunks []compile.Chunk, id string) bool {
	return slices.ContainsFunc(chunks, func(c compile.Chunk) bool { return c.ID == id })
}

type templateArgs struct {
	Template string `arg:"tem,required" doc:"the SLS"`
	Common
}

func template(ctx context.Context, h *host.Host, a templateArgs) (module.Result, error) {
	path := strings.TrimSuffix(a.Template, ".sls") + ".sls"
	text, err := os.ReadFile(path)
	if err != nil {
		return refusal(run.RetcodeCompile, err.Error())
	}
	return applyFile(ctx, h, a.Common, top.File{Path: path, SLS: path, Text: string(text)})
}

func templateText(ctx context.Context, h *host.Host, a templateArgs) (module.Result, error) {
	return applyFile(ctx, h, a.Common, top.File{Path: "template_str", Text: a.Template})
}

func applyFile(ctx context.Context, h *host.Host, a Common, file top.File) (module.Result, error) {
	return withTurn(ctx, h, a, func(ctx context.Context, s *session) (module.Result, error) {
		file.Env, file.Local = s.env(), true
		high, err := s.HighOfFile(ctx, &file)
		if err != nil {
			return module.Result{}, err
		}
		return s.runHigh(ctx, high)
	})
}

type dataArgs struct {
	Data *value.Dict `arg:"data,required" doc:"the data, as a mapping"`
	Common
}

func high(ctx context.Context, h *host.Host, a dataArgs) (module.Result, error) {
	return withTurn(ctx, h, a.Common, func(ctx context.Context, s *session) (module.Result, error) {
		high, err := compile.HighOf(a.Data)
		if err != nil {
			return module.Result{}, err
		}
		return s.runHigh(ctx, high)
	})
}

func low(ctx context.Context, h *host.Host, a dataArgs) (module.Result, error) {
	result, err := applyLow(ctx, h, a.Common, a.Data)
	if states, _ := result.Value.(*value.Dict); states.Len() > 0 {
		result.Value = states.Entries()[0].Value
	}
	return result, err
}

type singleArgs struct {
	Function string `arg:"fun,required" doc:"the state function, such as pkg.installed"`
	Name     string `arg:"name,required" doc:"the state's name"`
	Common
}

func single(ctx context.Context, h *host.Host, a singleArgs) (module.Result, error) {
	moduleName, function, _ := strings.Cut(a.Function, ".")
	data := a.Rest.Set("state", moduleName).Set("fun", function).Set("name", a.Name)
	a.Rest = nil
	return applyLow(ctx, h, a.Common, data)
}

func applyLow(ctx context.Context, h *host.Host, a Common, data *value.Dict) (module.Result, error) {
	return withTurn(ctx, h, a, func(ctx context.Context, s *session) (module.Result, error) {
		chunk, err := compile.ChunkOf(data)
		if err != nil {
			return module.Result{}, err
		}
		f, err := s.Functions.Lookup(module.State, chunk.State())
		if err != nil {
			return module.Result{}, err
		}
		// Salt refuses a missing argument here, where in an SLS it fails the state.
		if _, err := run.Vet(f, &chunk); errors.Is(err, module.ErrMissing) {
			return module.Result{}, err
		}
		if chunk.Env == "" {
			chunk.Env = s.env()
		}
		s.options.Data = ""
		return s.run(ctx, []compile.Chunk{chunk}), nil
	})
}
