// Package pillar compiles a minion's pillar, on a master or in a masterless run.
//
// Any number of compilations may run at once, and each sees only its own minion. A file or a source that fails
// makes the whole compilation fail: there is no partial pillar. On a master, the error says only which part
// failed, since the files hold other minions' secrets; the cause goes to the log, without the file's text.
package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/version"
	"natron/master/files"
	"natron/master/files/gitfs"
	"natron/minion/host"
	"natron/sls/top"
)

type options struct {
	Top              string        `arg:"state_top" default:"top.sls" doc:"the name of the top file"`
	Strategy         string        `arg:"pillar_source_merging_strategy" default:"smart" doc:"smart, recurse, overwrite or none"`
	MergeLists       bool          `arg:"pillar_merge_lists" doc:"join lists instead of replacing them"`
	IncludesOverride bool          `arg:"pillar_includes_override_sls" doc:"an included file wins over the one that includes it"`
	Env              string        `arg:"pillarenv" doc:"the only environment to read"`
	EnvFromSaltEnv   bool          `arg:"pillarenv_from_saltenv" doc:"use the saltenv as the pillarenv"`
	External         []*value.Dict `arg:"ext_pillar" doc:"further sources, in order"`
	ExternalFirst    bool          `arg:"ext_pillar_first" doc:"ask those before reading the files"`
	Exclude          []string      `arg:"exclude_ext_pillar" doc:"sources to skip"`
	WithOptions      bool          `arg:"pillar_opts" doc:"put the master's options in every pillar, under master"`
	SafeErrors       bool          `arg:"pillar_safe_render_error" default:"True" doc:"keep the cause of an error from the minion"`
	Decrypt          any           `arg:"decrypt_pillar" doc:"paths whose values are decrypted once the pillar is whole"`
	DecryptDelimiter string        `arg:"decrypt_pillar_delimiter" default:":" doc:"what divides those paths"`
	DecryptWith      string        `arg:"decrypt_pillar_default" default:"gpg" doc:"what decrypts them"`
	GitIncludes      bool          `arg:"git_pillar_includes" default:"True" doc:"a git remote can include from the others of its environment"`
}

// Compiler is a [host.PillarSource]. Change its fields only before the first compilation.
type Compiler struct {
	// Sources are the ext_pillar sources, by name.
	Sources map[string]Source
	// Files is the salt:// tree that functions called from templates see. It starts as file_roots.
	Files host.Files
	// Prepare, if set, is given the machine of each compilation, to add renderers to it.
	Prepare func(*host.Machine)

	options
	config    *config.Config
	functions *module.Registry
	log       *slog.Logger
	roots     host.Files
	err       error
	git       []*gitfs.Pillar
	noted     top.Noted
}

// New makes a compiler for the pillar_roots and ext_pillar of cfg. Templates can call functions.
func New(cfg *config.Config, functions *module.Registry, log *slog.Logger) *Compiler {
	c := &Compiler{Sources: builtInSources(), config: cfg, functions: functions, log: log}
	c.err = c.configure()
	return c
}

func (c *Compiler) configure() (err error) {
	if err := c.config.Decode(&c.options); err != nil {
		return err
	}
	if err := value.MergeBy(c.Strategy, value.NewDict(), nil, false); err != nil {
		return c.config.ErrorAt(err, "pillar_source_merging_strategy")
	}
	if err := c.configureGit(); err != nil {
		return err
	}
	if c.Files, err = files.NewRoots(c.config, "file_roots"); err != nil {
		return err
	}
	c.roots, err = files.NewRoots(c.config, "pillar_roots")
	return err
}

// Err reports a fault in the options, with which every compilation fails.
func (c *Compiler) Err() error { return c.err }

// Compile implements [host.PillarSource]. The request's id must be proven; it replaces the id grain.
func (c *Compiler) Compile(ctx context.Context, req host.PillarRequest) (*value.Dict, error) {
	pillar, err := c.compile(ctx, req)
	if err == nil {
		return pillar, nil
	}
	if c.config.Role == config.Master {
		cause, _, _ := strings.Cut(err.Error(), "\n") // the further lines quote the file
		c.log.Error("pillar failed to compile", "minion", req.ID, "error", cause)
		if c.SafeErrors {
			part := "its settings"
			if failed, ok := errors.AsType[*partError](err); ok {
				part = failed.part
			}
			return nil, fmt.Errorf("pillar failed to compile: %s failed; the master's log has the cause", part)
		}
	}
	return nil, fmt.Errorf("pillar failed to compile: %w", err)
}

