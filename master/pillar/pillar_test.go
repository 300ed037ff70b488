package pillar

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

type tree map[string]string

// compiler makes a master's compiler, whose environments base and dev are the folders of those names.
func compiler(t testing.TB, options string, files tree) (*Compiler, *bytes.Buffer) {
	dir := t.TempDir()
	files["master"] = fmt.Sprintf("pillar_roots: {base: [%[1]s/base], dev: [%[1]s/dev]}\n%s", dir, options)
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.Load(dir, config.Master, nil)
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	return New(cfg, module.NewRegistry(), slog.New(slog.NewTextHandler(&log, nil))), &log
}

func topOf(names string) string { return "base: {'*': [" + names + "]}" }

func TestCompile(t *testing.T) {
	twoEnvs := tree{"base/top.sls": topOf("a"), "base/a.sls": "a: 1", "dev/top.sls": "dev: {'*': [b]}", "dev/b.sls": "b: 2"}
	included := tree{"base/top.sls": topOf("a"), "base/a.sls": "include: [b]\nk: outer", "base/b.sls": "include: [a]\nk: inner"}
	for name, c := range map[string]struct {
		options string
		files   tree
		request host.PillarRequest
		want    string
	}{
		"no tree":         {"", tree{}, host.PillarRequest{}, "{}"},
		"all envs":        {"", twoEnvs, host.PillarRequest{SaltEnv: "dev"}, "{'a': 1, 'b': 2}"},
		"pillarenv":       {"pillarenv: base", twoEnvs, host.PillarRequest{PillarEnv: "dev"}, "{'b': 2}"},
		"from saltenv":    {"pillarenv_from_saltenv: True", twoEnvs, host.PillarRequest{SaltEnv: "dev"}, "{'b': 2}"},
		"strategy none":   {"pillar_source_merging_strategy: none", twoEnvs, host.PillarRequest{}, "{'a': 1}"},
		"override":        {"", twoEnvs, host.PillarRequest{Override: value.NewDict("b", 3)}, "{'b': 3, 'a': 1}"},
		"includer wins":   {"", included, host.PillarRequest{}, "{'k': 'outer'}"},
		"included wins":   {"pillar_includes_override_sls: True", tree{"base/top.sls": topOf("a"), "base/a.sls": "include: [b]\nk: outer", "base/b.sls": "k: inner"}, host.PillarRequest{}, "{'k': 'inner'}"},
		"globs and blank": {"", tree{"base/top.sls": topOf("'u.*'"), "base/u/a.sls": "l: [1]", "base/u/b/init.sls": "m: 2", "base/u/c.sls": ""}, host.PillarRequest{}, "{'l': [1], 'm': 2}"},
		"key and defaults": {"", tree{"base/top.sls": topOf("w"), "base/w/init.sls": "include: [.n: {key: 'a:b', defaults: {x: 5}}]", "base/w/n.sls": "n: {{ x }}"},
			host.PillarRequest{}, "{'a': {'b': {'n': 5}}}"},
		"claimed id": {"", tree{"base/top.sls": "base: {'G@id:db1': [secret], '*': [a]}", "base/a.sls": "i: {{ grains.id }} {{ opts.id }}"},
			host.PillarRequest{Grains: value.NewDict("id", "db1")}, "{'i': 'web1 web1'}"},
		"undefined nodegroup": {"", tree{"base/top.sls": "base: {'not N@none': [a]}"}, host.PillarRequest{}, "{}"},
		"external last": {`ext_pillar: [cmd_yaml: 'echo a: %s', cmd_json: "echo '{\"c\": 3}'", hiera: x]` + "\nexclude_ext_pillar: [hiera]",
			twoEnvs, host.PillarRequest{}, "{'a': 'web1', 'b': 2, 'c': 3}"},
		"external first": {"ext_pillar: [cmd_yaml: 'echo {a: 1, b: 1}']\next_pillar_first: True",
			tree{"base/top.sls": "base: {'I@a:1': [b]}", "base/b.sls": "b: {{ pillar.a + 1 }}"}, host.PillarRequest{}, "{'a': 1, 'b': 2}"},
	} {
		t.Run(name, func(t *testing.T) {
			pillars, _ := compiler(t, c.options, c.files)
			c.request.ID = "web1"
			if got, err := pillars.Compile(t.Context(), c.request); err != nil || value.Repr(got) != c.want {
				t.Errorf("got %s, %v; want %s", value.Repr(got), err, c.want)
			}
		})
	}
}

