package state

import (
	"context"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
	"natron/sls/top"
)

type showArgs struct {
	Mods []string `arg:"mods,required,commas" doc:"SLS names or globs"`
	Common
}

// show renders the named files, or with none the highstate, and returns what view makes of them.
func show(ctx context.Context, h *host.Host, a showArgs, view func(*compile.High) (any, error)) (module.Result, error) {
	return withSession(ctx, h, a.Common, func(ctx context.Context, s *session) (result module.Result, err error) {
		matches := []top.Match{{Env: s.env(), SLS: a.Mods}}
		if len(a.Mods) == 0 {
			if matches, err = s.Top(ctx, s.options.SaltEnv); err != nil {
				return result, err
			}
		}
		high, err := s.High(ctx, matches)
		if err == nil {
			result.Value, err = view(high)
		}
		return result, err
	})
}

func asHigh(high *compile.High) (any, error) { return high, high.Verify() }
func asLow(high *compile.High) (any, error)  { return high.Chunks() }

func showSLS(ctx context.Context, h *host.Host, a showArgs) (module.Result, error) {
	return show(ctx, h, a, asHigh)
}

func showLowSLS(ctx context.Context, h *host.Host, a showArgs) (module.Result, error) {
	return show(ctx, h, a, func(high *compile.High) (any, error) { return high.OwnChunks() })
}

func showHighstate(ctx context.Context, h *host.Host, a Common) (module.Result, error) {
	return show(ctx, h, showArgs{Common: a}, asHigh)
}

func showLowstate(ctx context.Context, h *host.Host, a Common) (module.Result, error) {
	return show(ctx, h, showArgs{Common: a}, asLow)
}

func showStates(ctx context.Context, h *host.Host, a Common) (module.Result, error) {
	return show(ctx, h, showArgs{Common: a}, func(high *compile.High) (any, error) {
		chunks, err := high.Chunks()
		names := value.NewDict()
		for _, c := range chunks {
			names.Put(c.SLS, nil)
		}
		return names.Keys(), err
	})
}

func slsExists(ctx context.Context, h *host.Host, a showArgs) (module.Result, error) {
	return yesOrNo(show(ctx, h, a, func(high *compile.High) (any, error) { return true, high.Verify() }))
}

type idExistsArgs struct {
	IDs []string `arg:"ids,required,commas" doc:"the IDs to look for"`
	showArgs
}

func idExists(ctx context.Context, h *host.Host, a idExistsArgs) (module.Result, error) {
	return show(ctx, h, a.showArgs, func(high *compile.High) (any, error) {
		chunks, err := high.OwnChunks()
		return !slices.ContainsFunc(a.IDs, func(id string) bool { return !hasID(chunks, id) }), err
	})
}

// yesOrNo turns a list of messages into False, and keeps its retcode, as Salt does.
func yesOrNo(result module.Result, err error) (module.Result, error) {
	result.Value = result.Value == true
	return result, err
}

func showTop(ctx context.Context, h *host.Host, a Common) (module.Result, error) {
	return withSession(ctx, h, a, func(ctx context.Context, s *session) (module.Result, error) {
		matches, err := s.Top(ctx, s.options.SaltEnv)
		return module.Result{Value: byEnv(matches)}, err
	})
}

func byEnv(matches []top.Match) *value.Dict {
	names := value.NewDict()
	for _, match := range matches {
		names.Set(match.Env, match.SLS)
	}
	return names
}

func showUsage(ctx context.Context, h *host.Host, a Common) (module.Result, error) {
	return withSession(ctx, h, a, func(ctx context.Context, s *session) (module.Result, error) {
		matches, err := s.Top(ctx, s.options.SaltEnv)
		if err != nil {
			return module.Result{}, err
		}
		envs, err := s.Envs(ctx)
		if err != nil {
			return module.Result{}, err
		}
		usage := value.NewDict()
		for _, env := range envs {
			names, err := s.Names(ctx, env)
			if err != nil {
				return module.Result{}, err
			}
			usage.Put(env, usageOf(names, value.Strings(byEnv(matches).Get(env))))
		}
		return module.Result{Value: usage}, nil
	})
}

func usageOf(names, given []string) *value.Dict {
	var used, unused []string
	for _, name := range names {
		if slices.Contains(given, name) {
			used = append(used, name)
		} else {
			unused = append(unused, name)
		}
	}
	return value.NewDict("used", used, "unused", unused, "count_all", len(names), "count_used", len(used), "count_unused", len(unused))
}
