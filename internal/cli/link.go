package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"natron/internal/version"
)

func runLink(_ context.Context, in *invocation) error {
	force := in.flags.BoolP("force", "f", false, "replace files that are not links, such as Salt's own commands")
	args, err := in.parse()
	if err != nil {
		return err
	}
	if len(args) != 1 {
		return in.usageError("name one folder")
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(args[0], 0o755); err != nil {
		return err
	}
	for _, name := range Names() {
		path := filepath.Join(args[0], name)
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSymlink && !*force {
			return fmt.Errorf("%s is there already and is not a link; --force replaces it", path)
		}
	}
	for _, name := range Names() {
		path := filepath.Join(args[0], name)
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.Symlink(binary, path); err != nil {
			return err
		}
		fmt.Fprintln(in.stdout, path)
	}
	return nil
}

func runVersion(_ context.Context, in *invocation) error {
	if _, err := in.parse(); err != nil {
		return err
	}
	fmt.Fprintf(in.stdout, "natron %s, following Salt %s\n", version.Natron(), version.Salt)
	return nil
}
