package cli

import (
	"cmp"
	"context"

	"natron/internal/config"
	"natron/internal/value"
	"natron/master/api"
)

func runAPI(ctx context.Context, in *invocation) error {
	return runDaemon(ctx, in, config.Master, api.Run)
}

type apiFiles struct {
	Log string `arg:"api_logfile" default:"/var/log/salt/api" doc:"the file that salt-api logs to"`
	PID string `arg:"api_pidfile" default:"/var/run/salt-api.pid" doc:"the file that salt-api writes its process id to"`
}

// withAPIFiles keeps salt-api, which reads the master's config, out of the master's log and pidfile.
func withAPIFiles(cfg *config.Config, flags *value.Dict) (*config.Config, error) {
	var files apiFiles
	err := cfg.Decode(&files)
	return cfg.With(value.NewDict(
		"log_file", cmp.Or(flags.Text("log_file"), cfg.Rooted(files.Log)), "pidfile", cmp.Or(flags.Text("pidfile"), cfg.Rooted(files.PID)),
	)), err
}
