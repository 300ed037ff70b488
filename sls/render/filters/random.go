package filters

import (
	"natron/internal/mersenne"
	"natron/internal/value"
	"natron/sls/render/py"
)

func sample(x any, size int, seed any) *value.List {
	if seed != nil {
		seed = py.AsBytes(seed)
	}
	return value.NewList(py.Must(mersenne.Sample(py.Items(x), size, seed))...)
}
