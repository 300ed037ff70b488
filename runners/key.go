package runners

import (
	"cmp"
	"context"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/keys"
)

var keyWheel = module.New("key",
	Wheel("list_all", listKeys, "List the keys in every state."),
	Wheel("accept", acceptKeys, "Accept the pending keys that match."),
	Wheel("reject", rejectKeys, "Reject the pending keys that match."),
	Wheel("delete", deleteKeys, "Delete the keys that match."),
)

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

func listKeys(_ context.Context, m *Master, _ module.NoArgs) (*value.Dict, error) {
	found, err := m.Keys.Match("*", keys.States()...)
	return keys.Listing(append(found, keys.Own()...), keys.States()...), err
}

type matchArgs struct {
	Match []string `arg:"match,required" doc:"a glob of ids, or several"`
}

type moveArgs struct {
	matchArgs
	keys.Also
}

func acceptKeys(ctx context.Context, m *Master, a moveArgs) (*value.Dict, error) {
	return m.changeKeys(ctx, keys.Accept, a, keys.Accepted)
}

func rejectKeys(ctx context.Context, m *Master, a moveArgs) (*value.Dict, error) {
	return m.changeKeys(ctx, keys.Reject, a, keys.Rejected)
}

func deleteKeys(ctx context.Context, m *Master, a matchArgs) (*value.Dict, error) {
	return m.changeKeys(ctx, keys.Delete, moveArgs{matchArgs: a}, "")
}

// changeKeys returns where the keys that it changed are now, which for deleted ones is nowhere.
func (m *Master) changeKeys(ctx context.Context, act string, a moveArgs, to keys.State) (*value.Dict, error) {
	var moved []keys.Key
	for _, glob := range a.Match {
		found, err := m.Keys.Match(glob, a.Sources(act)...)
		if err != nil {
			return nil, err
		}
		changes, err := m.Keys.Apply(act, found)
		if err := cmp.Or(err, m.AnnounceKeys(ctx, changes)); err != nil {
			return nil, err
		}
		for _, change := range changes {
			if to != "" {
				moved = append(moved, keys.Key{State: to, ID: change.ID})
			}
		}
	}
	return keys.Listing(moved), nil
}
