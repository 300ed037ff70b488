package orchestrate

import (
	"context"
	"fmt"
	"slices"

	"natron/internal/module"
	"natron/internal/target"
	"natron/internal/value"
	"natron/sls/check"
	"natron/sls/compile"
	engine "natron/sls/run"
)

// vet finds what is wrong with a salt.* step without calling it, so that a later step's fault stops the first.
func vet(functions *module.Registry, c *compile.Chunk) error {
	f := functions.Find(module.State, c.State())
	if c.Module != Module.Name || f == nil {
		return nil
	}
	if _, err := engine.Vet(f, c); err != nil {
		return err
	}
	return vetTogether(f, c)
}

// vetTogether looks at arguments that are each right alone. It passes over those that do not bind, as with a slot.
func vetTogether(f *module.Function, c *compile.Chunk) error {
	var a rolloutArgs
	if c.Function != "rollout" || module.BindKnown(&a, engine.Arguments(f, c)) != nil {
		return nil
	}
	return a.check()
}

// Check is the [check.Checker] of the salt.* states, for what the binding of their arguments does not find.
func Check(ctx context.Context, site *check.Site) {
	site.Each(func(file *check.File) {
		chunks, _ := site.Chunks(ctx, file)
		for i := range chunks {
			c := &chunks[i]
			f := site.Functions.Find(module.State, c.State())
			if c.Module != Module.Name || f == nil {
				continue
			}
			for _, err := range []error{vetTogether(f, c), checkStep(site, c)} {
				if err != nil {
					site.Report(check.Error, c.Fault(err))
				}
			}
		}
	}, check.State)
}

func checkStep(site *check.Site, c *compile.Chunk) (err error) {
	given := func(key string) bool { return value.Truth(c.Args.Get(key)) }
	switch c.Function {
	case "runner":
		_, err = site.Functions.Lookup(module.Runner, c.Name)
	case "wheel":
		_, err = site.Functions.Lookup(module.Wheel, c.Name)
	case "state":
		if !slices.ContainsFunc([]string{"sls", "top", "highstate", "use"}, given) {
			return errNoStates
		}
	}
	if kind := c.Args.Text("tgt_type"); given("tgt") && kind != "range" && c.Function != "runner" && c.Function != "wheel" {
		if _, err := target.Compile(c.Args.Get("tgt"), kind, target.OptionsFrom(site.View.Config.Options)); err != nil {
			return fmt.Errorf("'tgt': %w", err)
		}
	}
	return err
}
