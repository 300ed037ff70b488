// Package source fetches what states and functions name as a source: salt:// files, http(s) URLs and local paths.
//
// Content is streamed, and a stream whose hash is known fails at its end if the hash is wrong. Downloads are
// cached below the cachedir, in files that only the minion's user can read. Passwords in URLs reach no message.
// A source that is not there gives [host.ErrNotFound]; no other failure does.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// Options says how to fetch. The zero value takes a file on trust, from the running state's environment.
type Options struct {
	Env      string // for a salt:// URL without ?saltenv=
	Hash     string // a hash, type=hash, or the URL or path of a file of hashes
	HashName string // the name to look for in a file of hashes
	Target   string // the file to be made, whose name is looked for next
	// NeedHash refuses an http(s) URL that has no Hash.
	NeedHash bool
	// Reuse takes an earlier download of an http(s) URL that has no Hash, without asking the server.
	Reuse bool
	// ETag asks the server whether an earlier download still holds.
	ETag        bool
	InsecureTLS bool
}

// Verification holds the arguments with which states vouch for a source. Embed it in an argument struct.
type Verification struct {
	SourceHash     string `arg:"source_hash" doc:"the source's hash, as hex or type=hex, or the URL of a file of hashes"`
	SourceHashName string `arg:"source_hash_name" doc:"the name to look for in the file of hashes"`
	SkipVerify     bool   `arg:"skip_verify" doc:"take an http(s) source without a hash; it is downloaded once"`
	UseETag        bool   `arg:"use_etag" doc:"without a hash, download again whenever the server's ETag changes"`
	VerifySSL      bool   `arg:"verify_ssl" default:"True" doc:"check the server's certificate"`
}

// SignatureArguments are Salt's arguments for GPG signatures, for [module.Function.Refusing].
func SignatureArguments() []string {
	return []string{"signature", "source_hash_sig", "signed_by_any", "signed_by_all", "keyring", "gnupghome"}
}

// Options gives the options for a source that becomes the file at target.
func (a Verification) Options(target string) Options {
	opts := Options{
		Hash: a.SourceHash, HashName: a.SourceHashName, Target: target, InsecureTLS: !a.VerifySSL,
		NeedHash: !a.SkipVerify && !a.UseETag, Reuse: a.SkipVerify, ETag: a.UseETag,
	}
	if a.SkipVerify {
		opts.Hash = ""
	}
	return opts
}

// File is one source. It is not safe for concurrent use.
type File struct {
	URL string // as it was given
	Env string
	// Path is the place in the salt:// tree or on the local disk, and is empty for an http(s) URL.
	Path string
	// Mode, Size and Sum are set by [File.Stat], as far as they can be known without a download.
	Mode fs.FileMode
	Size int64 // -1 if unknown
	Sum  Sum

	view    *host.View
	opts    Options
	served  bool
	web     *url.URL
	statted bool
	cached  string
}

// New reads a URL, and fetches nothing yet.
func New(ctx context.Context, v *host.View, location string, opts Options) (*File, error) {
	f := &File{URL: location, Env: cmp.Or(opts.Env, Env(ctx, v)), Size: -1, view: v, opts: opts}
	scheme, rest, isURL := strings.Cut(location, "://")
	switch {
	case !isURL || filepath.IsAbs(location):
		f.Path = host.ExpandHome(location)
	case scheme == "file":
		f.Path = rest
	case scheme == "salt":
		return f, f.parseServed(rest)
	case scheme == "http" || scheme == "https":
		var err error
		if f.web, err = url.Parse(location); err != nil {
			return nil, fmt.Errorf("the %s source is no valid URL", scheme) // the error would show a password
		}
		return f, nil
	default:
		return nil, fmt.Errorf("natron does not support %s:// sources", scheme)
	}
	if !filepath.IsAbs(f.Path) {
		return nil, fmt.Errorf("the source '%s' is neither a URL nor an absolute path", location)
	}
	return f, nil
}

// Env is the environment of a salt:// URL that names none: the running state's, or else the minion's.
func Env(ctx context.Context, v *host.View) string {
	turn := state.Current(ctx)
	if turn.ID != "" {
		return turn.Env
	}
	return cmp.Or(v.Config.Options.Text("saltenv"), turn.Env)
}

func (f *File) parseServed(rest string) error {
	path, env, _ := strings.Cut(rest, "?saltenv=")
	path, _, _ = strings.Cut(path, "?env=") // an old form, which Salt drops too
	f.served, f.Env = true, cmp.Or(env, f.Env)
	path = strings.Trim(strings.TrimPrefix(path, "|"), "/")
	if path != "" && !filepath.IsLocal(path) || !filepath.IsLocal(f.Env) {
		return fmt.Errorf("%s leaves the file server's tree: %w", f.URL, host.ErrNotFound)
	}
	if path != "" {
		f.Path = filepath.ToSlash(filepath.Clean(path))
	}
	return nil
}

// Served reports whether the source is a salt:// URL.
func (f *File) Served() bool { return f.served }

// Remote reports whether the source is an http(s) URL.
func (f *File) Remote() bool { return f.web != nil }

// String names the source without any password.
func (f *File) String() string {
	if f.web != nil {
		return f.web.Redacted()
	}
	return f.URL
}

