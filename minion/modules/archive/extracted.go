package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"natron/internal/atomicfile"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/file"
	"natron/minion/modules/source"
	"natron/sls/state"
)

type extractedArgs struct {
	Name   file.Absolute `arg:"name,required" doc:"the folder to extract into"`
	Source source.List   `arg:"source,required" doc:"a salt:// or http(s) URL or a local path; of a list, the first that exists"`
	source.Verification
	HashUpdate     bool   `arg:"source_hash_update" doc:"extract again when the archive's hash has changed"`
	SkipListVerify bool   `arg:"skip_files_list_verify" doc:"do nothing while source_hash is that of the last extraction"`
	Password       string `arg:"password" doc:"a zip's password; it needs the unzip program"`
	Options        string `arg:"options" doc:"options of tar or unzip, such as --strip-components=1"`
	Force          bool   `arg:"force" doc:"remove a file where the archive has a folder, and the reverse"`
	Overwrite      bool   `arg:"overwrite" doc:"extract on every run"`
	Clean          bool   `arg:"clean" doc:"remove the archive's top files and folders before extracting"`
	CleanParent    bool   `arg:"clean_parent" doc:"remove the whole destination before extracting"`
	file.Owner
	IfMissing       file.Absolute `arg:"if_missing" doc:"do nothing if this path exists"`
	TrimOutput      trim          `arg:"trim_output" doc:"list only so many files; True is 100"`
	UseUnzip        bool          `arg:"use_cmd_unzip" doc:"extract a zip with the unzip program"`
	ExtractPerms    bool          `arg:"extract_perms" default:"True" doc:"keep the permissions that a zip records"`
	EnforceToplevel bool          `arg:"enforce_toplevel" default:"True" doc:"refuse an archive that is not all in one folder"`
	OwnershipOn     file.Absolute `arg:"enforce_ownership_on" doc:"the path that user and group apply to; by default the archive's top level"`
	Format          string        `arg:"archive_format" doc:"tar or zip; by default the name tells"`
	KeepSource      bool          `arg:"keep_source" alias:"keep" default:"True" doc:"keep the archive in the cache"`
}

// extraction is an archive.extracted under way.
type extraction struct {
	extractedArgs
	dest    string
	source  *source.File
	archive archive
	tar     tarOptions
	members []member
	access  file.Access
	// record is a file that holds the hash of the archive that was last extracted here.
	record string
	sum    source.Sum
}

func extracted(ctx context.Context, v *host.View, a extractedArgs) (state.Plan, error) {
	if _, err := os.Stat(string(a.IfMissing)); err == nil {
		return state.Unchanged("Path %s exists", a.IfMissing), nil
	}
	e := &extraction{extractedArgs: a, dest: filepath.Clean(string(a.Name))}
	if err := e.prepare(ctx, v); err != nil {
		return state.Plan{}, err
	}
	recorded, _ := os.ReadFile(e.record) // without a record, the files decide
	if e.SkipListVerify && e.source.Sum.Hex != "" && string(recorded) == e.source.Sum.Hex {
		return state.Unchanged("%s was extracted to %s, and its hash has not changed", e.source, e.dest), nil
	}
	if err := e.read(ctx); err != nil {
		return state.Plan{}, err
	}
	missing, misfits, err := e.compare()
	if err != nil {
		return state.Plan{}, err
	}
	outdated := e.HashUpdate && len(recorded) > 0 && string(recorded) != e.sum.Hex
	if missing || len(misfits) > 0 || outdated || e.Overwrite {
		apply := func(ctx context.Context, h *host.Host) (state.Outcome, error) { return e.apply(ctx, h, misfits) }
		return state.Plan{Comment: fmt.Sprintf("%s would be extracted to %s", e.source, e.dest), Apply: apply}, nil
	}
	if string(recorded) != e.sum.Hex {
		err = e.remember() // only the cache changes
	}
	if err = cmp.Or(err, e.forget()); err != nil {
		return state.Plan{}, err
	}
	return e.planOwnership()
}

