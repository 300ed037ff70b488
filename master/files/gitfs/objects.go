package gitfs

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"natron/internal/atomicfile"
	"natron/internal/lru"
)

// largeBlob is the size from which a file is unpacked to disk instead of into memory.
const largeBlob = 1 << 20

// objects reads a bare copy. An object never changes, so all is cached by hash, and shared between branches.
type objects struct {
	dir     string
	folders lru.Cache[plumbing.Hash, folder]
	sums    lru.Cache[plumbing.Hash, blobSum]
	texts   lru.Cache[plumbing.Hash, []byte]
	roots   lru.Cache[plumbing.Hash, plumbing.Hash]

	mu      sync.Mutex // go-git's storage is for one goroutine at a time
	storage *filesystem.Storage
}

type folder map[string]object.TreeEntry

type blobSum struct {
	size   int64
	sha256 string
}

func (o *objects) init(dir string) {
	o.dir = dir
	o.folders.Limit, o.sums.Limit, o.texts.Limit, o.roots.Limit = 20_000, 200_000, 32<<20, 10_000
}

// reopen sees the packs that a fetch has added, and returns the refs.
func (o *objects) reopen() (*refs, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.storage = filesystem.NewStorageWithOptions(osfs.New(o.dir), cache.NewObjectLRU(16*cache.MiByte), filesystem.Options{LargeObjectThreshold: largeBlob})
	all, err := o.storage.IterReferences()
	if err != nil {
		return nil, err
	}
	found := &refs{map[string]plumbing.Hash{}, map[string]plumbing.Hash{}}
	return found, all.ForEach(func(ref *plumbing.Reference) error {
		if ref.Name().IsBranch() {
			found.branches[ref.Name().Short()] = ref.Hash()
		} else if ref.Name().IsTag() {
			found.tags[ref.Name().Short()] = ref.Hash()
		}
		return nil
	})
}

// root returns the tree of a commit, or of the commit that a tag points to.
func (o *objects) root(hash plumbing.Hash) (plumbing.Hash, error) {
	return o.roots.Get(hash, 1, func() (plumbing.Hash, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		for {
			found, err := object.GetObject(o.storage, hash)
			switch found := found.(type) {
			case *object.Commit:
				return found.TreeHash, err
			case *object.Tag:
				hash = found.Target
			default:
				return hash, cmp.Or(err, plumbing.ErrObjectNotFound)
			}
		}
	})
}

func (o *objects) folder(hash plumbing.Hash) (folder, error) {
	return o.folders.Get(hash, 1, func() (folder, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		tree, err := object.GetTree(o.storage, hash)
		if err != nil {
			return nil, err
		}
		entries := make(folder, len(tree.Entries))
		for _, entry := range tree.Entries {
			// A repository is not trusted to name its files well.
			if filepath.IsLocal(entry.Name) && entry.Name == filepath.Base(entry.Name) && entry.Name != "." {
				entries[entry.Name] = entry
			}
		}
		return entries, nil
	})
}

func (o *objects) read(hash plumbing.Hash, use func(io.Reader) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	blob, err := object.GetBlob(o.storage, hash)
	if err != nil {
		return err
	}
	content, err := blob.Reader()
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

func (o *objects) sum(hash plumbing.Hash) (blobSum, error) {
	return o.sums.Get(hash, 1, func() (sum blobSum, err error) {
		err = o.read(hash, func(content io.Reader) (err error) {
			digest := sha256.New()
			sum.size, err = io.Copy(digest, content)
			sum.sha256 = hex.EncodeToString(digest.Sum(nil))
			return err
		})
		return sum, err
	})
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// open returns a reader that can seek, and that holds no lock.
func (o *objects) open(hash plumbing.Hash) (io.ReadCloser, error) {
	sum, err := o.sum(hash)
	if err != nil {
		return nil, err
	}
	if sum.size >= largeBlob {
		return o.openLarge(hash)
	}
	text, err := o.texts.Get(hash, int(sum.size)+1, func() (text []byte, err error) {
		err = o.read(hash, func(content io.Reader) (err error) {
			text, err = io.ReadAll(content)
			return err
		})
		return text, err
	})
	return memoryFile{bytes.NewReader(text)}, err
}

func (o *objects) openLarge(hash plumbing.Hash) (io.ReadCloser, error) {
	path := filepath.Join(filepath.Dir(o.dir), hash.String())
	if _, err := os.Stat(path); err != nil {
		err = o.read(hash, func(content io.Reader) error {
			return atomicfile.WriteFrom(path, content, atomicfile.Options{Perm: 0o600})
		})
		if err != nil {
			return nil, err
		}
	}
	return os.Open(path)
}