// Stat makes sure that a salt:// or local file exists, and learns the hash that the source must have.
func (f *File) Stat(ctx context.Context) (err error) {
	switch {
	case f.statted:
	case f.served:
		var info host.FileInfo
		if info, err = f.view.Files.Stat(ctx, f.Env, f.Path); err == nil {
			f.describe(info)
		}
		err = f.explain(err)
	case f.web != nil && f.opts.Hash == "" && f.opts.NeedHash:
		err = fmt.Errorf("%s cannot be verified: give source_hash, or set skip_verify to True", f)
	case f.web == nil:
		err = f.statLocal()
		fallthrough
	default:
		if err == nil && f.opts.Hash != "" {
			f.Sum, err = f.ExpectedSum(ctx)
		}
	}
	f.statted = err == nil
	return err
}

// Measure is [File.Stat] for a caller who needs only the mode and the size, which a listing has told already.
func (f *File) Measure(ctx context.Context) error {
	if f.served && f.Size > 0 {
		return nil
	}
	return f.Stat(ctx)
}

func (f *File) describe(info host.FileInfo) {
	f.Mode, f.Size, f.Sum, f.statted = info.Mode, info.Size, Sum{"sha256", info.SHA256}, info.SHA256 != ""
}

func (f *File) statLocal() error {
	info, err := os.Stat(f.Path)
	if err != nil {
		return f.explain(err)
	}
	if info.IsDir() {
		return fmt.Errorf("the source %s is a folder", f)
	}
	f.Mode = info.Mode()
	if info.Size() > 0 { // the files of /proc claim to be empty
		f.Size = info.Size()
	}
	return nil
}

func (f *File) explain(err error) error {
	switch {
	case f.served && errors.Is(err, host.ErrNotFound):
		return fmt.Errorf("source file %s %w in saltenv '%s'", f, host.ErrNotFound, f.Env)
	case !f.served && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("source file %s %w", f, host.ErrNotFound)
	}
	return err
}

// Open streams the source.
func (f *File) Open(ctx context.Context) (content io.ReadCloser, err error) {
	if f.served {
		content, err = f.view.Files.Open(ctx, f.Env, f.Path)
		return f.verified(content), f.explain(err)
	}
	path, err := f.Cache(ctx)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Read returns the whole source, which may have up to 128 MiB.
func (f *File) Read(ctx context.Context) (string, error) {
	content, err := f.Open(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, value.MaxText+1))
	if len(data) > value.MaxText {
		return "", fmt.Errorf("%s: %w", f, value.ErrTooLarge)
	}
	return string(data), err
}

// Digest returns the source's hash. Only a source whose hash is not known otherwise is fetched for it.
func (f *File) Digest(ctx context.Context) (Sum, error) {
	if err := f.Stat(ctx); err != nil || f.Sum.Hex != "" {
		return f.Sum, err
	}
	path, err := f.Cache(ctx)
	if err != nil {
		return Sum{}, err
	}
	return HashFile(path, "sha256")
}

// Read returns the whole of the source at a URL.
func Read(ctx context.Context, v *host.View, location string, opts Options) (string, error) {
	f, err := New(ctx, v, location, opts)
	if err != nil {
		return "", err
	}
	return f.Read(ctx)
}

// Cache returns a local path that holds the source at a URL.
func Cache(ctx context.Context, v *host.View, location string, opts Options) (string, error) {
	f, err := New(ctx, v, location, opts)
	if err != nil {
		return "", err
	}
	return f.Cache(ctx)
}

// List is an argument that gives one source, or several of which the first that exists is taken. An item may be
// a mapping from a URL to its hash.
type List struct {
	items   []listItem
	several bool
}

type listItem struct{ url, hash string }

// ListOf makes the list of one URL.
func ListOf(location string) List { return List{items: []listItem{{url: location}}} }

// ParseArg implements [module.Parser].
func (l *List) ParseArg(v any) error {
	if _, l.several = value.Items(v); !value.Truth(v) {
		return nil
	}
	for _, item := range value.OneOrMany(v) {
		switch item := item.(type) {
		case string:
			l.items = append(l.items, listItem{url: item})
		case *value.Dict:
			for location := range item.All() {
				l.items = append(l.items, listItem{location, item.Text(location)})
			}
		default:
			return module.WrongType("a URL, a path or a list of them", item)
		}
	}
	return nil
}

// Given reports whether there is any source.
func (l List) Given() bool { return len(l.items) > 0 }

// First returns the only source without looking for it, or else the first of several that exists.
func (l List) First(ctx context.Context, v *host.View, opts Options) (*File, error) {
	for _, item := range l.items {
		own := opts
		own.Hash = cmp.Or(item.hash, opts.Hash)
		f, err := New(ctx, v, item.url, own)
		if err == nil && l.several {
			err = f.probe(ctx)
		}
		if !l.several || !errors.Is(err, host.ErrNotFound) {
			return f, err
		}
	}
	return nil, fmt.Errorf("none of the %d sources exists: %w", len(l.items), host.ErrNotFound)
}

func (f *File) probe(ctx context.Context) error {
	if f.web != nil {
		return f.head(ctx)
	}
	return f.Stat(ctx)
}