func (e *extraction) prepare(ctx context.Context, v *host.View) (err error) {
	switch info, err := os.Stat(e.dest); {
	case err == nil && !info.IsDir():
		return fmt.Errorf("%s exists and is not a directory", e.dest)
	case e.Clean && e.CleanParent:
		return errors.New("'clean' and 'clean_parent' cannot be used together")
	case (e.Clean || e.CleanParent) && filepath.Dir(e.dest) == e.dest:
		return errors.New("refusing to clean the root folder")
	case e.OwnershipOn != "" && !file.IsBelow(string(e.OwnershipOn), e.dest):
		return fmt.Errorf("'enforce_ownership_on' must be within %s", e.dest)
	}
	if e.access, err = e.Access(ctx, v, host.Mode{}); err != nil {
		return err
	}
	if e.source, err = e.Source.First(ctx, v, e.Verification.Options("")); err != nil {
		return err
	}
	if e.archive.format, err = formatOf(e.Format, e.source.Base()); err != nil {
		return err
	}
	if e.archive.format == "tar" {
		if e.Password != "" {
			return errors.New("'password' is only for zip archives")
		}
		e.tar, err = parseTarOptions(e.Options)
	}
	e.archive.strip = e.tar.strip
	e.record = filepath.Join(v.Config.CacheDir, "archive_hash", fmt.Sprintf("%x", sha256.Sum256([]byte(e.dest+"\x00"+e.source.URL))))
	return cmp.Or(err, e.source.Stat(ctx))
}

func (e *extraction) read(ctx context.Context) (err error) {
	if e.archive.path, err = e.source.Cache(ctx); err != nil {
		return err
	}
	if e.CleanParent && file.IsBelow(e.archive.path, e.dest) {
		return errors.New("'clean_parent' would remove the archive itself")
	}
	if e.HashUpdate || e.SkipListVerify {
		if e.sum, err = e.source.Digest(ctx); err != nil {
			return err
		}
	}
	if e.members, err = e.archive.list(ctx); err != nil {
		return err
	}
	switch c := contentsOf(e.members); {
	case len(e.members) == 0:
		return fmt.Errorf("%s holds nothing to extract", e.source)
	case e.EnforceToplevel && (len(c.TopDirs) > 1 || len(c.TopFiles) > 0):
		return fmt.Errorf("%s does not have a single top-level directory; set enforce_toplevel to False to extract it", e.source)
	}
	return nil
}

// compare also lists the paths that are of another kind than the archive's.
func (e *extraction) compare() (missing bool, misfits []string, err error) {
	for _, m := range e.members {
		info, err := os.Lstat(filepath.Join(e.dest, m.place()))
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
			missing = true
		case err != nil:
			return false, nil, err
		case info.Mode().Type() != m.mode.Type() && m.place() != ".":
			misfits = append(misfits, m.place())
		}
	}
	if len(misfits) > 0 && !e.Force && !e.Clean && !e.CleanParent {
		err = fmt.Errorf("these paths in %s are of another type than in the archive, and force would remove them: %s", e.dest, strings.Join(misfits, ", "))
	}
	return missing, misfits, err
}

func (e *extraction) apply(ctx context.Context, h *host.Host, misfits []string) (state.Outcome, error) {
	if e.access.Missing != nil {
		return state.Outcome{}, e.access.Missing
	}
	changes := value.NewDict()
	if err := e.clear(misfits, changes); err != nil {
		return state.Outcome{Changes: changes}, err
	}
	_, err := os.Lstat(e.dest)
	isNew := err != nil
	if err := (file.Access{Owner: e.Owner, UID: e.access.UID}).MakeFolders(e.dest); err != nil {
		return state.Outcome{Changes: changes}, err
	}
	names, err := e.extract(ctx, h)
	if err != nil {
		if isNew { // or if_missing might take the remains for a success
			err = errors.Join(err, os.RemoveAll(e.dest))
		}
		return state.Outcome{Changes: changes}, err
	}
	if isNew {
		changes.Set("directories_created", []string{e.dest + string(filepath.Separator)})
	}
	changes.Set("extracted_files", e.TrimOutput.apply(names))
	wrong, err := e.visitMisowned(e.access.Enforce)
	if wrong {
		changes.Set("updated ownership", true)
	}
	if err = cmp.Or(err, e.remember(), e.forget()); err != nil {
		return state.Outcome{Changes: changes}, err
	}
	return state.Outcome{Comment: fmt.Sprintf("%s extracted to %s", e.source, e.dest), Changes: changes}, nil
}

