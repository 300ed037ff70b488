package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/output"
	"natron/internal/value"
	"natron/master"
	"natron/master/files"
	"natron/master/pillar"
	"natron/minion/grains"
	"natron/minion/host"
	"natron/minion/modules/extension"
	"natron/orchestrate"
	"natron/reactor"
	"natron/sls/check"
)

// checkers lists what natron check looks for.
func checkers() []check.Checker {
	all := append([]check.Checker{reactor.CheckRules}, check.Checkers()...)
	return append(all, checkBeacons, extension.Check, checkSchedule, orchestrate.Check, reactor.CheckFiles)
}

func runCheck(ctx context.Context, in *invocation) error {
	flags := in.configFlags()
	out := flags.outputFlags()
	flags.option("id", "", "id", "the minion id to render for")
	paths, err := in.parse()
	if err != nil {
		return err
	}
	if len(paths) > 1 {
		return in.usageError("name at most one path")
	}
	site := &check.Site{Functions: module.NewRegistry(master.Modules()...)}
	cfg, err := loadCheckedConfigs(flags, site)
	if err != nil {
		return err
	}
	if err := out.open(cfg); err != nil {
		return err
	}
	if len(paths) > 0 {
		if site.Scope, err = aimAt(cfg, paths[0]); err != nil {
			return err
		}
	}
	if err := openSite(ctx, cfg, site); err != nil {
		return err
	}
	findings, err := check.Run(ctx, site, checkers())
	if err != nil {
		return err
	}
	return printFindings(out, site, findings)
}

// loadCheckedConfigs reads the master's and the minion's config, where there is one, and returns a copy of the one
// that names the trees: the master's if there is one.
func loadCheckedConfigs(flags *configFlags, site *check.Site) (*config.Config, error) {
	for _, role := range []string{config.Master, config.Minion} {
		present := exists(filepath.Join(flags.dir, role)) || exists(filepath.Join(flags.dir, role+".d"))
		if !present && (role == config.Master || len(site.Configs) > 0) {
			continue
		}
		cfg, err := flags.load(role)
		if err != nil {
			site.Report(check.Error, err)
			continue
		}
		site.Configs = append(site.Configs, cfg)
	}
	if len(site.Configs) == 0 {
		// The trees are not known, so there is only the fault to report.
		none := value.NewDict("file_roots", value.NewDict(), "pillar_roots", value.NewDict())
		site.Configs = []*config.Config{{Options: none}}
	}
	cfg := *site.Configs[0]
	cfg.Role, cfg.ID = config.Minion, site.Configs[len(site.Configs)-1].ID
	cfg.Options = cfg.Options.Copy().Set("id", cfg.ID)
	if external, _ := cfg.Options.Delete("ext_pillar"); value.Truth(external) {
		site.Report(check.Unjudged, cfg.ErrorAt(fmt.Errorf("ext_pillar is not asked, so templates do not see its data"), "ext_pillar"))
	}
	return &cfg, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// aimAt makes path the trees, unless it is in the configured ones. It returns the scope of the report.
func aimAt(cfg *config.Config, path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	for _, option := range []string{"file_roots", "pillar_roots"} {
		for _, folders := range cfg.Options.Dict(option).All() {
			if slices.ContainsFunc(value.Strings(folders), func(root string) bool {
				below, err := filepath.Rel(root, path)
				return err == nil && filepath.IsLocal(below)
			}) {
				return path, nil
			}
		}
	}
	folder := path
	if !info.IsDir() {
		folder = filepath.Dir(path)
	}
	states, pillars := treesIn(folder)
	cfg.Options.Set("fileserver_backend", "roots")
	cfg.Options.Set("file_roots", value.NewDict("base", states)).Set("pillar_roots", value.NewDict("base", pillars))
	return path, nil
}

// treesIn knows the layouts of /srv and of most repositories.
func treesIn(folder string) (states, pillars []string) {
	if filepath.Base(folder) == "pillar" {
		return nil, []string{folder}
	}
	for _, name := range []string{"salt", "states"} {
		if inner := filepath.Join(folder, name); exists(inner) && !exists(filepath.Join(folder, "top.sls")) && !exists(filepath.Join(inner, "init.sls")) {
			return []string{inner}, []string{filepath.Join(folder, "pillar")}
		}
	}
	return []string{folder}, nil
}

func openSite(ctx context.Context, cfg *config.Config, site *check.Site) error {
	states, err := files.NewServer(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	if site.Pillars, err = files.NewRoots(cfg, "pillar_roots"); err != nil {
		return err
	}
	log := slog.New(slog.DiscardHandler)
	if site.Functions, err = extension.Survey(ctx, cfg, log, site.Functions, states.At("")); err != nil {
		site.Report(check.Unjudged, fmt.Errorf("the extensions that git serves were not read: %w", err))
	}
	harmless := check.Harmless(site.Functions)
	machine := &host.Machine{
		Config: cfg, Log: log, Functions: harmless,
		GatherGrains: func() (*value.Dict, error) { return grains.Gather(cfg) },
		Link:         host.Link{Files: states.At(""), Pillar: pillar.New(cfg, harmless, log)},
	}
	h := machine.NewHost(host.Job{})
	if _, err := h.Pillar(ctx); err != nil {
		h.UsePillar(value.NewDict())
		cause, _, _ := strings.Cut(err.Error(), "\n")
		site.Report(check.Unjudged, fmt.Errorf("files are rendered with an empty pillar: %s", cause))
	}
	site.States, site.View = states.At(""), h.View
	return site.Load(ctx)
}

func printFindings(out *printer, site *check.Site, findings []check.Finding) (err error) {
	counts := map[check.Severity]int{}
	for _, f := range findings {
		counts[f.Severity]++
	}
	if out.outputter != "" {
		err = out.print(value.NewDict("files", len(site.Files), "errors", counts[check.Error], "warnings", counts[check.Warning],
			"unjudged", counts[check.Unjudged], "findings", findings), "", false)
	} else {
		_, err = fmt.Fprintf(out.to, "%s%d files, rendered for the minion %q. Errors: %d. Warnings: %d. Not judged: %d.\n",
			findingLines(findings, out.options), len(site.Files), site.View.Config.ID, counts[check.Error], counts[check.Warning], counts[check.Unjudged])
	}
	if err == nil && counts[check.Error] > 0 {
		return exit(exitFailure)
	}
	return err
}

func findingLines(findings []check.Finding, o output.Options) string {
	colors := map[check.Severity]output.Color{check.Error: output.LightRed, check.Warning: output.LightYellow, check.Unjudged: output.Cyan}
	var text strings.Builder
	for _, f := range findings {
		place := f.File
		if f.Line > 0 {
			place += ":" + strconv.Itoa(f.Line)
		}
		if place != "" {
			place += ": "
		}
		text.WriteString(o.Safe(place) + o.Paint(colors[f.Severity], string(f.Severity)) + ": " + o.Safe(f.Message) + "\n")
	}
	return text.String()
}
