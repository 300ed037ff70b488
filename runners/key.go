package runners

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"natron/bus"
	"natron/bus/pki"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/keys"
)

var keyWheel = module.New("key",
	Wheel("list_all", listAllKeys, "List the keys in every state."),
	Wheel("list", listKeys, "List the keys that are accepted, unaccepted, rejected or denied, or all."),
	Wheel("name_match", matchKeys, "List the keys that match."),
	Wheel("accept", acceptKeys, "Accept the pending keys that match."),
	Wheel("reject", rejectKeys, "Reject the pending keys that match."),
	Wheel("delete", deleteKeys, "Delete the keys that match."),
	Wheel("accept_dict", byState(keys.Accept), "Accept the keys of a listing.").Ignoring("include_rejected", "include_denied"),
	Wheel("reject_dict", byState(keys.Reject), "Reject the keys of a listing.").Ignoring("include_accepted", "include_denied"),
	Wheel("delete_dict", byState(keys.Delete), "Delete the keys of a listing."),
	Wheel("print", keyTexts, "Return the text of the keys that match.").Alias("key_str"),
	Wheel("finger", fingerprints, "Return the fingerprints of the keys that match."),
	Wheel("finger_master", ownFingerprint, "Return the fingerprint of the master's key."),
	Wheel("master_key_str", ownKey, "Return the master's public key."),
	Wheel("gen", generate, "Make a key pair, and return it.").Secret(),
	Wheel("gen_accept", generateAccepted, "Make a key pair, accept it for an id, and return it.").Secret(),
)

var minionsWheel = module.New("minions",
	Wheel("connected", connectedMinions, "List the minions that are connected."),
	Wheel("connections", connections, "Give each connected minion's address, and whether it is a classic one."),
)

func connections(_ context.Context, m *Master, _ module.NoArgs) (*value.Dict, error) {
	all := value.NewDict()
	for _, id := range m.Minions.Connected() {
		c, _ := m.Minions.Connection(id)
		all.Put(id, value.NewDict("address", c.Address, "classic", c.Classic))
	}
	return all, nil
}

func connectedMinions(_ context.Context, m *Master, _ module.NoArgs) ([]string, error) {
	return m.Minions.Connected(), nil
}

// AnnounceKeys records changes to the key folders, and then has them take effect.
func (m *Master) AnnounceKeys(ctx context.Context, changes []keys.Change) error {
	events := make([]bus.Event, len(changes))
	for i, change := range changes {
		events[i] = bus.Event{Tag: "salt/key", Data: value.NewDict("result", true, "act", change.Act, "id", change.ID)}
	}
	_, err := m.Store.Append(ctx, events...)
	for _, change := range changes {
		m.KeyChanged(ctx, change.ID)
	}
	return err
}

func listAllKeys(ctx context.Context, m *Master, _ module.NoArgs) (*value.Dict, error) {
	listing, err := listKeys(ctx, m, whichKeys{"all"})
	return keys.Listing(keys.Own()).Update(listing), err
}

type whichKeys struct {
	Match string `arg:"match,required" doc:"accepted, unaccepted, rejected, denied or all"`
}

func listKeys(_ context.Context, m *Master, a whichKeys) (*value.Dict, error) {
	return m.Keys.ListNamed(a.Match)
}

type matchArgs struct {
	Match []string `arg:"match,required" doc:"a glob of ids, or several"`
}

type moveArgs struct {
	matchArgs
	keys.Also
}

func (m *Master) findKeys(a matchArgs, states ...keys.State) ([]keys.Key, error) {
	return m.Keys.Match(strings.Join(a.Match, ","), states...)
}

func matchKeys(_ context.Context, m *Master, a matchArgs) (*value.Dict, error) {
	found, err := m.findKeys(a, keys.States()...)
	return keys.Listing(found), err
}

func acceptKeys(ctx context.Context, m *Master, a moveArgs) (*value.Dict, error) {
	return m.changeKeys(ctx, keys.Accept, a)
}

func rejectKeys(ctx context.Context, m *Master, a moveArgs) (*value.Dict, error) {
	return m.changeKeys(ctx, keys.Reject, a)
}

