package filters

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render/py"
)

func fileFilters() map[string]py.Func {
	return map[string]py.Func{
		"which": onText(func(program string) any {
			if found := host.Which(program); found != "" {
				return found
			}
			return nil
		}),
		"is_empty": onText(func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && info.Size() == 0
		}),
		"is_text_file": onText(func(path string) bool {
			head, ok := readHead(path, 512)
			return ok && !slices.Contains(head, 0) && (utf8.Valid(head) || !looksBinary(head))
		}),
		"is_bin_file": onText(func(path string) bool {
			head, ok := readHead(path, 2048)
			return ok && (slices.Contains(head, 0) || !utf8.Valid(head) || looksBinary(head))
		}),
		"file_hashsum": with(func(x any, p py.Bound) string {
			file := py.Must(os.Open(py.AsText(x)))
			defer func() { _ = file.Close() }()
			return digest(p.Text(0, "sha256"), file)
		}, "form?", "chunk_size?"),
		"list_files": onText(listFiles),
	}
}

func readHead(path string, size int64) ([]byte, bool) {
	file, err := os.Open(path)
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	head, err := io.ReadAll(io.LimitReader(file, size))
	return head, err == nil
}

// looksBinary reports whether more than three bytes in ten are not ASCII text.
func looksBinary(data []byte) bool {
	odd := slices.DeleteFunc(bytes.Clone(data), func(b byte) bool {
		return ' ' <= b && b <= '~' || bytes.IndexByte([]byte("\n\r\t\f\b"), b) >= 0
	})
	return len(odd)*10 > len(data)*3
}

func listFiles(dir string) *value.List {
	paths := value.NewList(dir)
	return py.Must(paths, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if py.CheckSize(len(paths.Items), 16); err == nil && path != "." { // as in Salt, what cannot be read is left out
			paths.Append(filepath.Join(dir, path))
		}
		return nil
	}))
}
