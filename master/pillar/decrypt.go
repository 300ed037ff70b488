package pillar

import (
	"context"
	"fmt"
	"strings"

	"natron/internal/value"
	"natron/sls/render"
)

// decrypt replaces the values at the paths of decrypt_pillar. A minion that lacks one is no fault.
func (r *Run) decrypt(ctx context.Context, pillar *value.Dict) error {
	for _, item := range value.OneOrMany(r.Decrypt) {
		paths, withRenderer := item.(*value.Dict)
		if !withRenderer {
			paths = value.NewDict(value.Str(item), nil)
		}
		for path, renderer := range paths.All() {
			if renderer == nil {
				renderer = r.DecryptWith
			}
			if err := r.decryptAt(ctx, pillar, path, value.Str(renderer)); err != nil {
				return &partError{"decrypt_pillar", fmt.Errorf("%s: %w", path, err)}
			}
		}
	}
	return nil
}

func (r *Run) decryptAt(ctx context.Context, pillar *value.Dict, path, renderer string) error {
	var holder any = pillar
	if i := strings.LastIndex(path, r.DecryptDelimiter); i >= 0 {
		holder, _ = value.Traverse(pillar, path[:i], r.DecryptDelimiter)
		path = path[i+len(r.DecryptDelimiter):]
	}
	parent, isDict := holder.(*value.Dict)
	if !isDict {
		_, err := render.Decrypt(ctx, r.Host.View, renderer, holder) // a list is changed in place
		return err
	}
	sealed, found := parent.Lookup(path)
	plain, err := render.Decrypt(ctx, r.Host.View, renderer, sealed)
	if found {
		parent.Put(path, plain)
	}
	return err
}