// ShowTop gives the top file as it renders for a minion: the SLS files of each target, by environment.
func (c *Compiler) ShowTop(ctx context.Context, req host.PillarRequest) (*value.Dict, error) {
	if c.err != nil {
		return nil, c.err
	}
	run := c.begin(req)
	entries, err := run.entries(ctx, run.topTree(c.roots))
	shown := value.NewDict()
	for _, entry := range entries {
		names := value.NewList()
		for _, ref := range entry.SLS {
			names.Append(ref.Name)
		}
		shown.Set(entry.Env, shown.Dict(entry.Env).Copy().Set(entry.Target, names))
	}
	return shown, err
}

// partError names what failed, in words that a minion may see.
type partError struct {
	part string
	err  error
}

func (e *partError) Error() string { return e.part + ": " + e.err.Error() }
func (e *partError) Unwrap() error { return e.err }

func (c *Compiler) compile(ctx context.Context, req host.PillarRequest) (pillar *value.Dict, err error) {
	defer module.Recover("compiling", &err)
	if c.err != nil {
		return nil, c.err
	}
	run := c.begin(req)
	pillar = value.Clone(req.Override)
	pillar.Ordered = false
	if c.ExternalFirst {
		if err := run.addExternal(ctx, pillar); err != nil {
			return nil, err
		}
		run.known.pillar = value.Clone(pillar)
		run.Host.UsePillar(value.Clone(pillar))
	}
	fromFiles, err := run.Tree(ctx, c.roots)
	if err != nil {
		return nil, err
	}
	run.merge(pillar, fromFiles)
	if !c.ExternalFirst && len(c.External) > 0 {
		run.merge(pillar, req.Override)
		if err := run.addExternal(ctx, pillar); err != nil {
			return nil, err
		}
	}
	if c.WithOptions {
		shown := value.Clone(run.Host.Config.Options).Set("saltversion", version.Salt)
		shown.Delete("grains")
		pillar.Set("master", shown)
	}
	run.merge(pillar, req.Override)
	if err := run.decrypt(ctx, pillar); err != nil {
		return nil, err
	}
	if c.config.Role == config.Master && req.ID != c.config.ID {
		value.Unmark(pillar) // as Salt's wire does, which makes the yaml filter sort it
	}
	return pillar, nil
}

// Run is one compilation.
type Run struct {
	// Host has the minion's id and grains. Its functions act on the machine that compiles.
	Host *host.Host
	// SaltEnv is the minion's environment. PillarEnv, if set, is the only one to read.
	SaltEnv, PillarEnv string

	*Compiler
	grains *value.Dict
	known  *knownPillar
}

// knownPillar is what templates see as pillar. Compiling it for them would never end.
type knownPillar struct{ pillar *value.Dict }

func (k *knownPillar) Compile(context.Context, host.PillarRequest) (*value.Dict, error) {
	return value.Clone(k.pillar), nil
}

func (c *Compiler) begin(req host.PillarRequest) *Run {
	run := &Run{Compiler: c, SaltEnv: req.SaltEnv, PillarEnv: req.PillarEnv, grains: req.Grains.Copy().Set("id", req.ID), known: &knownPillar{}}
	if run.PillarEnv == "" && c.EnvFromSaltEnv {
		run.PillarEnv = req.SaltEnv
	}
	run.PillarEnv = cmp.Or(run.PillarEnv, c.Env)

	cfg := *c.config
	cfg.ID, cfg.Options = req.ID, cfg.Options.Copy().Set("id", req.ID).Set("minion_id", req.ID)
	if run.SaltEnv != "" {
		cfg.Options.Set("saltenv", run.SaltEnv)
	}
	if run.PillarEnv != "" {
		cfg.Options.Set("pillarenv", run.PillarEnv)
	}
	machine := &host.Machine{
		Config: &cfg, Log: c.log, Functions: c.functions,
		GatherGrains: func() (*value.Dict, error) { return run.grains, nil },
		Link:         host.Link{Files: c.Files, Pillar: run.known},
	}
	if c.Prepare != nil {
		c.Prepare(machine)
	}
	run.Host = machine.NewHost(host.Job{})
	return run
}

func (r *Run) merge(dest, from *value.Dict) {
	_ = value.MergeBy(r.Strategy, dest, from, r.MergeLists) // configure has checked the strategy
}

// environments lists those whose top files count.
func (r *Run) environments(ctx context.Context, tree host.Files) ([]string, error) {
	switch {
	case r.PillarEnv != "":
		return []string{r.PillarEnv}, nil
	case r.Strategy == "none":
		return []string{cmp.Or(r.SaltEnv, "base")}, nil
	}
	envs, err := tree.Envs(ctx)
	if slices.Contains(envs, "__env__") {
		envs = append(envs, cmp.Or(r.SaltEnv, "base"))
	}
	ordered := []string{"base"}
	for _, env := range envs {
		if env != "__env__" && !slices.Contains(ordered, env) {
			ordered = append(ordered, env)
		}
	}
	return ordered, err
}