func deleteKeys(ctx context.Context, m *Master, a matchArgs) (*value.Dict, error) {
	return m.changeKeys(ctx, keys.Delete, moveArgs{matchArgs: a})
}

func (m *Master) changeKeys(ctx context.Context, act string, a moveArgs) (*value.Dict, error) {
	found, err := m.findKeys(a.matchArgs, a.Sources(act)...)
	if err != nil {
		return nil, err
	}
	return m.applyToKeys(ctx, act, found)
}

// applyToKeys returns where the keys that it changed are now, which for deleted ones is nowhere.
func (m *Master) applyToKeys(ctx context.Context, act string, found []keys.Key) (*value.Dict, error) {
	changes, err := m.Keys.Apply(act, found)
	var moved []keys.Key
	for _, change := range changes {
		if to, kept := map[string]keys.State{keys.Accept: keys.Accepted, keys.Reject: keys.Rejected}[act]; kept {
			moved = append(moved, keys.Key{State: to, ID: change.ID})
		}
	}
	return keys.Listing(moved), cmp.Or(err, m.AnnounceKeys(ctx, changes))
}

type listingArgs struct {
	Match *value.Dict `arg:"match,required" doc:"ids by state, as list_all gives them"`
}

func byState(act string) func(context.Context, *Master, listingArgs) (*value.Dict, error) {
	return func(ctx context.Context, m *Master, a listingArgs) (*value.Dict, error) {
		all, err := m.Keys.Match("*", keys.States()...)
		if err != nil {
			return nil, err
		}
		return m.applyToKeys(ctx, act, slices.DeleteFunc(all, func(k keys.Key) bool {
			return !slices.Contains(value.Strings(a.Match.Get(string(k.State))), k.ID)
		}))
	}
}

func keyTexts(_ context.Context, m *Master, a matchArgs) (*value.Dict, error) {
	found, err := m.findKeys(a, keys.States()...)
	if err != nil {
		return nil, err
	}
	return m.Keys.Texts(found)
}

type hashArgs struct {
	HashType string `arg:"hash_type" doc:"the hash; by default the hash_type option"`
}

type fingerArgs struct {
	matchArgs
	hashArgs
}

func fingerprints(_ context.Context, m *Master, a fingerArgs) (*value.Dict, error) {
	found, err := m.findKeys(a.matchArgs, keys.States()...)
	if err != nil {
		return nil, err
	}
	return m.Keys.Fingerprints(found, a.HashType)
}

func ownFingerprint(_ context.Context, m *Master, a hashArgs) (*value.Dict, error) {
	return m.Keys.Fingerprints(keys.Named(keys.Local, []string{"master.pub"}), a.HashType)
}

func ownKey(_ context.Context, m *Master, _ module.NoArgs) (*value.Dict, error) {
	return m.Keys.Texts(keys.Named(keys.Local, []string{"master.pub"}))
}

type generateArgs struct {
	ID    string `arg:"id_" alias:"id" doc:"the minion that it is for"`
	Bits  int    `arg:"keysize" default:"2048" doc:"its size"`
	Force bool   `arg:"force" doc:"replace an accepted key"`
}

func generate(_ context.Context, _ *Master, a generateArgs) (*value.Dict, error) {
	key, private, err := pki.Generate(a.Bits)
	if err != nil {
		return nil, err
	}
	return value.NewDict("priv", string(private), "pub", string(pki.PublicPEM(&key.PublicKey))), nil
}

func generateAccepted(ctx context.Context, m *Master, a generateArgs) (*value.Dict, error) {
	file := keys.Key{State: keys.Accepted, ID: a.ID}
	if !keys.ValidNewID(a.ID) {
		return nil, bus.NotAccepted{Status: bus.Invalid}
	}
	if _, err := m.Keys.Read(file); err == nil && !a.Force {
		return nil, nil
	}
	pair, err := generate(ctx, m, a)
	if err == nil {
		err = m.Keys.Write(file, []byte(pair.Text("pub")))
	}
	if err != nil {
		return nil, err
	}
	return pair, m.AnnounceKeys(ctx, []keys.Change{{ID: a.ID, Act: keys.Accept}})
}
