package runners

import (
	"context"

	"natron/internal/module"
	"natron/orchestrate"
)

const exampleJID = " 20270102120000000000"

var rolloutModule = module.New("rollout",
	Func("list", listRollouts, "List the orchestrations, newest first.", "salt-run rollout.list"),
	Func("status", rolloutStatus, "Show an orchestration's state, its steps, and each minion's stage.", "salt-run rollout.status"+exampleJID),
	Func("follow", followRollout, "Watch an orchestration to its end, then print and exit as state.orchestrate would.", "salt-run rollout.follow"+exampleJID).Terminal(),
	Func("pause", pauseRollout, "Let no further step or minion start. Those under way finish their turn.", "salt-run rollout.pause"+exampleJID),
	Func("resume", resumeRollout, "End a pause. It approves nothing.", "salt-run rollout.resume"+exampleJID),
	Func("approve", approveRollout, "Let an orchestration go on that is waiting for approval.", "salt-run rollout.approve"+exampleJID),
	Func("abort", abortRollout, "End an orchestration, and roll back the rollout under way.", "salt-run rollout.abort"+exampleJID+" rollback=False"),
)

type rolloutArgs struct {
	JID string `arg:"jid,required" doc:"the orchestration"`
}

func listRollouts(ctx context.Context, m *Master, _ module.NoArgs) ([]orchestrate.Summary, error) {
	return m.Orchestrations.List(ctx)
}

func rolloutStatus(ctx context.Context, m *Master, a rolloutArgs) (any, error) {
	return m.Orchestrations.Status(ctx, a.JID)
}

func followRollout(ctx context.Context, m *Master, a rolloutArgs) (module.Result, error) {
	if m.Terminal != nil {
		return m.Terminal.watch(ctx, a.JID)
	}
	return m.Orchestrations.Wait(ctx, a.JID)
}

func pauseRollout(ctx context.Context, m *Master, a rolloutArgs) (bool, error) {
	return true, m.Orchestrations.Pause(ctx, a.JID, m.User)
}

func resumeRollout(ctx context.Context, m *Master, a rolloutArgs) (bool, error) {
	return true, m.Orchestrations.Resume(ctx, a.JID)
}

func approveRollout(ctx context.Context, m *Master, a rolloutArgs) (bool, error) {
	return true, m.Orchestrations.Approve(ctx, a.JID, m.User)
}

type abortArgs struct {
	rolloutArgs
	Rollback bool `arg:"rollback" default:"true" doc:"False leaves the minions as they are"`
}

func abortRollout(ctx context.Context, m *Master, a abortArgs) (bool, error) {
	return true, m.Orchestrations.Abort(ctx, a.JID, m.User, a.Rollback)
}

func softKill(ctx context.Context, m *Master, a rolloutArgs) (bool, error) {
	return abortRollout(ctx, m, abortArgs{rolloutArgs: a})
}
