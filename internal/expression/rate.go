package expression

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
)

// Rate is a count within a time, written 3/1h. It is an argument type.
type Rate struct {
	Count  int
	Within time.Duration
}

// ParseArg implements [module.Parser].
func (r *Rate) ParseArg(v any) error {
	count, within, _ := strings.Cut(value.Str(v), "/")
	n, err := strconv.Atoi(strings.TrimSpace(count))
	if err != nil || n < 1 || module.Convert(&r.Within, strings.TrimSpace(within)) != nil || r.Within == 0 {
		return errors.New("must be a count within a duration, such as 3/1h")
	}
	r.Count = n
	return nil
}