func TestFailuresShowNoSecret(t *testing.T) {
	const secret = "hunter2"
	for _, c := range []struct {
		options, id string
		files       tree
		told, cause string
	}{
		{"", "a", tree{"base/top.sls": topOf("a"), "base/a.sls": "pw: " + secret + "\nx: {{ nope }}"}, "SLS 'a'", "a.sls, line 2"},
		{"", "a", tree{"base/top.sls": topOf("a"), "base/a.sls": "pw: " + secret + "\npw: 2"}, "SLS 'a'", "a.sls, line 2"},
		{"", "a", tree{"base/top.sls": topOf("a"), "base/a.sls": "- " + secret}, "SLS 'a'", "must be a mapping"},
		{"", "a", tree{"base/top.sls": topOf("a"), "base/a.sls": "pw: " + secret + "\ninclude: [b]"}, "SLS 'a'", "'b' is not in"},
		{"", "a", tree{"base/top.sls": topOf("'b*'")}, "SLS 'b*'", "is not in"},
		{"", "a", tree{"base/top.sls": "base: {'a and': [a]}"}, "the top file", "top.sls, line 1"},
		{"ext_pillar: [cmd_yaml: 'echo " + secret + "; exit 3']", "a", tree{}, "ext_pillar 'cmd_yaml'", "status 3"},
		{"ext_pillar: [cmd_json: 'echo " + secret + "']", "a", tree{}, "ext_pillar 'cmd_json'", "its output"},
		{"ext_pillar: [cmd_yaml: 'echo a: %s']", "$(id)", tree{}, "ext_pillar 'cmd_yaml'", "not safe"},
		{"ext_pillar: [cmd_yamlex: 'true']", "a", tree{}, "ext_pillar 'cmd_yamlex'", "does not support"},
		{"pillar_source_merging_strategy: aggregate", "a", tree{}, "its settings", "'aggregate'"},
		{"decrypt_pillar: [pw: nacl]", "a", tree{"base/top.sls": topOf("a"), "base/a.sls": "pw: " + secret}, "decrypt_pillar", "'nacl'"},
	} {
		pillars, log := compiler(t, c.options, c.files)
		pillar, err := pillars.Compile(t.Context(), host.PillarRequest{ID: c.id})
		if pillar != nil || err == nil || !strings.Contains(err.Error(), c.told) || strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, %v", c.cause, pillar, err)
		}
		if !strings.Contains(log.String(), c.cause) || strings.Contains(fmt.Sprint(log, err), secret) {
			t.Errorf("%s: logged %s", c.cause, log)
		}
	}
}

func TestOnlyTheMastersOwnPillarIsMarkedOrdered(t *testing.T) {
	pillars, _ := compiler(t, "id: hub", tree{"base/top.sls": topOf("a"), "base/a.sls": "a: {z: 1, b: 2}"})
	for id, want := range map[string]bool{"hub": true, "web1": false} {
		if got, err := pillars.Compile(t.Context(), host.PillarRequest{ID: id}); err != nil || got.Dict("a").Ordered != want {
			t.Errorf("%s: the mark is not %v: %v", id, want, err)
		}
	}
}

func TestMinionsDoNotMix(t *testing.T) {
	pillars, _ := compiler(t, "", tree{"base/top.sls": topOf("a"), "base/a.sls": "{% do grains.seen.append(grains.id) %}seen: {{ grains.seen }}"})
	grains := value.NewDict("seen", value.NewList())
	var compilations sync.WaitGroup
	for i := range 50 {
		compilations.Go(func() {
			id := fmt.Sprint("web", i)
			if got, err := pillars.Compile(t.Context(), host.PillarRequest{ID: id, Grains: grains}); err != nil || got.Text("seen") != "['"+id+"']" {
				t.Errorf("%s got %s, %v", id, value.Repr(got), err)
			}
		})
	}
	compilations.Wait()
}

func BenchmarkFiftyFiles(b *testing.B) {
	files := tree{"base/top.sls": topOf("'p*'")}
	for i := range 50 {
		files[fmt.Sprintf("base/p%d.sls", i)] = fmt.Sprintf("apps:\n  app%d:\n{%%- for n in range(20) %%}\n    k{{ n }}: {{ grains.id }}\n{%%- endfor %%}\n", i)
	}
	pillars, _ := compiler(b, "", files)
	for b.Loop() {
		if _, err := pillars.Compile(b.Context(), host.PillarRequest{ID: "web1"}); err != nil {
			b.Fatal(err)
		}
	}
}
