package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"natron/internal/config"
	"natron/internal/lru"
	"natron/master/files/gitfs"
	"natron/minion/host"
)

// Server is the salt:// tree of the backends in fileserver_backend.
type Server struct {
	roots    *Roots
	backends []string
	git      *gitfs.Backend
	versions lru.Cache[string, Union]
}

// NewServer reads the options, and fetches nothing yet.
func NewServer(cfg *config.Config, log *slog.Logger) (s *Server, err error) {
	var options struct {
		Backends []string `arg:"fileserver_backend,commas" default:"roots" doc:"roots and gitfs, in order of precedence"`
	}
	if err := cfg.Decode(&options); err != nil {
		return nil, err
	}
	s = &Server{backends: options.Backends, versions: lru.Cache[string, Union]{Limit: 100}}
	s.roots, err = NewRoots(cfg, "file_roots")
	for _, name := range s.backends {
		switch {
		case err != nil || name == "roots":
		case name == "git" || name == "gitfs":
			s.git, err = gitfs.NewBackend(cfg, log)
		default:
			err = cfg.ErrorAt(fmt.Errorf("natron does not support the fileserver_backend '%s'", name), "fileserver_backend")
		}
	}
	return s, err
}

// Update fetches every git remote now.
func (s *Server) Update(ctx context.Context) error {
	if s.git == nil {
		return nil
	}
	return s.git.Update(ctx)
}

// Run fetches each at its interval, until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	if s.git == nil {
		return nil
	}
	return s.git.Run(ctx)
}

// Version names the commits that are served now, for [Server.At]. It is empty without git.
func (s *Server) Version(ctx context.Context) (string, error) {
	_, version, err := s.now(ctx)
	return version, err
}

func (s *Server) now(ctx context.Context) (host.Files, string, error) {
	if s.git == nil {
		return s.roots, "", nil
	}
	snapshot, err := s.git.Snapshot(ctx)
	if err != nil {
		return nil, "", err
	}
	tree, err := s.versions.Get(snapshot.Version, 1, func() (tree Union, _ error) {
		for _, name := range s.backends {
			if name == "roots" {
				tree = append(tree, s.roots)
			} else {
				tree = slices.Concat(tree, snapshot.Trees)
			}
		}
		return tree, nil
	})
	return tree, snapshot.Version, err
}

// Tree is a server's files at one version.
type Tree struct {
	server  *Server
	version string
}

// At returns the tree with git's commits as they were at a version, or as they are at each call for "".
func (s *Server) At(version string) Tree { return Tree{s, version} }

// Pin implements [host.Pinner].
func (t Tree) Pin(ctx context.Context) (_ host.Files, err error) {
	if t.version == "" {
		t.version, err = t.server.Version(ctx)
	}
	return t, err
}

func with[T any](ctx context.Context, t Tree, use func(host.Files) (T, error)) (result T, err error) {
	tree, current, err := t.server.now(ctx)
	if err == nil && t.version != "" && t.version != current {
		tree, err = t.server.versions.Get(t.version, 1, func() (Union, error) {
			return nil, errors.New("the master no longer serves the commits that this run began with; run it again")
		})
	}
	if err != nil {
		return result, err
	}
	return use(tree)
}

// Envs implements [host.Files].
func (t Tree) Envs(ctx context.Context) ([]string, error) {
	return with(ctx, t, func(tree host.Files) ([]string, error) { return tree.Envs(ctx) })
}

// Stat implements [host.Files].
func (t Tree) Stat(ctx context.Context, env, path string) (host.FileInfo, error) {
	return with(ctx, t, func(tree host.Files) (host.FileInfo, error) { return tree.Stat(ctx, env, path) })
}

// Open implements [host.Files].
func (t Tree) Open(ctx context.Context, env, path string) (io.ReadCloser, error) {
	return with(ctx, t, func(tree host.Files) (io.ReadCloser, error) { return tree.Open(ctx, env, path) })
}

// List implements [host.Files].
func (t Tree) List(ctx context.Context, env, dir string, hashes bool) ([]host.FileInfo, error) {
	return with(ctx, t, func(tree host.Files) ([]host.FileInfo, error) { return tree.List(ctx, env, dir, hashes) })
}

// Folders returns an environment's folders in file_roots.
func (t Tree) Folders(env string) []string { return t.server.roots.Folders(env) }