// clear removes what force, clean or clean_parent ask for.
func (e *extraction) clear(places []string, changes *value.Dict) error {
	root, err := os.OpenRoot(e.dest)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	if e.CleanParent {
		changes.Set("removed", "Directory "+e.dest+" was removed prior to the extraction")
		return os.RemoveAll(e.dest)
	}
	if e.Clean {
		places = nil
		for _, m := range e.members {
			top, _, _ := strings.Cut(m.place(), string(filepath.Separator))
			places = append(places, top)
		}
		slices.Sort(places)
	}
	removed := value.NewList()
	for _, place := range slices.Compact(places) {
		if _, err := root.Lstat(place); err != nil || place == "." {
			continue
		}
		removed.Append(filepath.Join(e.dest, place))
		changes.Set("removed", removed)
		if err := root.RemoveAll(place); err != nil {
			return err
		}
	}
	return nil
}

func (e *extraction) extract(ctx context.Context, h *host.Host) ([]string, error) {
	isZip := e.archive.format == "zip"
	switch {
	case e.tar.needProgram:
		return runTar(ctx, h, e.archive, e.dest, e.tar)
	case isZip && (e.UseUnzip || e.Options != "" || e.Password != ""):
		return runUnzip(ctx, h, unzipArgs{ZipFile: e.archive.path, Dest: e.dest, Options: "-o " + e.Options, Password: e.Password})
	}
	u := unpacker{view: h.View, keepModes: !isZip || e.ExtractPerms, keepOwners: !e.tar.noOwners}
	return u.unpack(ctx, e.archive, e.dest)
}

func (e *extraction) remember() error {
	if e.sum.Hex == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(e.record), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(e.record, []byte(e.sum.Hex), atomicfile.Options{Perm: 0o600})
}

func (e *extraction) forget() error {
	if e.KeepSource {
		return nil
	}
	return e.source.Forget()
}

func (e *extraction) planOwnership() (state.Plan, error) {
	wrong, err := e.visitMisowned(func(string, fs.FileInfo) error { return fs.SkipAll })
	if err != nil || !wrong {
		return state.Unchanged("All files in the archive are already present"), err
	}
	changes := value.NewDict("updated ownership", true)
	return state.Plan{Comment: "The ownership of extracted files would be updated", Preview: changes,
		Apply: func(context.Context, *host.Host) (state.Outcome, error) {
			if _, err := e.visitMisowned(e.access.Enforce); err != nil {
				return state.Outcome{}, err
			}
			return state.Outcome{Comment: "Updated the ownership of extracted files", Changes: changes}, nil
		}}, nil
}

// visitMisowned follows no link, and reports whether it found anything with the wrong owner.
func (e *extraction) visitMisowned(visit func(string, fs.FileInfo) error) (found bool, err error) {
	if e.access.UID == nil && e.access.GID == nil {
		return false, nil
	}
	roots := []string{string(e.OwnershipOn)}
	if c := contentsOf(e.members); e.OwnershipOn == "" {
		roots = slices.Concat(c.TopDirs, c.TopFiles, c.TopLinks)
		for i, name := range roots {
			roots[i] = filepath.Join(e.dest, name)
		}
	}
	for _, root := range roots {
		err = errors.Join(err, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if errors.Is(err, fs.ErrNotExist) && (path != root || e.IfMissing != "") {
				return nil
			}
			if err != nil || e.access.Drift(info).Len() == 0 {
				return err
			}
			found = true
			return visit(path, info)
		}))
	}
	return found, err
}
