package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"natron/internal/module"
	"natron/master"
	"natron/minion/host"
)

var update = flag.Bool("update", false, "rewrite docs/reference from the registry")

// registered lists each function of some kinds once, by name.
func registered(kinds ...module.Kind) (all []*module.Function) {
	registry := module.NewRegistry(master.Modules()...)
	for _, kind := range kinds {
		for _, name := range registry.Names(kind) {
			if f := registry.Find(kind, name); f.Name == name {
				all = append(all, f)
			}
		}
	}
	return all
}

func TestEveryFunctionIsDocumentedAndItsExamplesBind(t *testing.T) {
	t.Parallel()
	for _, f := range registered(module.Execution, module.State, module.Runner, module.Wheel, module.Beacon) {
		if f.Doc == "" || len(f.Examples) == 0 && (f.Kind == module.Execution || f.Kind == module.Runner) {
			t.Errorf("%s %s lacks its doc or an example", f.Kind, f.Name)
		}
		for _, p := range f.Params() {
			if p.Doc == "" && !p.Rest {
				t.Errorf("%s %s: '%s' lacks its doc", f.Kind, f.Name, p.Name)
			}
		}
		for _, example := range f.Examples {
			words, err := host.SplitWords(example)
			must(t, err)
			subject, _, _ := strings.Cut(f.Name, ".")
			at := slices.IndexFunc(words, func(word string) bool {
				return word == f.Name || slices.Contains(f.Aliases, strings.TrimPrefix(word, subject+"."))
			})
			if _, err := f.Bind(module.ParseWords(words[at+1:], nil)); at < 0 || err != nil {
				t.Errorf("the example %q of %s: %v", example, f.Name, err)
			}
		}
	}
}

func TestReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	for name, page := range map[string]string{
		"functions.md": referencePage("Execution functions", module.Execution),
		"states.md":    referencePage("States", module.State),
		"runners.md":   referencePage("Runners", module.Runner),
		"wheel.md":     referencePage("Wheel functions", module.Wheel),
		"beacons.md":   referencePage("Beacons", module.Beacon),
	} {
		path := filepath.Join("../../docs/reference", name)
		if *update {
			must(t, os.WriteFile(path, []byte(page), 0o644))
		}
		if written, _ := os.ReadFile(path); string(written) != page {
			t.Errorf("docs/reference/%s is stale: go test ./internal/e2e -run Reference -update", name)
		}
	}
}

func referencePage(title string, kind module.Kind) string {
	var index, body strings.Builder
	last := ""
	for _, f := range registered(kind) {
		if subject, _, _ := strings.Cut(f.Name, "."); subject != last {
			last = subject
			fmt.Fprintf(&index, "[%[1]s](#%[1]s)\n", subject)
			fmt.Fprintf(&body, "\n## %s\n", subject)
		}
		describeFunction(&body, f)
	}
	return fmt.Sprintf("# %s\n\nGenerated from the registry. Arguments are in positional order; required ones are bold.\n\n%s%s", title, &index, &body)
}

func describeFunction(page *strings.Builder, f *module.Function) {
	escape := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace
	fmt.Fprintf(page, "\n### %s\n\n%s", f.Name, escape(f.Doc))
	if len(f.Aliases) > 0 {
		fmt.Fprintf(page, " Also called `%s`.", strings.Join(f.Aliases, "`, `"))
	}
	if refused := f.Refused(); len(refused) > 0 {
		fmt.Fprintf(page, " Refuses `%s`.", strings.Join(refused, "`, `"))
	}
	page.WriteString("\n")
	for i, p := range f.Params() {
		if i == 0 {
			page.WriteString("\n| argument | default | meaning |\n|---|---|---|\n")
		}
		name := strings.Join(append([]string{p.Name}, p.Aliases...), ", ")
		switch {
		case p.Rest:
			name = "other keywords"
		case p.Variadic:
			name += "…"
		case p.Required:
			name = "**" + name + "**"
		}
		fmt.Fprintf(page, "| %s | %s | %s |\n", name, escape(p.Default), escape(p.Doc))
	}
	if len(f.Examples) > 0 {
		fmt.Fprintf(page, "\n    %s\n", strings.Join(f.Examples, "\n    "))
	}
}
