package lines

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"natron/minion/host"
)

// Change makes new lines from a file's present ones, which it may alter.
type Change func(old []string) ([]string, error)

// Edit is the action of applying change to a file, whole and under a lock. A new file, with any folders that it
// needs, can be read by all.
func Edit(path string, change Change) func(context.Context, *host.Host) error {
	return func(ctx context.Context, h *host.Host) error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		_, err := h.EditFile(ctx, path, host.WriteOptions{Perm: 0o644}, func(old string) (string, error) {
			updated, err := change(Split(old))
			if slices.Equal(updated, Split(old)) {
				return old, err
			}
			return Join(updated), err
		})
		return err
	}
}

// Write is the action of giving a file this content, with the same care.
func Write(path, content string) func(context.Context, *host.Host) error {
	return func(_ context.Context, h *host.Host) error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return h.WriteFile(path, []byte(content), host.WriteOptions{Perm: 0o644})
	}
}
