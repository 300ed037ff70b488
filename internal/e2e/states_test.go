package e2e

// Every state of a minion has a fixture: a txtar file in the folder fixtures. Run one with
//
//	go test ./internal/e2e -run TestStates/NAME
//
// Each NAME.sls at the top of the archive is a stage. In order, each stage is previewed (nothing changes on disk),
// applied (all succeed, and what was predicted to change does), then previewed and applied again (nothing to do).
// The optional shell scripts "setup" and "check" run before the first stage and after the last, and "NAME.before"
// and "NAME.check" around that stage's first run. Other files are laid down in $WORK as for a script, executable if
// they begin with "#!/"; @URL@ in them is a web server for $WORK.
// The archive's comment may have these lines:
//
//	needs: PROGRAM...   skip unless these are installed
//	sandbox: yes        run as root in a throw-away copy of the machine, where files may have absolute paths
//	variants: WORD...   run once for each, with $VARIANT set to it
//	repeats: ID...      these states act every time, as cmd.run does
//	fails: ID...        these states are meant to fail
//	caches: PATH...     a run with nothing to do may write below these

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules"
)

type fixture struct {
	name     string
	variant  string
	files    []txtar.File
	settings map[string][]string
}

func readFixtures(t *testing.T) []fixture {
	paths, err := filepath.Glob("fixtures/*.txtar")
	must(t, err)
	var fixtures []fixture
	for _, file := range paths {
		archive, err := txtar.ParseFile(file)
		must(t, err)
		name, settings := strings.TrimSuffix(filepath.Base(file), ".txtar"), map[string][]string{}
		for line := range strings.Lines(string(archive.Comment)) {
			key, words, _ := strings.Cut(line, ":")
			settings[key] = append(settings[key], strings.Fields(words)...)
		}
		for _, variant := range settings["variants"] {
			fixtures = append(fixtures, fixture{name + "-" + variant, variant, archive.Files, settings})
		}
		if len(settings["variants"]) == 0 {
			fixtures = append(fixtures, fixture{name, "", archive.Files, settings})
		}
	}
	return fixtures
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isStage(file txtar.File) bool {
	return path.Ext(file.Name) == ".sls" && path.Dir(file.Name) == "."
}

func TestEveryStateHasAFixture(t *testing.T) {
	registry := module.NewRegistry(modules.All()...)
	declaration := regexp.MustCompile(`(?m)(?:^ +|: )(\w+\.\w+)(?::|$)`)
	covered := map[*module.Function]bool{}
	for _, f := range readFixtures(t) {
		for _, file := range f.files {
			for _, match := range declaration.FindAllSubmatch(file.Data, -1) {
				function := registry.Find(module.State, string(match[1]))
				covered[function] = covered[function] || isStage(file)
			}
		}
	}
	for _, name := range registry.Names(module.State) {
		if !covered[registry.Find(module.State, name)] {
			t.Errorf("no fixture declares the state %s", name)
		}
	}
}

func TestStates(t *testing.T) {
	for _, f := range readFixtures(t) {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			for _, program := range f.settings["needs"] {
				if _, err := exec.LookPath(program); err != nil {
					t.Skipf("this needs %s; .ci/debian-packages lists the packages that the tests use", program)
				}
			}
			if len(f.settings["sandbox"]) == 0 {
				work := t.TempDir()
				f.run(t, work, os.DirFS(work), work)
				return
			}
			inSandbox(t, func(written fs.FS) { f.run(t, "/srv/fixture", written, "/") })
		})
	}
}

// trial is one run of a fixture.
type trial struct {
	*testing.T
	fixture
	env *testscript.Env
	// disk holds every file that the states may write, as they are below diskRoot.
	disk     fs.FS
	diskRoot string
}

func (f fixture) run(t *testing.T, work string, disk fs.FS, diskRoot string) {
	r := &trial{t, f, &testscript.Env{WorkDir: work, Vars: append(os.Environ(), "WORK="+work, "VARIANT="+f.variant)}, disk, diskRoot}
	r.layDown()
	r.script("setup")
	for _, file := range f.files {
		if isStage(file) {
			r.stage(strings.TrimSuffix(file.Name, ".sls"))
		}
	}
	r.script("check")
}

func (r *trial) layDown() {
	server := httptest.NewServer(http.FileServer(http.Dir(r.env.WorkDir)))
	r.Cleanup(server.Close)
	words := strings.NewReplacer("@URL@", server.URL, "@WORK@", r.env.WorkDir)
	for _, file := range r.files {
		name := file.Name
		switch {
		case isStage(file):
			name = filepath.Join(r.env.WorkDir, "salt", name)
		case !path.IsAbs(name):
			name = filepath.Join(r.env.WorkDir, name)
		case r.diskRoot != "/":
			r.Fatalf("only a fixture with a sandbox may write %s", name)
		}
		must(r.T, os.MkdirAll(filepath.Dir(name), 0o755))
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(file.Data, []byte("#!/")) {
			mode = 0o755
		}
		must(r.T, os.WriteFile(name, []byte(words.Replace(string(file.Data))), mode))
	}
	must(r.T, configure(r.env))
}

