package beacons

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	entryChanges = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	selfChanges  = unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	// The kernel reports these whatever the mask.
	unaskedChanges = unix.IN_IGNORED | unix.IN_UNMOUNT
	noWatch        = -1
	maxLinks       = 8
)

// watcher turns the kernel's watches, which follow inodes, into watches on paths: it also watches each folder on
// the way to a path, and looks again when the next name on that way changes.
type watcher struct {
	fd      int
	report  func(error)
	targets []*target
	inodes  map[int]*inode // by watch descriptor
	events  []Event

	// runEnds is the file that a state run writes as it ends. The kernel's queue is in order, so each change is
	// known to have come before or after that. since is when the last end was read, so a reader that is a whole run
	// behind reports too much and never too little.
	runEnds *target
	since   time.Time
}

type target struct {
	*watchedPath
	wd    int
	stale bool      // the path may lead to another inode by now
	since time.Time // the watcher's, when the path last became stale
}

type inode struct {
	places  []place
	leadsTo map[string][]*target // by the name in this folder
}

// place is where a target's tree has an inode.
type place struct {
	*target
	at      string
	retired bool // another inode has taken the place, and only this one's own end is still of interest
}

func newWatcher(fd int, r *Run, paths []*watchedPath) (*watcher, error) {
	w := &watcher{fd: fd, report: r.Report, inodes: map[int]*inode{}}
	if r.HoldForStates {
		w.runEnds = &target{watchedPath: &watchedPath{path: r.EffectsPath(), Mask: unix.IN_CLOSE_WRITE}, wd: noWatch, stale: true}
		w.targets = append(w.targets, w.runEnds)
	}
	for _, path := range paths {
		w.targets = append(w.targets, &target{watchedPath: path, wd: noWatch, stale: true})
	}
	err := w.settle()
	w.events, w.since = nil, time.Now()
	return w, err
}

func (w *watcher) emit(t *target, watched, name string, change mask) {
	w.emitSince(w.since, t, watched, name, change)
}

func (w *watcher) emitSince(since time.Time, t *target, watched, name string, change mask) {
	if t == w.runEnds {
		w.since = time.Now()
	} else if path := filepath.Join(watched, name); !t.excludes(path) {
		e := Data("path", path, "change", change.String())
		e.Tag, e.Path, e.Since = watched, path, since
		w.events = append(w.events, e)
	}
}

func (w *watcher) handle(wd int, change mask, name string) {
	if change&unix.IN_Q_OVERFLOW != 0 {
		w.overflowed()
	}
	node := w.inodes[wd]
	if node == nil {
		return
	}
	for leading, targets := range node.leadsTo {
		for _, t := range targets {
			if leading == name && change&entryChanges != 0 || change&unix.IN_IGNORED != 0 {
				t.stale, t.since = true, w.since
			}
		}
	}
	for _, p := range slices.Clone(node.places) {
		w.handleAt(p, change, name)
	}
	if change&unix.IN_IGNORED != 0 {
		delete(w.inodes, wd)
	}
}

func (w *watcher) handleAt(p place, change mask, name string) {
	switch {
	case change&unix.IN_IGNORED != 0 && p.at == p.path:
		p.stale, p.since = true, w.since // settle reports it, once the path is watched again
	case p.retired && change&selfChanges == 0:
	case change&^unix.IN_ISDIR&(p.Mask|unaskedChanges) != 0:
		w.emit(p.target, p.at, name, change)
	}
	switch folder := filepath.Join(p.at, name); {
	case p.retired || change&unix.IN_ISDIR == 0:
	case change&unix.IN_MOVED_FROM != 0:
		w.forget(p.target, folder, noWatch)
	case change&unix.IN_MOVED_TO != 0 && (p.AutoAdd || p.Recurse):
		w.addTree(p.target, folder, false)
	case change&unix.IN_CREATE != 0 && p.AutoAdd:
		w.addTree(p.target, folder, true)
	}
}

// overflowed tells each path's reactions that changes were missed, and looks for the folders among those.
func (w *watcher) overflowed() {
	w.report(errors.New("changes came faster than they were read, and some were missed (see fs.inotify.max_queued_events)"))
	w.since = time.Now()
	for _, t := range w.targets {
		w.emit(t, t.path, "", unix.IN_Q_OVERFLOW)
		if t.stale, t.since = true, w.since; t.AutoAdd && t.Recurse {
			w.addBelow(t, t.path, false)
		}
	}
}

// settle moves the watches of the paths that lead to another inode now.
func (w *watcher) settle() error {
	for _, t := range w.targets {
		if !t.stale {
			continue
		}
		t.stale = false
		if err := w.follow(t); t == w.runEnds && err != nil {
			return err // without it, changes would be put down to runs that are long over
		} else if err != nil {
			w.report(err)
		}
	}
	return nil
}

