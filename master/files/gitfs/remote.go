// Package gitfs serves trees from git repositories, for the file server and for pillar.
//
// Each remote is fetched into a bare copy under cachedir, and is only ever read from there. A remote that is down
// therefore keeps serving its last fetch. One that has never been fetched is an error, not an empty tree.
package gitfs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5"
	gitconfig "github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"

	"natron/internal/atomicfile"
	"natron/internal/work"
)

const (
	fetchTimeout = 10 * time.Minute
	// retryPause keeps requests for a remote that has never answered from each trying it again.
	retryPause = 5 * time.Second
)

// access is how to reach a remote.
type access struct {
	User         string        `arg:"user"`
	Password     string        `arg:"password"`
	InsecureAuth bool          `arg:"insecure_auth"`
	PublicKey    string        `arg:"pubkey"` // the private key implies it
	PrivateKey   string        `arg:"privkey"`
	Passphrase   string        `arg:"passphrase"`
	Verify       bool          `arg:"ssl_verify" default:"true"`
	Interval     time.Duration `arg:"update_interval" default:"60"`
	Name         string        `arg:"name"` // Salt needs it to tell two uses of one URL apart
}

// refs is where a remote's branches and tags pointed at one fetch. It never changes.
type refs struct{ branches, tags map[string]plumbing.Hash }

// remote is one repository.
type remote struct {
	access
	url string
	dir string
	log *slog.Logger
	// served says that a master keeps the copy fresh. Otherwise a use fetches, once in each interval.
	served bool

	objects objects
	refs    atomic.Pointer[refs]

	fetchMu   sync.Mutex
	lastTry   time.Time
	lastError error
}

// String hides any password in the URL.
func (r *remote) String() string {
	if parsed, err := url.Parse(r.url); err == nil && parsed.User != nil {
		parsed.User = nil // a token may stand in place of the name
		return parsed.String()
	}
	return r.url
}

func newRemote(location string, a access, cacheDir string, served bool, log *slog.Logger) (*remote, error) {
	r := &remote{access: a, url: location, served: served, log: log}
	r.dir = filepath.Join(cacheDir, "git", fmt.Sprintf("%.16x", sha256.Sum256([]byte(location))), "repo")
	r.objects.init(r.dir)
	endpoint, err := transport.NewEndpoint(location)
	if err != nil {
		return nil, errors.New("the URL of a git remote cannot be read")
	}
	if endpoint.Protocol == "http" && a.Password != "" && !a.InsecureAuth {
		return nil, fmt.Errorf("%s would get its password unencrypted; insecure_auth allows that", r)
	}
	return r, nil
}

// auth leaves the check of a host's ssh key to known_hosts.
func (r *remote) auth() (transport.AuthMethod, error) {
	switch endpoint, err := transport.NewEndpoint(r.url); {
	case err != nil:
		return nil, err
	case endpoint.Protocol == "ssh" && r.PrivateKey != "":
		return gitssh.NewPublicKeysFromFile(cmp.Or(endpoint.User, r.User, "git"), r.PrivateKey, r.Passphrase)
	case (endpoint.Protocol == "http" || endpoint.Protocol == "https") && r.Password != "":
		return &githttp.BasicAuth{Username: r.User, Password: r.Password}, nil
	}
	return nil, nil
}

// current returns the refs of the last fetch.
func (r *remote) current(ctx context.Context) (*refs, error) {
	if r.served && (r.refs.Load() != nil || r.readRefs() == nil) {
		return r.refs.Load(), nil
	}
	r.fetchMu.Lock()
	defer r.fetchMu.Unlock()
	if since := time.Since(r.lastTry); since > max(r.Interval, retryPause) || r.refs.Load() == nil && since > retryPause {
		r.fetch(ctx)
	}
	if known := r.refs.Load(); known != nil {
		return known, nil
	}
	return nil, r.lastError
}

func (r *remote) update(ctx context.Context) error {
	r.fetchMu.Lock()
	defer r.fetchMu.Unlock()
	r.fetch(ctx)
	return r.lastError
}

// fetch logs when a remote goes down, and not again while it stays so.
func (r *remote) fetch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	err := r.download(ctx)
	if failure := r.readRefs(); err == nil {
		err = failure
	} else if failure == nil {
		err = fmt.Errorf("%w; its last fetch is still served", err)
	}
	if err != nil {
		if err = fmt.Errorf("git remote %s: %w", r, err); r.lastError == nil && !errors.Is(err, context.Canceled) {
			r.log.Error("A git remote cannot be fetched", "error", err)
		}
	}
	r.lastTry, r.lastError = time.Now(), err
}

// fetchedMark is beside a copy once a fetch has been completed.
func (r *remote) fetchedMark() string { return r.dir + ".fetched" }

func (r *remote) download(ctx context.Context) error {
	auth, err := r.auth()
	if err := cmp.Or(err, os.MkdirAll(r.dir, 0o700)); err != nil {
		return err
	}
	unlock, err := atomicfile.Lock(ctx, r.dir) // against salt-call, or another use of the same URL
	if err != nil {
		return err
	}
	defer unlock()
	repo, err := git.PlainOpen(r.dir)
	if errors.Is(err, git.ErrRepositoryNotExists) {
		repo, err = git.PlainInit(r.dir, true)
	}
	if err != nil {
		return err
	}
	// The remote is not saved in the copy's config, since its URL may hold a password.
	err = git.NewRemote(repo.Storer, &gitconfig.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{r.url}}).FetchContext(ctx, &git.FetchOptions{
		RefSpecs: []gitconfig.RefSpec{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"},
		Auth:     auth, Force: true, Prune: true, Tags: git.NoTags, InsecureSkipTLS: !r.Verify,
	})
	if err != nil && !errors.Is(err, git.NoErrAlreadyUpToDate) && !errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return err
	}
	return os.WriteFile(r.fetchedMark(), nil, 0o600)
}

func (r *remote) readRefs() error {
	if _, err := os.Stat(r.fetchedMark()); err != nil {
		return err
	}
	found, err := r.objects.reopen()
	if err == nil {
		r.refs.Store(found)
	}
	return err
}

// remotes are the repositories of one option, each URL once.
type remotes []*remote

// Update fetches all, side by side.
func (all remotes) Update(ctx context.Context) error {
	errs := make([]error, len(all))
	var fetching sync.WaitGroup
	for i, r := range all {
		fetching.Go(func() { errs[i] = r.update(ctx) })
	}
	fetching.Wait()
	return errors.Join(errs...)
}

// Run fetches each at its interval, until ctx ends.
func (all remotes) Run(ctx context.Context) error {
	var fetching sync.WaitGroup
	for _, r := range all {
		fetching.Go(func() {
			for pause := time.Duration(0); work.Sleep(ctx, pause) == nil; pause = max(r.Interval, time.Second) {
				_ = r.update(ctx) // it logs a failure
			}
		})
	}
	fetching.Wait()
	return nil
}
