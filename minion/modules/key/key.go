// Package key shows the fingerprints of the keys that a minion holds.
package key

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"natron/bus/pki"
	"natron/internal/module"
	"natron/minion/host"
)

// Module lists what package key offers.
var Module = module.New("key",
	module.Func("finger", fingerOf("minion.pub"), "Return the fingerprint of the minion's key.", "salt-call --local key.finger").Harmless(),
	module.Func("finger_master", fingerOf("minion_master.pub"), "Return the fingerprint of the master's key.", "salt-call --local key.finger_master").Harmless(),
)

type args struct {
	HashType string `arg:"hash_type" doc:"the hash; by default the hash_type option"`
}

func fingerOf(name string) func(context.Context, *host.Host, args) (string, error) {
	return func(_ context.Context, h *host.Host, a args) (string, error) {
		text, err := os.ReadFile(filepath.Join(h.Config.PKIDir, name))
		if err != nil {
			return "", err
		}
		return pki.Fingerprint(text, cmp.Or(a.HashType, h.Config.Options.Text("hash_type")))
	}
}
