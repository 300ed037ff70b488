// Package saltutil manages the minion itself: its jobs, and the data that it holds.
package saltutil

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

// Module lists what package saltutil offers.
var Module = module.New("saltutil",
	module.Func("running", running, "Describe the jobs that are running.", "salt '*' saltutil.running").Harmless().Daemon(),
	module.Func("is_running", isRunning, "Describe the running jobs of a function.", "salt '*' saltutil.is_running 'state.*'").Harmless().Daemon(),
	module.Func("find_job", findJob, "Describe one running job.", "salt '*' saltutil.find_job 20270102120000000000").Harmless().Daemon(),
	module.Func("kill_job", killJob, "End a job and its child processes.", "salt '*' saltutil.kill_job 20270102120000000000").
		Alias("term_job").Daemon(),
	module.Func("kill_all_jobs", killAll, "End every other job.", "salt '*' saltutil.kill_all_jobs").Alias("term_all_jobs").Daemon(),
	module.Func("refresh_pillar", refreshPillar, "Compile the minion's pillar again, which beacons, the schedule and targets then follow.", "salt '*' saltutil.refresh_pillar").
		Alias("pillar_refresh", "refresh_beacons", "refresh_matchers").Ignoring("wait", "timeout", "clean_cache").Daemon(),
	module.Func("refresh_grains", refreshGrains, "Gather the grains again, and with them compile the pillar.", "salt '*' saltutil.refresh_grains").
		Ignoring("clean_pillar_cache").Daemon(),
	module.Func("clear_cache", clearCache, "Remove the files that the minion has cached.", "salt '*' saltutil.clear_cache"),
	module.Func("revoke_auth", revoke, "Have the master delete this minion's key.", "salt-call saltutil.revoke_auth").Refusing("preserve_minion_cache"),
)

func running(_ context.Context, h *host.Host, _ module.NoArgs) ([]*value.Dict, error) {
	loads := slices.DeleteFunc(host.Part[host.Jobs](h.Machine).List(), func(load *value.Dict) bool { return load.Text("jid") == h.Job.JID })
	for _, load := range loads {
		load.Set("pid", os.Getpid())
	}
	return loads, nil
}

type funArgs struct {
	Fun string `arg:"fun,required" doc:"a glob of function names"`
}

func isRunning(ctx context.Context, h *host.Host, a funArgs) ([]*value.Dict, error) {
	loads, err := running(ctx, h, module.NoArgs{})
	return slices.DeleteFunc(loads, func(load *value.Dict) bool { return !pattern.Glob(a.Fun, load.Text("fun")) }), err
}

type jidArgs struct {
	JID string `arg:"jid,required" doc:"the job's id"`
}

func findJob(ctx context.Context, h *host.Host, a jidArgs) (*value.Dict, error) {
	loads, err := running(ctx, h, module.NoArgs{})
	if i := slices.IndexFunc(loads, func(load *value.Dict) bool { return load.Text("jid") == a.JID }); i >= 0 {
		return loads[i], err
	}
	return nil, err
}

func killJob(_ context.Context, h *host.Host, a jidArgs) (string, error) {
	if host.Part[host.Jobs](h.Machine).Kill(a.JID) {
		return "Job " + a.JID + " was killed", nil
	}
	return "", nil
}

func killAll(ctx context.Context, h *host.Host, _ module.NoArgs) ([]string, error) {
	loads, err := running(ctx, h, module.NoArgs{})
	var said []string
	for _, load := range loads {
		if text, _ := killJob(ctx, h, jidArgs{load.Text("jid")}); text != "" {
			said = append(said, text)
		}
	}
	return said, err
}

func refreshPillar(ctx context.Context, h *host.Host, _ module.NoArgs) (bool, error) {
	return true, h.RefreshPillar(ctx)
}

type grainsArgs struct {
	Pillar bool `arg:"refresh_pillar" default:"true" doc:"compile the pillar too, which also tells the master the new grains"`
}

func refreshGrains(ctx context.Context, h *host.Host, a grainsArgs) (bool, error) {
	if err := h.RefreshGrains(); err != nil || !a.Pillar {
		return true, err
	}
	return refreshPillar(ctx, h, module.NoArgs{})
}

func revoke(ctx context.Context, h *host.Host, _ module.NoArgs) (bool, error) {
	_, err := h.Ask(ctx, bus.VerbRevoke, module.NoArgs{})
	if errors.Is(err, bus.ErrDisconnected) {
		return true, nil // the master cuts a minion off the moment that its key is gone
	}
	return true, err
}

// clearCache leaves backups and the locks of state runs alone.
func clearCache(_ context.Context, h *host.Host, _ module.NoArgs) (bool, error) {
	return true, errors.Join(os.RemoveAll(filepath.Join(h.Config.CacheDir, "files")), os.RemoveAll(filepath.Join(h.Config.CacheDir, "extrn_files")))
}