// command sends output to files, since a server that a script leaves running would hold a pipe open.
func (r *trial) command(argv ...string) (stdout, stderr []byte, failure error) {
	var outputs [2]*os.File
	for i := range outputs {
		var err error
		outputs[i], err = os.CreateTemp("", "output")
		must(r.T, err)
		defer func() { _, _ = outputs[i].Close(), os.Remove(outputs[i].Name()) }()
	}
	cmd := exec.CommandContext(r.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.env.WorkDir, r.env.Vars, outputs[0], outputs[1]
	failure = cmd.Run()
	stdout, err := os.ReadFile(outputs[0].Name())
	must(r.T, err)
	stderr, err = os.ReadFile(outputs[1].Name())
	must(r.T, err)
	return stdout, stderr, failure
}

func (r *trial) script(name string) {
	if slices.ContainsFunc(r.files, func(file txtar.File) bool { return file.Name == name }) {
		if stdout, stderr, err := r.command("sh", "-eux", name); err != nil {
			r.Fatalf("%s: %v\n%s%s", name, err, stdout, stderr)
		}
	}
}

type stateResult struct {
	ID      string `json:"__id__"`
	Result  *bool
	Changes map[string]any
	Comment any
}

func (s stateResult) predicted() bool { return s.Result == nil }

// apply runs a stage, checks that just the states that are meant to fail do, and returns those that are meant to settle.
func (r *trial) apply(stage string, preview bool) map[string]stateResult {
	stdout, stderr, _ := r.command("salt-call", "--local", "--out=json", "state.apply", stage, fmt.Sprint("test=", preview))
	var printed struct{ Local map[string]stateResult }
	if err := json.Unmarshal(stdout, &printed); err != nil || len(printed.Local) == 0 {
		r.Fatalf("%s did not run: %s%s", stage, stdout, stderr)
	}
	for key, s := range printed.Local {
		failed, meantTo := s.Result != nil && !*s.Result, slices.Contains(r.settings["fails"], s.ID)
		if failed && !meantTo || !failed && meantTo && !preview {
			r.Fatalf("%s, test=%v: %s has the wrong result: %v\n%s", stage, preview, key, s.Comment, stderr)
		}
		if meantTo || slices.Contains(r.settings["repeats"], s.ID) {
			printed.Local[key] = stateResult{}
		}
	}
	return printed.Local
}

func (r *trial) stage(name string) {
	r.script(name + ".before")
	before := r.snapshot()
	previewed := r.apply(name, true)
	r.wantUnchanged(before, name+": the preview")
	settles := true
	for key, s := range r.apply(name, false) {
		if settles = settles && s.ID != ""; s.ID != "" && previewed[key].predicted() && len(s.Changes) == 0 {
			r.Errorf("%s: a change was predicted for %s, and none came: %v", name, key, s.Comment)
		}
	}
	r.script(name + ".check")
	before = r.snapshot()
	for _, preview := range []bool{true, false} {
		for key, s := range r.apply(name, preview) {
			if s.ID != "" && (s.predicted() || len(s.Changes) > 0) {
				r.Errorf("%s again, test=%v: %s has not settled: %v %v", name, preview, key, s.Comment, s.Changes)
			}
		}
	}
	if settles {
		r.wantUnchanged(before, name+": the second run")
	}
}

// snapshot describes every file but the minion's own and the fixture's caches.
func (r *trial) snapshot() map[string]string {
	skipped := append([]string{filepath.Join(r.env.WorkDir, "root")}, r.settings["caches"]...)
	files := map[string]string{}
	must(r.T, fs.WalkDir(r.disk, ".", func(name string, entry fs.DirEntry, err error) error {
		name = filepath.Join(r.diskRoot, name)
		if err != nil || slices.ContainsFunc(skipped, func(skip string) bool { return strings.HasPrefix(name+"/", skip+"/") }) {
			return err
		}
		// A folder above a cache is copied into the sandbox's upper layer along with it.
		if slices.ContainsFunc(skipped, func(skip string) bool { return strings.HasPrefix(skip, name+"/") }) {
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			uid, gid := host.OwnerOf(info)
			files[name] = fmt.Sprint(info.Mode(), uid, gid)
		}
		if err == nil && !info.IsDir() {
			files[name] += fmt.Sprint(" ", info.Size(), info.ModTime())
		}
		return err
	}))
	return files
}

func (r *trial) wantUnchanged(before map[string]string, what string) {
	after := r.snapshot()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for name := range all {
		if before[name] != after[name] {
			r.Errorf("%s changed %s from %q to %q", what, name, before[name], after[name])
		}
	}
}
