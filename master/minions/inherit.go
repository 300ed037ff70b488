package minions

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"natron/internal/value"
)

// saltsCache is where a Salt master kept a minion's grains and pillar.
func (x *Index) saltsCache(id string) string {
	return filepath.Join(x.config.CacheDir, "minions", id, "data.p")
}

// inheritGrains takes what a Salt master knew of the minions that have told this one nothing. They report their
// grains only when they refresh their pillar, and until then no grain or pillar target would find them.
func (x *Index) inheritGrains() error {
	accepted, err := x.keys.Accepted()
	for _, id := range accepted {
		if !x.Cache || x.Grains(id) != nil {
			continue
		}
		packed, err := os.ReadFile(x.saltsCache(id))
		var cached *value.Dict
		if err == nil {
			cached, err = value.UnpackDict(packed)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			x.log.Warn("Salt's cache of a minion's grains could not be read", "file", x.saltsCache(id), "error", err)
		}
		if grains := cached.Dict("grains"); grains != nil {
			x.SetGrains(id, grains)
		}
	}
	return err
}

// dropSaltsCache keeps grains that were cleared from coming back at the next start.
func (x *Index) dropSaltsCache(id string) {
	if err := os.Remove(x.saltsCache(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		x.log.Warn("Salt's cache of a minion's grains could not be removed", "error", err)
	}
}
