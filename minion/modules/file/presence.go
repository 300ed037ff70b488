package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

type absentArgs struct {
	Name Absolute `arg:"name,required" doc:"the file, link or folder"`
}

func absent(_ context.Context, _ *host.View, a absentArgs) (state.Plan, error) {
	path := string(a.Name)
	info, err := removable(path)
	if err != nil || info == nil {
		return state.Unchanged("File %s is not present", path), err
	}
	return change(path+" would be removed", "Removed "+path, value.NewDict("removed", path), func(context.Context, *host.Host) error {
		return os.RemoveAll(filepath.Clean(path))
	}), nil
}

// removable describes what removing path would remove. A slash at the end does not lead through a link.
func removable(path string) (os.FileInfo, error) {
	if path = filepath.Clean(path); filepath.Dir(path) == path {
		return nil, errors.New("refusing to remove the root folder")
	}
	return look(path, false)
}

type existsArgs struct {
	Name localPath `arg:"name,required" doc:"the path"`
}

func exists(_ context.Context, _ *host.View, a existsArgs) (state.Plan, error) {
	info, err := look(string(a.Name), true)
	if err == nil && info == nil {
		err = fmt.Errorf("the path %s does not exist", a.Name)
	}
	return state.Unchanged("Path %s exists", a.Name), err
}

func missing(_ context.Context, _ *host.View, a existsArgs) (state.Plan, error) {
	info, err := look(string(a.Name), true)
	if info != nil {
		err = fmt.Errorf("the path %s exists", a.Name)
	}
	return state.Unchanged("Path %s is missing", a.Name), err
}

type touchArgs struct {
	Name     Absolute `arg:"name,required" doc:"the file"`
	Atime    *int     `arg:"atime" doc:"the time of access, in seconds since 1970; by default now"`
	Mtime    *int     `arg:"mtime" doc:"the time of change, likewise"`
	MakeDirs bool     `arg:"makedirs" doc:"make missing parent folders"`
}

func planTouch(_ context.Context, _ *host.View, a touchArgs) (state.Plan, error) {
	path := string(a.Name)
	info, err := look(path, true)
	if err != nil {
		return state.Plan{}, err
	}
	apply := func(ctx context.Context, h *host.Host) error { _, err := touch(ctx, h, a); return err }
	if info == nil {
		return change("File "+path+" would be created", "Created empty file "+path, value.NewDict("new", path), apply), nil
	}
	if a.Atime != nil && a.Mtime != nil && detailsOf(info).accessed.Equal(timeOf(a.Atime)) && info.ModTime().Equal(timeOf(a.Mtime)) {
		return state.Unchanged("File %s exists and has the correct times", path), nil
	}
	return change("The times of "+path+" would be set", "Updated the times of "+path, value.NewDict("touched", path), apply), nil
}

func touch(_ context.Context, _ *host.Host, a touchArgs) (bool, error) {
	path := string(a.Name)
	info, err := look(path, true)
	if err == nil && info == nil {
		if err = (Access{}).needParent(path, a.MakeDirs); err == nil {
			err = createEmpty(path)
		}
	}
	if err != nil {
		return false, err
	}
	return true, os.Chtimes(path, timeOf(a.Atime), timeOf(a.Mtime))
}

// createEmpty leaves alone a file that someone else has just made.
func createEmpty(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
}

func timeOf(seconds *int) time.Time {
	if seconds == nil {
		return time.Now()
	}
	return time.Unix(int64(*seconds), 0)
}
