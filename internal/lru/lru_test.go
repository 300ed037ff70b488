package lru

import "testing"

func TestKeepsWhatIsUsedAndDropsTheRest(t *testing.T) {
	c := Cache[int, int]{Limit: 4}
	builds := map[int]int{}
	get := func(key int) {
		_, _ = c.Get(key, 1, func() (int, error) { builds[key]++; return key, nil })
	}
	for key := range 20 {
		get(-1)
		get(key)
	}
	if get(0); builds[-1] != 1 || builds[0] != 2 {
		t.Errorf("the busy key was built %d times and the idle one %d", builds[-1], builds[0])
	}
}
