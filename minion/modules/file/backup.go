package file

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"natron/internal/atomicfile"
	"natron/internal/value"
	"natron/minion/host"
)

// stampLayout is how Salt's backups are named, but that their microseconds follow an underscore.
const stampLayout = "Mon_Jan_02_15:04:05.000000_2006"

// backUp keeps a file's content below the cachedir, if the argument or else the backup_mode option asks for it.
func backUp(h *host.Host, path, mode string) error {
	if mode = cmp.Or(mode, h.Config.Options.Text("backup_mode")); mode != "minion" && mode != "both" {
		return nil
	}
	prefix, err := backupPrefix(h.View, path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(prefix), 0o700)
	}
	if err == nil {
		err = duplicate(h, path, prefix+strings.Replace(time.Now().Format(stampLayout), ".", "_", 1))
	}
	if err != nil {
		return fmt.Errorf("cannot back up %s: %w", path, err)
	}
	return nil
}

func backupPrefix(v *host.View, path string) (string, error) {
	path, err := atomicfile.Resolve(path)
	path = filepath.Clean(string(filepath.Separator) + strings.TrimPrefix(path, filepath.VolumeName(path)))
	return filepath.Join(v.Config.CacheDir, "file_backup", path) + "_", err
}

// duplicate copies a file with its owner and mode. A link that someone has put at the copy's place is not followed.
func duplicate(h *host.Host, from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	opts := accessOf(info).writeOptions()
	opts.NoFollow = true
	return copyContent(h, from, to, opts)
}

type backup struct {
	Time     string `value:"Backup Time"`
	Location string `value:"Location"`
	Size     int64  `value:"Size"`
	made     time.Time
}

// backupsOf lists the newest first.
func backupsOf(v *host.View, path string) ([]backup, error) {
	prefix, err := backupPrefix(v, path)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Dir(prefix))
	if err != nil && !isAbsence(err) {
		return nil, err
	}
	var backups []backup
	for _, entry := range entries {
		stamp, ours := strings.CutPrefix(entry.Name(), filepath.Base(prefix))
		if dot := strings.IndexByte(stampLayout, '.'); ours && len(stamp) == len(stampLayout) {
			made, parseErr := time.Parse(stampLayout, stamp[:dot]+"."+stamp[dot+1:])
			if info, err := entry.Info(); err == nil && parseErr == nil {
				backups = append(backups, backup{made.Format("Mon Jan 02 2006 15:04:05.000000"), prefix + stamp, info.Size(), made})
			}
		}
	}
	slices.SortFunc(backups, func(a, b backup) int { return b.made.Compare(a.made) })
	return backups, nil
}

type listBackupsArgs struct {
	Path  Absolute `arg:"path,required" doc:"the file"`
	Limit int      `arg:"limit" doc:"list only so many, the newest first"`
}

func listBackups(_ context.Context, h *host.Host, a listBackupsArgs) (*value.Dict, error) {
	backups, err := backupsOf(h.View, string(a.Path))
	list := value.NewDict()
	for i, b := range backups {
		if a.Limit <= 0 || i < a.Limit {
			list.Put(i, value.From(b))
		}
	}
	return list, err
}

type backupArgs struct {
	Path Absolute `arg:"path,required" doc:"the file"`
	ID   int      `arg:"backup_id,required" doc:"the backup's number in file.list_backups"`
}

func (a backupArgs) act(v *host.View, did string, act func(location string) error) (*value.Dict, error) {
	backups, err := backupsOf(v, string(a.Path))
	if err != nil {
		return nil, err
	}
	if a.ID < 0 || a.ID >= len(backups) {
		return value.NewDict("result", false, "comment", fmt.Sprintf("%s has no backup %d", a.Path, a.ID)), nil
	}
	location := backups[a.ID].Location
	return value.NewDict("result", true, "comment", did+" "+location), act(location)
}

func restoreBackup(_ context.Context, h *host.Host, a backupArgs) (*value.Dict, error) {
	return a.act(h.View, "Restored", func(location string) error {
		info, err := os.Stat(location)
		if err != nil {
			return err
		}
		opts := accessOf(info).writeOptions()
		if err := backUp(h, string(a.Path), "minion"); err == nil {
			opts = host.WriteOptions{}
		} else if !isAbsence(err) {
			return err
		}
		return copyContent(h, location, string(a.Path), opts)
	})
}

func deleteBackup(_ context.Context, h *host.Host, a backupArgs) (*value.Dict, error) {
	return a.act(h.View, "Removed", os.Remove)
}