func (w *watcher) follow(t *target) error {
	wayErr := w.guardWay(t)
	wd, err := w.add(t.path, t.kernelMask())
	if was := t.wd; wd != was {
		w.forget(t, t.path, wd)
		if t.wd = wd; wd != noWatch {
			w.place(wd, t, t.path)
			if t.Recurse {
				w.addBelow(t, t.path, false)
			}
		}
		// Whatever the mask asks for may have happened before the new inode was watched.
		change := mask(unix.IN_IGNORED)
		if was == noWatch {
			change = unix.IN_CREATE
		}
		w.emitSince(w.unwatchedSince(t), t, t.path, "", change)
	}
	return errors.Join(wayErr, err)
}

// unwatchedSince is a time before the last thing that happened to a path while it had no watch. The end of the run
// that replaced a file may have been read by now, so the watcher's own time would put that down to someone else.
func (w *watcher) unwatchedSince(t *target) time.Time {
	var status unix.Stat_t
	if err := unix.Stat(t.path, &status); err == nil && status.Mode&unix.S_IFMT == unix.S_IFDIR {
		return w.since // its time says nothing of the files in it
	}
	if changed := time.Unix(status.Ctim.Unix()); changed.After(t.since) {
		return changed
	}
	return t.since
}

func (t *target) kernelMask() mask {
	if t.AutoAdd || t.Recurse {
		return t.Mask | entryChanges
	}
	return t.Mask | unix.IN_DELETE_SELF // a mask may not be empty
}

// guardWay watches the folders above the path, and above where it points if it is a link.
func (w *watcher) guardWay(t *target) error {
	path := t.path
	for range maxLinks {
		folder := "/"
		for name := range strings.SplitSeq(path[1:], "/") {
			wd, err := w.add(folder, entryChanges|unix.IN_ONLYDIR)
			if err != nil && !errors.Is(err, fs.ErrPermission) {
				return err
			}
			if node := w.inodes[wd]; node != nil && !slices.Contains(node.leadsTo[name], t) {
				node.leadsTo[name] = append(node.leadsTo[name], t)
			}
			folder = filepath.Join(folder, name)
		}
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			next = filepath.Join(filepath.Dir(path), next)
		}
		path = next
	}
	return nil
}

// add returns noWatch and no error if there is nothing at the path.
func (w *watcher) add(path string, changes mask) (int, error) {
	wd, err := unix.InotifyAddWatch(w.fd, path, uint32(changes&^unix.IN_ONESHOT|unix.IN_MASK_ADD))
	switch {
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR):
		return noWatch, nil
	case errors.Is(err, unix.ENOSPC):
		return noWatch, errors.New("not everything is watched: fs.inotify.max_user_watches is used up")
	case err != nil:
		return noWatch, fmt.Errorf("%s cannot be watched: %w", path, err)
	case w.inodes[wd] == nil:
		w.inodes[wd] = &inode{leadsTo: map[string][]*target{}}
	}
	return wd, nil
}

func (w *watcher) place(wd int, t *target, path string) {
	node := w.inodes[wd]
	node.places = append(slices.DeleteFunc(node.places, func(p place) bool { return p.target == t }), place{target: t, at: path})
}

// addTree watches a folder and those below it. In a new one, it reports what got there first.
func (w *watcher) addTree(t *target, folder string, isNew bool) {
	if t.excludes(folder) {
		return
	}
	wd, err := w.add(folder, t.kernelMask()|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if err != nil {
		w.report(err)
	} else if wd != noWatch {
		w.place(wd, t, folder)
		w.addBelow(t, folder, isNew)
	}
}

func (w *watcher) addBelow(t *target, folder string, isNew bool) {
	entries, _ := os.ReadDir(folder) // it is gone again, or a file
	for _, entry := range entries {
		missed := []mask{unix.IN_CREATE, unix.IN_CLOSE_WRITE, unix.IN_MODIFY}
		if entry.IsDir() {
			missed = []mask{unix.IN_CREATE | unix.IN_ISDIR}
		}
		if i := slices.IndexFunc(missed, func(change mask) bool { return change&t.Mask != 0 }); isNew && i >= 0 {
			w.emit(t, folder, entry.Name(), missed[i])
		}
		if entry.IsDir() {
			w.addTree(t, filepath.Join(folder, entry.Name()), isNew)
		}
	}
}

// forget ends a target's watches at and below a path, but for one that it is about to use again.
func (w *watcher) forget(t *target, path string, keep int) {
	for wd, node := range w.inodes {
		i := slices.IndexFunc(node.places, func(p place) bool {
			return p.target == t && (p.at == path || strings.HasPrefix(p.at, path+"/"))
		})
		switch {
		case i < 0 || wd == keep:
		case wd == t.wd:
			node.places[i].retired = true
		case len(node.places) > 1 || len(node.leadsTo) > 0:
			node.places = slices.Delete(node.places, i, i+1)
		default:
			_, _ = unix.InotifyRmWatch(w.fd, uint32(wd)) // the inode may be gone already
			delete(w.inodes, wd)
		}
	}
}
