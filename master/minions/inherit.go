package minions

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"natron/internal/value"
)

// saltsData is the file in which a Salt master kept a minion's grains and pillar.
const saltsData = "data.p"

func (x *Index) saltsFile(id, name string) string {
	return filepath.Join(x.config.CacheDir, "minions", id, name)
}

// SaltsCache reads a file that a Salt master kept for an accepted minion. It is nil if there is none to be had.
func (x *Index) SaltsCache(id, name string) (cached *value.Dict) {
	packed, err := os.ReadFile(x.saltsFile(id, name))
	if err == nil {
		cached, err = value.UnpackDict(packed)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		x.log.Warn("Salt's cache of a minion's data could not be read", "file", x.saltsFile(id, name), "error", err)
	}
	return cached
}

// inheritGrains takes what a Salt master knew of the minions that have told this one nothing. They report their
// grains only when they refresh their pillar, and until then no grain or pillar target would find them.
func (x *Index) inheritGrains() error {
	accepted, err := x.keys.Accepted()
	for _, id := range accepted {
		if !x.Cache || x.Grains(id) != nil {
			continue
		}
		if grains := x.SaltsCache(id, saltsData).Dict("grains"); grains != nil {
			x.SetGrains(id, grains)
			x.Inherited = append(x.Inherited, id)
		}
	}
	return err
}

// dropSaltsCache keeps grains that were cleared from coming back at the next start.
func (x *Index) dropSaltsCache(id string) {
	if err := os.Remove(x.saltsFile(id, saltsData)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		x.log.Warn("Salt's cache of a minion's data could not be removed", "error", err)
	}
}
