package files

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileThatChangesWhileItIsReadFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "image")
	for later, fails := range map[string]bool{"": false, "longer than before": true} {
		if err := os.WriteFile(path, []byte("first"), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := openSteady(path, "image")
		if err == nil && later != "" {
			err = os.WriteFile(path, []byte(later), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		if text, err := io.ReadAll(file); (err != nil) != fails {
			t.Errorf("read %q, %v", text, err)
		}
		_ = file.Close()
	}
}
