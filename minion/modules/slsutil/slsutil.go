// Package slsutil has the helpers that templates use to merge, render and serialize data.
package slsutil

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
	"natron/sls/render"
)

// Module lists what package slsutil offers.
var Module = module.New("slsutil",
	module.Func("update", update, "Merge one dict into another, in place.", "salt '*' slsutil.update '{a: 1}' '{b: 2}'").Harmless(),
	module.Func("merge", merge, "Return two dicts merged.", "salt '*' slsutil.merge '{a: 1}' '{b: 2}'").Harmless(),
	module.Func("merge_all", mergeAll, "Return a list of dicts merged.", "salt '*' slsutil.merge_all '[{a: 1}, {b: 2}]'").Harmless(),
	module.Func("renderer", rendered, "Render a file or a text into data.", "salt '*' slsutil.renderer salt://app/defaults.yaml"),
	module.Func("serialize", serialize, "Write data in a format such as yaml or json.", "salt '*' slsutil.serialize json '{a: 1}'").Harmless(),
	module.Func("deserialize", deserialize, "Read text in a format such as yaml or json.", `salt '*' slsutil.deserialize json '"[1, 2]"'`).Harmless(),
	module.Func("banner", banner, "Return a comment block that marks a file as managed.", "salt '*' slsutil.banner width=60").Harmless(),
	module.Func("boolstr", boolText, "Return one word for a true value and another for a false one.", "salt '*' slsutil.boolstr True enabled disabled").Harmless(),
	module.Func("file_exists", existence(isFile), "Tell whether the state tree has a file.", "salt '*' slsutil.file_exists nginx/map.jinja").Harmless(),
	module.Func("dir_exists", existence(isFolder), "Tell whether the state tree has a folder.", "salt '*' slsutil.dir_exists nginx/files").Harmless(),
	module.Func("path_exists", existence(isEither), "Tell whether the state tree has a file or a folder.", "salt '*' slsutil.path_exists nginx").Harmless(),
	module.Func("findup", findUp, "Find a file in a folder of the state tree, or in the nearest one above it.", "salt '*' slsutil.findup nginx/config map.jinja").Harmless(),
)

type joining struct {
	MergeLists bool `arg:"merge_lists" doc:"join lists instead of replacing them"`
}

type updateArgs struct {
	Dest      *value.Dict `arg:"dest,required" doc:"the dict to change"`
	Update    *value.Dict `arg:"upd,required" doc:"the dict that wins"`
	Recursive bool        `arg:"recursive_update" default:"True" doc:"merge the dicts within too"`
	joining
}

func update(_ context.Context, _ *host.Host, a updateArgs) (*value.Dict, error) {
	if !a.Recursive {
		return a.Dest.Update(a.Update), nil
	}
	return value.MergeInto(a.Dest, a.Update, a.MergeLists), nil
}

type merging struct {
	Strategy string `arg:"strategy" default:"smart" doc:"smart, recurse, overwrite, list or none"`
	Renderer string `arg:"renderer" default:"yaml" doc:"what smart goes by"`
	joining
}

func (m merging) into(dest *value.Dict, others ...*value.Dict) (*value.Dict, error) {
	if m.Strategy == "smart" && strings.Contains(m.Renderer, "yamlex") {
		m.Strategy = "aggregate"
	}
	for _, other := range others {
		if err := value.MergeBy(m.Strategy, dest, other, m.MergeLists); err != nil {
			return nil, err
		}
	}
	return dest, nil
}

type mergeArgs struct {
	First  *value.Dict `arg:"obj_a,required" doc:"a dict"`
	Second *value.Dict `arg:"obj_b,required" doc:"the dict that wins"`
	merging
}

func merge(_ context.Context, _ *host.Host, a mergeArgs) (*value.Dict, error) {
	return a.into(value.Clone(a.First), a.Second)
}

type mergeAllArgs struct {
	Dicts []*value.Dict `arg:"lst,required" doc:"the dicts; later ones win"`
	merging
}

func mergeAll(_ context.Context, _ *host.Host, a mergeAllArgs) (*value.Dict, error) {
	return a.into(value.NewDict(), a.Dicts...)
}

type rendererArgs struct {
	Path string      `arg:"path" doc:"a salt:// or web address, or a local path"`
	Text string      `arg:"string" doc:"the text itself"`
	Pipe string      `arg:"default_renderer" default:"jinja|yaml" doc:"the renderers, unless the text names its own"`
	Vars *value.Dict `arg:",rest" doc:"further names for the template; saltenv also says where path is"`
}

func rendered(ctx context.Context, h *host.Host, a rendererArgs) (any, error) {
	if (a.Path == "") == (a.Text == "") {
		return nil, errors.New("it needs either path or string")
	}
	src := render.Source{Name: "string", Env: cmp.Or(a.Vars.Text("saltenv"), "base"), SLS: a.Vars.Text("sls"), Text: a.Text, Vars: a.Vars, Pipe: a.Pipe}
	if a.Path != "" {
		file, err := source.New(ctx, h.View, a.Path, source.Options{Env: src.Env})
		if err != nil {
			return nil, err
		}
		if src.Text, err = file.Read(ctx); err != nil {
			return nil, err
		}
		if src.Name = file.String(); file.Served() {
			src.Path, src.Env = file.Path, file.Env
		}
	}
	return render.Data(ctx, h.View, src)
}

type boolArgs struct {
	Value any             `arg:"value,required" doc:"any value"`
	True  module.Optional `arg:"true" doc:"the word for true; 'true' unless given"`
	False module.Optional `arg:"false" doc:"the word for false; 'false' unless given"`
}

func boolText(_ context.Context, _ *host.Host, a boolArgs) (any, error) {
	if value.Truth(a.Value) {
		return a.True.Or("true"), nil
	}
	return a.False.Or("false"), nil
}
