package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

type serializeArgs struct {
	Name          Absolute `arg:"name,required" doc:"the file"`
	Dataset       any      `arg:"dataset" doc:"the data"`
	DatasetPillar string   `arg:"dataset_pillar" doc:"the pillar key that holds the data"`
	Owner
	Mode             host.Mode   `arg:"mode" doc:"the permissions in octal"`
	Create           bool        `arg:"create" default:"True" doc:"False leaves a missing file missing"`
	Merge            bool        `arg:"merge_if_exists" doc:"merge the data into what the file holds"`
	Serializer       string      `arg:"serializer" alias:"formatter" default:"yaml" doc:"a format of slsutil.serialize, such as yaml or json"`
	SerializerOpts   *value.Dict `arg:"serializer_opts" doc:"options for writing, such as indent"`
	DeserializerOpts *value.Dict `arg:"deserializer_opts" doc:"options for reading"`
	encoded
	writing
}

func serialize(ctx context.Context, v *host.View, a serializeArgs) (state.Plan, error) {
	path := string(a.Name)
	a.Serializer = strings.ToLower(a.Serializer)
	if info, err := look(path, true); err != nil || info == nil && !a.Create {
		return state.Unchanged("File %s is not present, and is not set for creation", path), err
	}
	data, err := a.data(ctx, v)
	if err != nil {
		return state.Plan{}, err
	}
	var existing any
	if a.Merge {
		if existing, data, err = a.merge(ctx, v, data); err != nil {
			return state.Plan{}, err
		}
	}
	c := content{none: existing != nil && value.Equal(existing, data)}
	if !c.none {
		c.text, err = a.text(ctx, v, data)
	}
	access, accessErr := a.Access(ctx, v, a.Mode)
	if err = cmp.Or(err, accessErr); err != nil {
		return state.Plan{}, err
	}
	plan, err := target{writing: a.writing, path: path, access: access}.plan(ctx, v, c)
	if old, ok := existing.(*value.Dict); ok && plan.Preview.Has("diff") && a.ShowChanges {
		changes := dataChanges(old, data.(*value.Dict))
		plan.Preview = plan.Preview.Copy().Set("diff", changes)
		plan = andThen(plan, func(_ context.Context, _ *host.Host, outcome *state.Outcome) error {
			*outcome = outcome.With("diff", changes)
			return nil
		})
	}
	return plan, err
}

func (a serializeArgs) data(ctx context.Context, v *host.View) (any, error) {
	if (a.Dataset == nil) == (a.DatasetPillar == "") {
		return nil, errors.New("give either 'dataset' or 'dataset_pillar'")
	}
	if a.Dataset != nil {
		return a.Dataset, nil
	}
	return inlineContents{FromPillar: []string{a.DatasetPillar}, Delimiter: ":"}.lookUp(ctx, v)
}

func (a serializeArgs) merge(ctx context.Context, v *host.View, data any) (existing, merged any, err error) {
	text, err := readText(string(a.Name))
	if isAbsence(err) || err == nil && strings.TrimSpace(text) == "" {
		return nil, data, nil
	}
	if err != nil {
		return nil, nil, err
	}
	parsed, err := v.Call(ctx, "slsutil.deserialize", module.Args{Positional: []any{a.Serializer, strings.TrimPrefix(text, "\uFEFF")}, Named: a.DeserializerOpts})
	if err != nil || parsed.Value == nil {
		return nil, data, wrap(err, "cannot read "+string(a.Name))
	}
	old, wasDict := parsed.Value.(*value.Dict)
	update, isDict := data.(*value.Dict)
	if !wasDict || !isDict {
		return nil, nil, errors.New("merge_if_exists needs mappings, both in the file and in the dataset")
	}
	return old, value.MergeInto(value.Clone(old), update, false), nil
}

func wrap(err error, context string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", context, err)
}

func (a serializeArgs) text(ctx context.Context, v *host.View, data any) (string, error) {
	options := value.NewDict()
	switch a.Serializer {
	case "yaml":
		options.Set("default_flow_style", false).Set("allow_unicode", a.Encoding != "")
	case "json":
		options.Set("indent", 2).Set("separators", value.Tuple{",", ": "}).Set("sort_keys", true).Set("ensure_ascii", a.Encoding == "")
	}
	result, err := v.Call(ctx, "slsutil.serialize", module.Args{Positional: []any{a.Serializer, data}, Named: options.Update(a.SerializerOpts)})
	if binary, ok := result.Value.(value.Bytes); ok || err != nil {
		return string(binary), err
	}
	return a.encode(value.Str(result.Value) + "\n")
}

// dataChanges gives old and new for each value that a merge has changed, in the form of Salt's dictdiffer.
func dataChanges(old, merged *value.Dict) *value.Dict {
	changes := value.NewDict()
	for _, e := range merged.Entries() {
		before, existed := old.LookupKey(e.Key)
		oldDict, wasDict := before.(*value.Dict)
		newDict, isDict := e.Value.(*value.Dict)
		switch {
		case !existed:
			changes.Put(e.Key, value.NewDict("old", "<_null_>", "new", e.Value))
		case value.Equal(before, e.Value):
		case wasDict && isDict:
			changes.Put(e.Key, dataChanges(oldDict, newDict))
		default:
			changes.Put(e.Key, value.NewDict("old", before, "new", e.Value))
		}
	}
	return changes
}
