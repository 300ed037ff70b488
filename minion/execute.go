package minion

import (
	"context"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/extension"
)

// Execute runs a job's function, and judges the result as Salt does: a dict whose result or success is false
// has failed, whatever the retcode.
func Execute(ctx context.Context, m *host.Machine, job host.Job) (module.Result, error) {
	ctx, end := extension.BeginJob(ctx, m, job.Fun)
	defer end()
	if ctx.Err() != nil {
		return module.Result{}, context.Cause(ctx)
	}
	f, err := m.Functions.Lookup(module.Execution, job.Fun)
	if err != nil {
		return module.Result{}, err
	}
	result, err := f.Call(ctx, m.NewHost(job), job.Args)
	if d, ok := result.Value.(*value.Dict); ok && result.Retcode == 0 {
		for _, key := range []string{"result", "success"} {
			if verdict, given := d.Lookup(key); given && !value.Truth(verdict) {
				result.Retcode = 1
			}
		}
	}
	return result, err
}
