package run

import (
	"cmp"

	"natron/sls/compile"
	"natron/sls/state"
)

// requirements lists the states that n requires or watches.
func (r *runner) requirements(n *node) (all []state.Requirement) {
	for _, key := range [...]string{"require", "require_any", "watch", "watch_any"} {
		for _, ref := range compile.Refs(n.Args.Get(key)) {
			for _, i := range r.index.Find(ref) {
				other := r.nodes[i]
				env := cmp.Or(other.Args.Text("saltenv"), other.Env)
				all = append(all, state.Requirement{Function: other.State(), Name: other.Name, Env: env, Declared: other.Args})
			}
		}
	}
	return all
}
