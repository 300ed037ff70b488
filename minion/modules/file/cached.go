package file

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
	"natron/sls/state"
)

type cachedArgs struct {
	Name string `arg:"name,required" doc:"a salt:// or http(s) URL"`
	source.Verification
	Env string `arg:"saltenv" doc:"the environment of a salt:// URL"`
}

// locate also gives the hash of the cached copy, or "" if there is none.
func (a cachedArgs) locate(ctx context.Context, v *host.View) (*source.File, string, error) {
	opts := a.Options("")
	opts.Env = a.Env
	file, err := source.New(ctx, v, a.Name, opts)
	if err != nil {
		return nil, "", err
	}
	sum, err := source.HashFile(file.CachePath(), "sha256")
	if isAbsence(err) {
		return file, "", nil
	}
	return file, sum.Hex, err
}

func cached(ctx context.Context, v *host.View, a cachedArgs) (state.Plan, error) {
	file, old, err := a.locate(ctx, v)
	if err == nil {
		err = file.Stat(ctx)
	}
	if err != nil || file.IsCached() {
		return state.Unchanged("%s is cached", file), err
	}
	return state.Plan{Comment: file.String() + " would be cached", Apply: func(ctx context.Context, _ *host.Host) (state.Outcome, error) {
		path, err := file.Cache(ctx)
		if err != nil {
			return state.Outcome{}, err
		}
		outcome := state.Changed("%s is cached at %s", file, path)
		sum, err := source.HashFile(path, "sha256")
		if err == nil && sum.Hex != old {
			outcome = outcome.With("hash", value.NewDict("old", old, "new", sum.Hex))
		}
		return outcome, err
	}}, nil
}

func notCached(ctx context.Context, v *host.View, a cachedArgs) (state.Plan, error) {
	file, old, err := a.locate(ctx, v)
	if err != nil || old == "" || !file.Served() && !file.Remote() {
		return state.Unchanged("%s is not cached", file), err
	}
	return change(file.String()+" would be removed from the cache", file.String()+" was removed from the cache",
		value.NewDict("deleted", true), func(context.Context, *host.Host) error { return file.Forget() }), nil
}

type decodeArgs struct {
	Name   Absolute `arg:"name,required" doc:"the file"`
	Data   string   `arg:"encoded_data" doc:"the content in base64"`
	Pillar string   `arg:"contents_pillar" doc:"the pillar key that holds it"`
	Type   string   `arg:"encoding_type" default:"base64" doc:"only base64"`
}

func decode(ctx context.Context, v *host.View, a decodeArgs) (state.Plan, error) {
	if (a.Data == "") == (a.Pillar == "") || a.Type != "base64" {
		return state.Plan{}, errors.New("give base64 in either 'encoded_data' or 'contents_pillar'")
	}
	if a.Pillar != "" {
		found, err := inlineContents{FromPillar: []string{a.Pillar}, Delimiter: ":"}.lookUp(ctx, v)
		if err != nil {
			return state.Plan{}, err
		}
		a.Data = value.Str(found)
	}
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(a.Data), ""))
	if err != nil {
		return state.Plan{}, fmt.Errorf("the data is not base64: %w", err)
	}
	return target{path: string(a.Name)}.plan(ctx, v, content{text: string(data)})
}
