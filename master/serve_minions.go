package master

import (
	"context"
	"errors"
	"io"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/files"
	"natron/minion/host"
	"natron/sls/compile"
)

func (h *hub) ready(_ context.Context, from *server.Peer, req bus.Ready) (any, error) {
	h.Minions.SetGrains(from.Name, req.Grains)
	h.Minions.Connect(from.Context(), from.Name, from.Address)
	h.Jobs.Ready(from.Name)
	return nil, nil
}

func (h *hub) stateOptions(context.Context, *server.Peer, module.NoArgs) (*value.Dict, error) {
	return compile.MasterOptions(h.Config.Options), nil
}

func (h *hub) beat(_ context.Context, from *server.Peer, req bus.Beat) (any, error) {
	h.Jobs.Beat(from.Name, req.JIDs)
	return nil, nil
}

func (h *hub) wholeOffer(_ context.Context, from *server.Peer, req bus.Beat) (bus.Offer, error) {
	if len(req.JIDs) != 1 {
		return bus.Offer{}, errors.New("name one job")
	}
	return h.Jobs.Offer(req.JIDs[0], from.Name)
}

func (h *hub) pillar(ctx context.Context, from *server.Peer, req bus.PillarRequest) (*value.Dict, error) {
	return h.Minions.Compile(ctx, host.PillarRequest{
		ID: from.Name, Grains: req.Grains, SaltEnv: req.SaltEnv, PillarEnv: req.PillarEnv, Override: req.Override,
	})
}

func (h *hub) fileVersion(ctx context.Context, _ *server.Peer, _ module.NoArgs) (string, error) {
	return h.Files.Version(ctx)
}

func (h *hub) fileEnvs(ctx context.Context, _ *server.Peer, req bus.FileRequest) ([]string, error) {
	return h.Files.At(req.Version).Envs(ctx)
}

func (h *hub) fileStat(ctx context.Context, _ *server.Peer, req bus.FileRequest) (host.FileInfo, error) {
	info, err := h.Files.At(req.Version).Stat(ctx, req.Env, req.Path)
	return info, forTheWire(err)
}

func (h *hub) fileList(ctx context.Context, _ *server.Peer, req bus.FileRequest) ([]host.FileInfo, error) {
	list, err := h.Files.At(req.Version).List(ctx, req.Env, req.Path, req.Hashes)
	return list, forTheWire(err)
}

func (h *hub) fileOpen(ctx context.Context, _ *server.Peer, req bus.FileRequest, answer *server.Answer) error {
	file, err := h.Files.At(req.Version).Open(ctx, req.Env, req.Path)
	if err != nil {
		return forTheWire(err)
	}
	defer file.Close()
	_, err = io.Copy(answer, file)
	return err
}

func (h *hub) fileReceive(_ context.Context, from *server.Peer, piece files.Piece) (any, error) {
	return nil, h.inbox.Receive(from.Name, piece)
}

// forTheWire keeps a missing file apart from a failure on its way to the minion.
func forTheWire(err error) error {
	if errors.Is(err, host.ErrNotFound) {
		return bus.ErrNotFound
	}
	return err
}
