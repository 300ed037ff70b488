// Package mersenne draws the numbers that Python's random module draws from the same seed. Trees use those to
// spread cron jobs over a fleet, so other numbers would rewrite files. It is no source of secrets.
package mersenne

import (
	"crypto/sha512"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"

	"natron/internal/value"
)

const words, shift = 624, 397

// Source is MT19937.
type Source struct {
	state [words]uint32
	next  int
}

// New seeds a source with text or a whole number, or at random for None.
func New(seed any) (*Source, error) {
	n := new(big.Int)
	switch seed := seed.(type) {
	case nil:
		n.SetUint64(rand.Uint64())
	case int:
		n.SetInt64(int64(seed))
	case *big.Int:
		n.Set(seed)
	case string:
		digest := sha512.Sum512([]byte(seed))
		n.SetBytes(append([]byte(seed), digest[:]...))
	default:
		return nil, fmt.Errorf("a seed must be text or a whole number, not a %s", value.TypeName(seed))
	}
	key := make([]uint32, max(1, (n.BitLen()+31)/32))
	raw := n.Bytes()
	slices.Reverse(raw)
	for i, b := range raw {
		key[i/4] |= uint32(b) << (i % 4 * 8)
	}
	return fromKey(key), nil
}

func fromKey(key []uint32) *Source {
	s := &Source{next: words}
	s.state[0] = 19650218
	spread := func(i int, factor uint32) uint32 { return (s.state[i-1] ^ s.state[i-1]>>30) * factor }
	for i := 1; i < words; i++ {
		s.state[i] = spread(i, 1812433253) + uint32(i)
	}
	i := 1
	mix := func(factor, addend uint32) {
		s.state[i] = (s.state[i] ^ spread(i, factor)) + addend
		if i++; i == words {
			s.state[0], i = s.state[words-1], 1
		}
	}
	for k := range max(words, len(key)) {
		mix(1664525, key[k%len(key)]+uint32(k%len(key)))
	}
	for range words - 1 {
		mix(1566083941, -uint32(i))
	}
	s.state[0] = 1 << 31
	return s
}

func (s *Source) word() uint64 {
	if s.next == words {
		for i := range words {
			y := s.state[i]&(1<<31) | s.state[(i+1)%words]&^(1<<31)
			s.state[i] = s.state[(i+shift)%words] ^ y>>1 ^ y&1*0x9908b0df
		}
		s.next = 0
	}
	y := s.state[s.next]
	s.next++
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return uint64(y ^ y>>18)
}

// Below is randrange(n), for n above 0.
func (s *Source) Below(n int) int {
	for size := bits.Len(uint(n)); ; {
		drawn := s.word() >> max(32-size, 0)
		if size > 32 {
			drawn |= s.word() >> (64 - size) << 32
		}
		if drawn < uint64(n) {
			return int(drawn)
		}
	}
}

// Sample picks count different items as Salt does, which hashes a seed first. The seed may be None.
func Sample(items []any, count int, seed any) ([]any, error) {
	if seed != nil {
		seed = fmt.Sprintf("%x", sha512.Sum512([]byte(value.Str(seed))))
	}
	s, err := New(seed)
	if err != nil {
		return nil, err
	}
	if count < 0 || count > len(items) {
		return nil, fmt.Errorf("cannot pick %d of %d items", count, len(items))
	}
	// Python has two methods, which draw differently.
	poolLimit := 21.0
	if count > 5 {
		poolLimit += math.Pow(4, math.Ceil(math.Log(float64(count*3))/math.Log(4)))
	}
	pool, taken := slices.Clone(items), map[int]bool{}
	var picked []any
	for len(picked) < count {
		if i := s.Below(len(pool)); float64(len(items)) <= poolLimit {
			picked = append(picked, pool[i])
			pool[i], pool = pool[len(pool)-1], pool[:len(pool)-1]
		} else if !taken[i] {
			picked, taken[i] = append(picked, pool[i]), true
		}
	}
	return picked, nil
}
