package mine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"natron/internal/atomicfile"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/mine"
	"natron/minion/host"
)

// A masterless minion has a mine of its own, under this key of the file in which Salt keeps it.
const localKey = "mine_cache"

func localPath(h *host.Host) string { return filepath.Join(h.Config.CacheDir, "datastore") }

func readLocal(h *host.Host) (*value.Dict, error) {
	packed, err := os.ReadFile(localPath(h))
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(), nil
	} else if err != nil {
		return nil, err
	}
	return value.UnpackDict(packed)
}

func askLocal(ctx context.Context, h *host.Host, q mine.Query) (*value.Dict, error) {
	selected, err := h.Call(ctx, "match."+q.Type, module.Positional(q.Target))
	if err != nil || selected.Value != true {
		return value.NewDict(), err
	}
	stored, err := readLocal(h)
	own := func(string) *value.Dict { return stored.Dict(localKey) }
	return q.Answer([]string{h.Config.ID}, own, func(string, mine.Access) bool { return true }), err
}

func storeLocal(ctx context.Context, h *host.Host, c mine.Change) error {
	if err := os.MkdirAll(h.Config.CacheDir, 0o700); err != nil {
		return err
	}
	unlock, err := atomicfile.Lock(ctx, localPath(h))
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := readLocal(h)
	if err != nil {
		return err
	}
	packed, err := value.Pack(stored.Set(localKey, c.Apply(stored.Dict(localKey))))
	if err != nil {
		return err
	}
	return atomicfile.Write(localPath(h), packed, atomicfile.Options{Perm: 0o600})
}
