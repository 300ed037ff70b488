package master

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"natron/bus"
	"natron/bus/classic"
	"natron/bus/server"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/master/access"
	"natron/master/files"
	"natron/master/jobs"
	"natron/master/keys"
	"natron/master/minions"
	"natron/master/pillar"
	"natron/minion/host"
	"natron/minion/modules"
	"natron/minion/modules/extension"
	"natron/runners"
	"natron/sls/compile"
)

// hub is one life of the master's parts.
type hub struct {
	*runners.Master
	server *server.Server
	policy *keys.Policy
	ingest *server.Ingest
	rules  *access.Rules
	inbox  *files.Inbox
	bridge *classic.Bridge // nil if classic minions are not served
	external
	// parts run side by side until their context ends. An error from one ends the master.
	parts []func(context.Context) error
}

func newHub(ctx context.Context, cfg *config.Config, log *slog.Logger, srv *server.Server) (*hub, error) {
	h := &hub{Master: &runners.Master{Config: cfg, Log: log, Store: srv.Store, Background: work.NewGroup()}, server: srv}
	// Each step may use what those before it have set.
	for _, step := range []func(context.Context) error{
		h.wireMachine,
		h.wireKeys,
		h.wireJobs,
		h.wireMine,
		h.wireSchedule,
		h.wireOrchestrations,
		h.wireAccess,
		h.wireExtensions,
		h.wireExternal,
		h.wireReactor,
		h.wireMetrics,
		h.wireReturners,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	h.parts = append(h.parts, srv.Watch, h.Background.Run)
	return h, nil
}

// Modules lists the functions of every kind that a master has.
func Modules() []module.Module { return slices.Concat(modules.All(), runners.All()) }

// wireMachine makes the master's own host, on which reactor files and orchestrations are rendered and run.
func (h *hub) wireMachine(context.Context) (err error) {
	if h.Files, err = files.NewServer(h.Config, h.Log); err != nil {
		return err
	}
	h.Machine = &host.Machine{Config: h.Config, Log: h.Log, Functions: module.NewRegistry(Modules()...)}
	extensions := extension.Attach(h.Machine)
	h.Pillar = pillar.New(h.Config, extensions.ForPillar(), h.Log)
	h.Pillar.Files = h.Files.At("")
	h.parts = append(h.parts, h.Files.Run, h.Pillar.FollowGit)
	h.Machine.GatherGrains = extensions.GatherGrains
	h.Machine.Link = host.Link{Files: h.Pillar.Files, Pillar: h.Pillar, Master: ownLink{h.Store}}
	return h.Pillar.Err()
}

func (h *hub) wireAccess(context.Context) (err error) {
	if h.rules, err = access.Load(h.Config); err != nil {
		return err
	}
	h.inbox, err = files.NewInbox(h.Config)
	return err
}

func (h *hub) wireKeys(ctx context.Context) (err error) {
	if h.policy, err = keys.NewPolicy(h.Config, h.Store, h.Log); err != nil {
		return err
	}
	h.Keys = h.policy.Store
	if h.Minions, err = minions.Open(ctx, h.Config, h.Store, h.Keys, h.Machine.Link.Pillar, h.Log); err != nil {
		return err
	}
	h.KeyChanged = func(ctx context.Context, id string) {
		h.server.Recheck(id)
		if h.bridge != nil {
			h.bridge.KeyChanged(id)
		}
		if err := h.Minions.ForgetUnaccepted(ctx, id); err != nil {
			h.Log.Error("The data of a minion whose key is gone could not be cleared", "minion", id, "error", err)
		}
	}
	h.parts = append(h.parts, h.Minions.Run, h.Minions.Announce, func(ctx context.Context) error {
		return h.Keys.Watch(ctx, func(id string) { h.KeyChanged(ctx, id) })
	})
	return nil
}

func (h *hub) wireJobs(ctx context.Context) (err error) {
	if h.Jobs, err = jobs.New(ctx, h.Config, h.Store, h.Minions, h.server.Offer, h.Log); err != nil {
		return err
	}
	h.parts = append(h.parts, h.Jobs.Forget)
	h.ingest = &server.Ingest{Store: h.Store, Jobs: h.Jobs, Log: h.Log}
	return h.Config.Decode(&h.ingest.IngestOptions)
}

// ownLink is the master as its own machine's master.
type ownLink struct{ store *bus.Store }

func (l ownLink) Send(ctx context.Context, tag string, data any) error {
	_, err := l.store.Fire(ctx, tag, value.NewDict("tag", tag, "data", data))
	return err
}

func (l ownLink) Request(_ context.Context, verb string, _ *value.Dict) (any, error) {
	if verb == compile.MasterOptionsVerb {
		return value.NewDict(), nil // they are this machine's own already
	}
	return nil, fmt.Errorf("%s is for minions, and this is the master", verb)
}
