package orchestrate

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
)

// Amount is a number of minions, or a share of the target such as 10%. It is an argument type.
type Amount struct {
	number float64
	share  bool
}

// ParseArg implements [module.Parser].
func (a *Amount) ParseArg(v any) error {
	text := strings.TrimSpace(value.Str(v))
	digits := strings.Trim(text, "%") // Salt also takes %10
	number, err := strconv.ParseFloat(digits, 64)
	*a = Amount{number, digits != text}
	if inRange := number >= 0 && number <= math.MaxInt32; err != nil || !inRange || !a.share && number != math.Trunc(number) {
		return module.WrongType("a whole number, or a share such as 10%", v)
	}
	return nil
}

func (a Amount) of(total int, round func(float64) float64) int {
	if a.share {
		return int(round(a.number * float64(total) / 100))
	}
	return int(a.number)
}

// Size is an [Amount] that is not zero. The zero Size stands for none given.
type Size struct{ Amount }

// ParseArg implements [module.Parser].
func (s *Size) ParseArg(v any) error {
	err := s.Amount.ParseArg(v)
	if err == nil && s.number == 0 {
		return errors.New("must be more than zero")
	}
	return err
}

// Width is the size of a batch: as in Salt, a share is rounded down, though not to zero. It is 0 for the zero Size.
func (s Size) Width(total int) int {
	if s.number == 0 {
		return 0
	}
	return max(1, s.of(total, math.Floor))
}

// divide cuts ids into waves of these sizes, the last of which repeats. A share is rounded up.
func divide(ids []string, sizes []Size) (waves [][]string) {
	for left := ids; len(left) > 0; {
		n := min(len(left), sizes[min(len(waves), len(sizes)-1)].of(len(ids), math.Ceil))
		waves, left = append(waves, left[:n]), left[n:]
	}
	return waves
}
