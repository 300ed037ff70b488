package cli

import (
	"context"
	"errors"
	"path/filepath"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion"
)

func runCall(ctx context.Context, in *invocation) error {
	flags := in.configFlags()
	out := flags.outputFlags()
	local := in.flags.Bool("local", false, "use this machine's file_roots and pillar_roots, and no master")
	passthrough := in.flags.Bool("retcode-passthrough", false, "exit with the function's own retcode")
	showGrains := in.flags.BoolP("grains", "g", false, "show the grains")
	showDocs := in.flags.BoolP("doc", "d", false, "show the documentation of a module or function")
	noParse := in.flags.StringSlice("no-parse", nil, "keywords whose values stay text")
	extra := in.jobFieldFlags()
	flags.option("id", "", "id", "the minion id to use")
	flags.option("master", "", "master", "the master to use")
	flags.rootOption("file-root", "file_roots")
	flags.rootOption("pillar-root", "pillar_roots")
	words, err := in.parse()
	switch {
	case err != nil:
		return err
	case *showGrains:
		words = []string{"grains.items"}
	case *showDocs:
		words = append([]string{"sys.doc"}, words...)
	case len(words) == 0:
		return in.usageError("name a function")
	}
	if *local {
		flags.overrides.Set("file_client", "local").Set("local", true)
	}
	cfg, err := flags.load(config.Minion)
	if err != nil {
		return err
	}
	log, err := in.logger(cfg)
	if err != nil {
		return err
	}
	if err := out.open(cfg); err != nil {
		return err
	}
	result, err := minion.Call(ctx, cfg, log, words[0], module.ParseWords(words[1:], *noParse), extra)
	if unknown, ok := errors.AsType[*module.UnknownError](err); ok && unknown.Name == words[0] {
		return exitError{exitNoFunction, err}
	} else if err != nil {
		return err
	}
	if err := out.print(value.NewDict("local", result.Value), result.Outputter, result.Retcode != 0); err != nil {
		return err
	}
	if !*passthrough && result.Retcode != 0 {
		return exit(exitFailure)
	}
	return exit(result.Retcode)
}

// rootOption declares a flag that makes one folder the base environment of file_roots or pillar_roots.
func (f *configFlags) rootOption(flag, option string) {
	f.in.flags.Func(flag, "use this folder as "+option, func(folder string) error {
		folder, err := filepath.Abs(folder)
		f.overrides.Set(option, value.NewDict("base", []string{folder}))
		return err
	})
}
