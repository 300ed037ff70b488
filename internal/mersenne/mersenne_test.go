package mersenne

import (
	"fmt"
	"math/big"
	"testing"
)

// The figures are those of CPython 3.11.
func TestDrawsArePythons(t *testing.T) {
	for _, c := range []struct {
		seed any
		n    int
		want [3]int
	}{
		{"web1", 60, [3]int{52, 20, 16}},
		{7, 1000, [3]int{331, 970, 154}},
		{"", 1e12, [3]int{502340344096, 225895574272, 950854270032}},
		{new(big.Int).Lsh(big.NewInt(-1), 70), 5, [3]int{1, 3, 3}},
	} {
		s, err := New(c.seed)
		if err != nil {
			t.Fatal(err)
		}
		if got := [3]int{s.Below(c.n), s.Below(c.n), s.Below(c.n)}; got != c.want {
			t.Errorf("seed %v: got %v, want %v", c.seed, got, c.want)
		}
	}
}

func TestSamplesAreSalts(t *testing.T) {
	items := make([]any, 100)
	for i := range items {
		items[i] = i
	}
	for size, want := range map[[2]int]string{{10, 3}: "[6 4 1]", {100, 7}: "[55 92 35 15 5 47 63]"} {
		if got, err := Sample(items[:size[0]], size[1], "x"); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%v: got %v, %v; want %s", size, got, err, want)
		}
	}
}
