package cli

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"natron/internal/config"
	"natron/master"
	"natron/minion"
)

func runMaster(ctx context.Context, in *invocation) error {
	return runDaemon(ctx, in, config.Master, master.Run)
}

func runMinion(ctx context.Context, in *invocation) error {
	return runDaemon(ctx, in, config.Minion, minion.Run)
}

func runDaemon(ctx context.Context, in *invocation, role string, run func(context.Context, *config.Config, *slog.Logger, func()) error) error {
	flags := in.configFlags()
	background := in.flags.BoolP("daemon", "d", false, "go into the background once started")
	flags.option("user", "u", "user", "the user to run as")
	flags.option("pid-file", "", "pidfile", "the file to write the process id to")
	in.flags.Bool("disable-keepalive", false, "")
	_ = in.flags.MarkHidden("disable-keepalive") // there is no supervising process to turn off
	args, err := in.parse()
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return in.usageError("%q is not an option", args[0])
	}
	cfg, err := flags.load(role)
	if err == nil && in.name == "salt-api" {
		cfg, err = withAPIFiles(cfg, flags.overrides)
	}
	if err != nil {
		return err
	}
	log, err := in.logger(cfg)
	if err != nil {
		return err
	}
	detach, isChild := backgroundChild()
	if *background && !isChild {
		return startInBackground(ctx, in)
	}
	if err := becomeUser(ctx, cfg); err != nil {
		return err
	}
	removePIDFile := func() {}
	err = run(ctx, cfg, log, sync.OnceFunc(func() {
		removePIDFile = writePIDFile(cfg.Options.Text("pidfile"), log)
		if isChild {
			detach()
		}
	}))
	removePIDFile()
	if err != nil {
		logToFileOnly(log).Log(ctx, levelCritical, "The "+strings.TrimPrefix(in.name, "salt-")+" has ended", "error", err)
	}
	return err
}

func writePIDFile(path string, log *slog.Logger) (remove func()) {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)
	}
	if err != nil {
		log.Info("The pidfile could not be written", "error", err)
		return func() {}
	}
	return func() { _ = os.Remove(path) }
}
