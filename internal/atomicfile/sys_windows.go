package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// linkCount makes every existing file look shared. It is then rewritten in place, which keeps its access list.
func linkCount(fs.FileInfo) int { return 2 }

func inherit(*os.File, string, fs.FileInfo) error { return errForeignOwner }

func rename(from, to string) error { return os.Rename(from, to) }

// syncFolder has nothing to do: Windows cannot sync a folder.
func syncFolder(string) error { return nil }

// tryLock holds a file that nobody else can open, and that goes when it is closed.
func tryLock(folder string) (func(), error) {
	name, err := windows.UTF16PtrFromString(filepath.Join(folder, ".natron-lock"))
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil, nil
	}
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: folder, Err: err}
	}
	return func() { _ = windows.CloseHandle(handle) }, nil
}
