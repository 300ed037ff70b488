package reactor

import (
	"context"
	"errors"
	"fmt"

	"natron/internal/module"
	"natron/reactor/rules"
	"natron/sls/check"
	"natron/sls/render"
)

// CheckRules is the checker of the rules and their expressions. It also names the site's reactor files, so it goes
// before the checkers that read files.
func CheckRules(_ context.Context, site *check.Site) {
	for _, cfg := range site.Configs {
		src, err := sourceOf(cfg)
		if err != nil {
			site.Report(check.Error, err)
			continue
		}
		_, err = src.parse()
		site.Report(check.Error, err)
		// One at a time, so that a rule that is wrong does not hide the files of the others.
		for i, entry := range src.entries {
			set, err := rules.Parse([]any{entry}, src.place)
			if err != nil {
				continue
			}
			for _, glob := range set.Rules[0].Files {
				if !site.MarkReactors(glob) {
					site.Report(check.Error, src.place(fmt.Errorf("the reactor file %s was not found", glob), i))
				}
			}
		}
	}
}

// CheckFiles is the checker of reactions. A file that needs an event to render can only be judged by reactor.test.
func CheckFiles(ctx context.Context, site *check.Site) {
	site.Each(func(f *check.File) {
		src := f.Source()
		if !render.InspectWith(site.View.Config.Options, src).Static {
			return
		}
		rendered, err := render.Trace(ctx, site.View, src)
		if err != nil {
			return // it is a fault of syntax, which is reported already
		}
		for a, err := range (document{src.Name, rendered, site.Functions}).actions() {
			if site.Report(check.Error, err); err == nil {
				checkAction(site, a)
			}
		}
	}, check.Reactor)
}

func checkAction(site *check.Site, a *action) {
	for _, warning := range a.warnings {
		site.Report(check.Warning, a.fault(errors.New(warning)))
	}
	kind, fun, args := a.onMaster()
	if a.client == clientLocal || a.client == clientCaller {
		kind, fun, args = module.Execution, a.fun, a.args
	}
	function, err := site.Functions.Lookup(kind, fun)
	if err == nil {
		_, err = function.Bind(args)
	}
	if err != nil {
		site.Report(check.Error, a.fault(err))
	}
}
