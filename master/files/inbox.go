package files

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/value"
)

// Inbox takes the files that minions push, each into its own folder under cachedir.
type Inbox struct {
	On      bool `arg:"file_recv" doc:"let minions push files"`
	MaxSize int  `arg:"file_recv_max_size" default:"100" doc:"the size of the largest, in megabytes"`

	dir string
}

// NewInbox reads the options.
func NewInbox(cfg *config.Config) (*Inbox, error) {
	inbox := &Inbox{dir: filepath.Join(cfg.CacheDir, "minions")}
	return inbox, cfg.Decode(inbox)
}

// Piece is part of a file. The file appears, whole, with its last piece.
type Piece struct {
	Path   string      `arg:"path,required"`
	Offset int         `arg:"offset"`
	Data   value.Bytes `arg:"data"`
	Last   bool        `arg:"last"`
}

// Receive stores a piece from the minion with a proven id. It fails with [bus.ErrRefused] for what the options forbid.
func (in *Inbox) Receive(id string, piece Piece) error {
	switch {
	case !in.On:
		return fmt.Errorf("%w: the master's file_recv option is off", bus.ErrRefused)
	case !ValidPath(piece.Path) || piece.Offset < 0:
		return fmt.Errorf("%w: the path must be relative and stay below the minion's folder", bus.ErrRefused)
	}
	dir := filepath.Join(in.dir, id)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	draft, final := filepath.Join("incoming", piece.Path), filepath.Join("files", piece.Path)
	if err := in.write(root, draft, piece); err != nil {
		_ = root.Remove(draft) // there may be none
		return err
	}
	if !piece.Last {
		return nil
	}
	return cmp.Or(root.MkdirAll(filepath.Dir(final), 0o700), root.Rename(draft, final))
}

func (in *Inbox) write(root *os.Root, draft string, piece Piece) error {
	if piece.Offset > in.MaxSize<<20-len(piece.Data) {
		return fmt.Errorf("%w: the file is larger than file_recv_max_size, %d MB", bus.ErrRefused, in.MaxSize)
	}
	flags := os.O_WRONLY | os.O_APPEND
	if piece.Offset == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	if err := root.MkdirAll(filepath.Dir(draft), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(draft, flags, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Size() != int64(piece.Offset) {
		err = errors.New("a piece of the file is missing")
	}
	if err == nil {
		_, err = file.WriteString(string(piece.Data))
	}
	if err == nil && piece.Last {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}
