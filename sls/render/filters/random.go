package filters

import (
	"crypto/sha512"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/sls/render/py"
)

// sample picks as Python's random.sample does, so that a seed gives a host the same choice as under Salt.
func sample(x any, size int, seed any) *value.List {
	pool, below := py.List(x).Items, rand.IntN
	if size < 0 || size > len(pool) {
		py.Raise("the sample is negative, or larger than the list")
	}
	if seed != nil {
		below = newTwister(digest("sha512", strings.NewReader(py.AsBytes(seed)))).below
	}
	// Python draws from a shrinking pool if that is smaller than a set of the picks would be.
	setSize := 0
	if size > 5 {
		for setSize = 1; setSize < 3*size; {
			setSize *= 4
		}
	}
	picks, picked := &value.List{}, map[int]bool{}
	for left := len(pool); len(picks.Items) < size; left-- {
		if len(pool) <= 21+setSize {
			i := below(left)
			picks.Append(pool[i])
			pool[i] = pool[left-1]
		} else if i := below(len(pool)); !picked[i] {
			picked[i] = true
			picks.Append(pool[i])
		}
	}
	return picks
}

const twisterSize = 624

// twister is MT19937.
type twister struct {
	state [twisterSize]uint32
	at    int
}

// newTwister is seeded as random.Random is by a string.
func newTwister(seed string) *twister {
	sum := sha512.Sum512([]byte(seed))
	var key []uint32
	for word := range slices.Chunk(append([]byte(seed), sum[:]...), 4) {
		key = slices.Insert(key, 0, binary.BigEndian.Uint32(word))
	}
	t := &twister{}
	s := &t.state
	mixed := func(i int) uint32 { return s[i-1] ^ s[i-1]>>30 }
	s[0] = 19650218
	for i := 1; i < twisterSize; i++ {
		s[i] = 1812433253*mixed(i) + uint32(i)
	}
	for round, i := 0, 1; round < 2*twisterSize-1; round++ {
		if j := round % len(key); round < twisterSize {
			s[i] = (s[i] ^ mixed(i)*1664525) + key[j] + uint32(j)
		} else {
			s[i] = (s[i] ^ mixed(i)*1566083941) - uint32(i)
		}
		if i++; i == twisterSize {
			s[0], i = s[twisterSize-1], 1
		}
	}
	s[0] = 1 << 31
	return t
}

func (t *twister) next() uint32 {
	s, i := &t.state, t.at
	t.at = (i + 1) % twisterSize
	y := s[i]&(1<<31) | s[t.at]&(1<<31-1)
	s[i] = s[(i+397)%twisterSize] ^ y>>1 ^ (y&1)*0x9908b0df
	y = s[i] ^ s[i]>>11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

func (t *twister) below(n int) int {
	for {
		if i := int(t.next() >> (32 - bits.Len(uint(n)))); i < n {
			return i
		}
	}
}
