package gitfs

import (
	"errors"
	"log/slog"
	"slices"
	"strings"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
)

// eachRemote reads a list of remotes, each a URL or a URL with its settings, into an S each. What a remote does
// not set comes from the options that begin with prefix.
func eachRemote[S any](cfg *config.Config, prefix string, list any, add func(location string, settings S) error) error {
	shared := value.NewDict()
	for _, p := range module.ParamsOf[S]() {
		if option, set := cfg.Options.Lookup(prefix + p.Name); set {
			shared.Put(p.Name, option)
		}
	}
	for _, item := range value.OneOrMany(list) {
		entry, hasSettings := item.(*value.Dict)
		if !hasSettings {
			entry = value.NewDict(value.Str(item), nil)
		}
		if entry.Len() != 1 {
			return errors.New("each git remote is a URL, or a URL with a list of settings indented below it")
		}
		var own *value.Dict
		var settings S
		err := module.Convert(&own, entry.Entries()[0].Value)
		if err == nil {
			err = module.Bind(&settings, shared.Copy().Update(own))
		}
		if err == nil {
			err = add(strings.TrimSpace(entry.Keys()[0]), settings)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add returns the remote for a URL, which is new unless the list has it.
func (all *remotes) add(cfg *config.Config, location string, a access, log *slog.Logger) (*remote, error) {
	if i := slices.IndexFunc(*all, func(r *remote) bool { return r.url == location }); i >= 0 {
		return (*all)[i], nil
	}
	r, err := newRemote(location, a, cfg.CacheDir, cfg.Role == config.Master, log)
	*all = append(*all, r)
	return r, err
}
