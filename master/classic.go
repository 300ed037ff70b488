package master

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strconv"

	"natron/bus"
	"natron/bus/classic"
	"natron/bus/pki"
	"natron/bus/server"
	"natron/master/keys"
	"natron/master/minions"
)

// classicCommands is every sealed request that Salt's own minions may make, with what one of protocol 2 must prove.
// Each is put into the terms of the service that native minions use.
func (h *hub) classicCommands() []classic.Command {
	return []classic.Command{
		classic.Op("_pillar", classic.Named, h.classicPillar),
		classic.Op("_master_opts", classic.Anonymous, h.classicStateOptions),
		classic.Op("_master_tops", classic.Signed, h.classicTops),

		classic.Op("_file_envs", classic.Anonymous, h.classicEnvs),
		classic.Op("_file_list", classic.Anonymous, h.classicList(isFile)),
		classic.Op("_dir_list", classic.Anonymous, h.classicList(isFolder)),
		classic.Op("_file_list_emptydirs", classic.Anonymous, h.classicEmptyFolders),
		classic.Op("_symlink_list", classic.Anonymous, h.classicLinks),
		classic.Op("_file_hash", classic.Anonymous, h.classicHash),
		classic.Op("_file_find", classic.Anonymous, h.classicFind),
		classic.Op("_serve_file", classic.Anonymous, h.classicServeFile),
		classic.Op("_file_recv", classic.Signed, h.classicReceiveFile),

		{Name: "_return", Proof: classic.Named, Handle: h.classicReturn},
		{Name: "_minion_event", Proof: classic.Signed, Handle: h.classicEvents},
		classic.Op("_syndic_return", classic.Signed, h.classicSyndicReturn),

		classic.Op("_mine", classic.Signed, h.classicMineChange),
		classic.Op("_mine_delete", classic.Signed, h.classicMineDelete),
		classic.Op("_mine_flush", classic.Signed, h.classicMineFlush),
		classic.Op("_mine_get", classic.Signed, h.classicMineGet),

		classic.Op("minion_runner", classic.Signed, h.classicRunner),
		classic.Op("minion_pub", classic.Signed, h.classicPublish),
		classic.Op("pub_ret", classic.Signed, h.classicPublished),
		classic.Op("revoke_auth", classic.Signed, h.classicRevoke),
	}
}

func (h *hub) loadClassic(ctx context.Context, key *rsa.PrivateKey) (err error) {
	h.bridge, err = classic.New(ctx, h.Config, key, h.Store, classicFleet{h}, h.classicCommands(), h.Log)
	if h.bridge != nil {
		h.Minions.ClassicAddress, h.Jobs.PublishClassic = h.bridge.Address, h.bridge.Publish
	}
	return err
}

func (h *hub) openClassic(gate *server.Gate, address string) error {
	if h.bridge == nil {
		return nil
	}
	subscribers, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(h.bridge.Port)))
	if err != nil {
		return fmt.Errorf("the port for classic minions (publish_port; 'classic_minions: False' does without it): %w", err)
	}
	gate.Classic = h.bridge.ServeRequests
	h.parts = append(h.parts, func(ctx context.Context) error { return h.bridge.Run(ctx, subscribers) })
	return nil
}

// classicFleet implements [classic.Fleet].
type classicFleet struct{ *hub }

func (f classicFleet) Decide(ctx context.Context, claim server.Claim) (bus.Status, error) {
	if f.policy.MaxMinions > 0 {
		claim.Connected = len(slices.DeleteFunc(f.Minions.Connected(), func(id string) bool { return id == claim.ID }))
	}
	status, err := f.policy.Decide(ctx, claim)
	if status == bus.Accepted {
		f.Minions.SignedInClassic(claim.ID)
	}
	return status, err
}

func (f classicFleet) AcceptedKey(id string) (*rsa.PublicKey, error) {
	text, err := f.Keys.Read(keys.Key{State: keys.Accepted, ID: id})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	key, err := pki.ParsePublic(text)
	if err != nil || f.policy.Status(id, key) != bus.Accepted {
		return nil, err
	}
	return key, nil
}

func (f classicFleet) IsNative(id string) bool { return f.Minions.Kind(id) == minions.Native }

func (f classicFleet) MaybeClassic() int {
	accepted, _ := f.Keys.Accepted() // with none, no job is held back
	return len(slices.DeleteFunc(slices.Clone(accepted), f.IsNative))
}
