package minion

import (
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"natron/bus"
	"natron/bus/pki"
	"natron/internal/atomicfile"
	"natron/internal/value"
	"natron/minion/host"
)

type dialOptions struct {
	Masters        []string      `arg:"master" doc:"the master's name or address, with a port if it is not master_port"`
	Port           int           `arg:"master_port" doc:"the master's port"`
	Finger         string        `arg:"master_finger" doc:"the fingerprint that the master's key must have"`
	HashType       string        `arg:"hash_type" doc:"the hash that fingerprints are made with"`
	KeySize        int           `arg:"keysize" default:"2048" doc:"the bits of a new minion key"`
	OpenMode       bool          `arg:"open_mode" doc:"accept a master whose key has changed"`
	AutosignGrains []string      `arg:"autosign_grains" doc:"grains to show a master that has yet to accept the key"`
	AcceptanceWait time.Duration `arg:"acceptance_wait_time" default:"10" doc:"how long to wait after a refusal"`
}

// dialer connects a machine to its master.
type dialer struct {
	dialOptions
	machine  *host.Machine
	address  string
	identity *tls.Config
}

func newDialer(m *host.Machine) (*dialer, error) {
	d := &dialer{machine: m}
	if err := m.Config.Decode(&d.dialOptions); err != nil {
		return nil, err
	}
	if len(d.Masters) != 1 {
		return nil, m.Config.ErrorAt(errors.New("natron does not support several masters; 'master' must name one"), "master")
	}
	d.address = d.Masters[0]
	if _, _, err := net.SplitHostPort(d.address); err != nil {
		d.address = net.JoinHostPort(strings.Trim(d.address, "[]"), strconv.Itoa(d.Port))
	}
	key, err := pki.LoadOrCreate(m.Config.PKIDir, "minion", d.KeySize)
	if err != nil {
		return nil, err
	}
	d.identity, err = pki.MinionTLS(m.Config.ID, key, d.trust)
	return d, err
}

// trust pins the first master's key, as Salt does.
func (d *dialer) trust(master *rsa.PublicKey) error {
	text, path := pki.PublicPEM(master), filepath.Join(d.machine.Config.PKIDir, "minion_master.pub")
	if d.Finger != "" {
		finger, err := pki.Fingerprint(text, d.HashType)
		if err != nil || !strings.EqualFold(finger, d.Finger) {
			return cmp.Or(err, fmt.Errorf("the master's key has the fingerprint %s, which is not master_finger", finger))
		}
	}
	saved, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if pinned, unreadable := pki.ParsePublic(saved); unreadable == nil && pinned.Equal(master) {
		return nil
	}
	if err == nil && !d.OpenMode {
		return fmt.Errorf("the master's key is not the one in %s; if the master was replaced, remove that file", path)
	}
	return atomicfile.Write(path, text, atomicfile.Options{Perm: 0o644})
}

// dial resolves the master's name anew each time.
func (d *dialer) dial(ctx context.Context, hello bus.Hello, pending func()) (*bus.Client, error) {
	hello.Retry, hello.AutosignGrains = d.AcceptanceWait, map[string]string{}
	for _, name := range d.AutosignGrains {
		grains, err := d.machine.SharedGrains()
		if err != nil {
			return nil, err
		}
		if grain, ok := grains.Lookup(name); ok {
			hello.AutosignGrains[name] = value.Str(grain)
		}
	}
	client, err := bus.Dial(ctx, d.address, d.identity, hello, pending)
	if err != nil {
		return nil, fmt.Errorf("connecting to the master at %s: %w", d.address, err)
	}
	return client, nil
}
