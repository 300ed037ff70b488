// Package lru is a cache that holds a bounded weight, and drops first what has not been used for longest.
// Any goroutine may use it.
package lru

import "sync"

// Cache keeps two generations: when the young one is full, it becomes the old one and the old one is dropped.
type Cache[K comparable, V any] struct {
	// Limit is the weight of one generation, so the cache holds at most twice as much.
	Limit int

	mu         sync.Mutex
	young, old map[K]V
	weight     int
}

// Get returns the value under key, and calls build, without a lock, if there is none. Errors are not kept.
func (c *Cache[K, V]) Get(key K, weight int, build func() (V, error)) (V, error) {
	c.mu.Lock()
	v, young := c.young[key]
	found := young
	if !young {
		v, found = c.old[key]
	}
	c.mu.Unlock()
	if !found {
		var err error
		if v, err = build(); err != nil {
			return v, err
		}
	}
	if !young && weight <= c.Limit {
		c.put(key, v, weight)
	}
	return v, nil
}

func (c *Cache[K, V]) put(key K, v V, weight int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.young == nil || c.weight+weight > c.Limit {
		c.old, c.young, c.weight = c.young, map[K]V{}, 0
	}
	c.young[key] = v
	c.weight += weight
}
