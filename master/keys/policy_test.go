package keys

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"natron/bus"
	"natron/bus/pki"
	"natron/bus/server"
	"natron/internal/config"
	"natron/internal/value"
)

func TestNewKeysAreFiledByTheOperatorsLists(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"sign": "\ufeffweb*\r\n# db*\r\n\r\nmail\\d\r\n", "reject": "web13\n", "grains/uuid": "1234\n", "pki/minions_autosign/expected": "",
	} {
		check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	cfg, err := config.Load(dir, config.Master, value.NewDict("root_dir", dir, "pki_dir", "/pki", "auth_events", false,
		"autosign_file", "/sign", "autoreject_file", "/reject", "autosign_grains_dir", "/grains", "max_pending_keys", 3))
	check(err)
	policy, err := NewPolicy(cfg, nil, slog.New(slog.DiscardHandler))
	check(err)
	key, _, err := pki.Generate(pki.MinBits)
	check(err)
	expect := func(id string, grains map[string]string, want bus.Status) {
		t.Helper()
		if got, err := policy.Decide(t.Context(), server.Claim{ID: id, Key: &key.PublicKey, AutosignGrains: grains}); got != want {
			t.Errorf("%s is %s, not %s: %v", id, got, want, err)
		}
	}
	expect("web1", nil, bus.Accepted)
	expect("mail1", nil, bus.Accepted)
	expect("web13", nil, bus.Rejected)
	expect("expected", nil, bus.Accepted)
	expect("known", map[string]string{"uuid": "1234"}, bus.Accepted)
	expect("mail12", nil, bus.Pending)
	expect("db1", map[string]string{"uuid": "", "../sign": "web*"}, bus.Pending)

	check(os.Chmod(filepath.Join(dir, "sign"), 0o666))
	expect("web2", nil, bus.Pending)

	check(os.Chtimes(policy.path(Key{Pending, "db1"}), time.Time{}, time.Unix(1, 0)))
	expect("db2", nil, bus.Pending)
	if pending, _ := policy.List(Pending); fmt.Sprint(pending) != "[db2 mail12 web2]" {
		t.Errorf("past the limit, the pending keys are %v", pending)
	}
}
