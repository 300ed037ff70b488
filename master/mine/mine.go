// Package mine keeps the values that minions publish for each other.
//
// Every id that it is given must be proven. A minion writes only its own entries, and a write is on disk before it
// returns. A reader gets only what the mine_get option and each entry's allow_tgt let it see.
package mine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/target"
	"natron/internal/value"
	"natron/master/minions"
)

// Service is a master's mine.
type Service struct {
	bucket  *bus.Bucket
	index   *minions.Index
	targets target.Options
	grants  []grant // nil if all may read all

	writers sync.Map // a mutex by id, so that one minion's writes reach the disk in order
	entries sync.Map // a dict by id, which is only replaced, never changed
}

type options struct {
	Grants *value.Dict `arg:"mine_get" doc:"patterns of minion ids, each with the patterns of the mine functions that they may read"`
}

type grant struct{ id, function *pattern.RE }

// Open loads the stored mine.
func Open(ctx context.Context, cfg *config.Config, store *bus.Store, index *minions.Index) (s *Service, err error) {
	s = &Service{index: index, targets: target.OptionsFrom(cfg.Options)}
	if s.grants, err = readGrants(cfg); err != nil {
		return nil, err
	}
	if s.bucket, err = store.Bucket(ctx, "mine", 0); err != nil {
		return nil, err
	}
	index.OnForget(s.Flush)
	err = s.bucket.Each(ctx, "", func(id string, stored any) error {
		s.entries.Store(id, stored)
		return nil
	})
	// Salt's minions send their values once an hour, and templates would find none until then.
	for _, id := range index.Inherited {
		if err == nil && s.Of(id) == nil {
			err = s.Change(ctx, id, Change{Data: index.SaltsCache(id, "mine.p")})
		}
	}
	return s, err
}

func readGrants(cfg *config.Config) ([]grant, error) {
	var o options
	if err := cfg.Decode(&o); err != nil || !cfg.IsSet("mine_get") {
		return nil, err
	}
	grants := []grant{}
	for ids, functions := range o.Grants.All() {
		for _, names := range value.Strings(functions) {
			id, idErr := pattern.Regexp(ids, 0)
			function, err := pattern.Regexp(names, 0)
			if err = errors.Join(idErr, err); err != nil {
				return nil, cfg.ErrorAt(err, "mine_get", ids)
			}
			grants = append(grants, grant{id, function})
		}
	}
	return grants, nil
}

func (s *Service) granted(id, function string) bool {
	starts := func(re *pattern.RE, text string) bool {
		found, _ := re.Match(text) // a match that takes too long grants nothing
		return found != nil
	}
	return s.grants == nil || slices.ContainsFunc(s.grants, func(g grant) bool { return starts(g.id, id) && starts(g.function, function) })
}

// Of returns all of a minion's entries as they are stored, which the caller must not change. It is for operators.
func (s *Service) Of(id string) *value.Dict {
	stored, _ := s.entries.Load(id)
	entries, _ := stored.(*value.Dict)
	return entries
}

// Change applies a change to a minion's own entries. One that changes nothing costs no write.
func (s *Service) Change(ctx context.Context, id string, c Change) (err error) {
	lock, _ := s.writers.LoadOrStore(id, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	before := s.Of(id).Copy()
	after := c.Apply(before)
	switch {
	case value.Repr(before) == value.Repr(after): // Equal takes 1 for True
	case after.Len() == 0:
		err = s.bucket.Delete(ctx, id)
	default:
		err = s.bucket.Put(ctx, id, after)
	}
	if err == nil {
		s.entries.Store(id, after)
	}
	return err
}

// Flush drops all of a minion's entries.
func (s *Service) Flush(ctx context.Context, id string) error {
	return s.Change(ctx, id, Change{Clear: true})
}

// Get answers a reader's query. Its pillar targets compare whole values, since globs would reveal others' pillar.
func (s *Service) Get(ctx context.Context, reader string, q Query) (*value.Dict, error) {
	return s.get(ctx, reader, q, true)
}

// GetForPillar is [Service.Get] while a pillar is being compiled, when no target can depend on pillar.
func (s *Service) GetForPillar(ctx context.Context, reader string, q Query) (*value.Dict, error) {
	if matcher, err := target.Compile(q.Target, q.Type, s.targets); err == nil && matcher.NeedsPillar() {
		return nil, errors.New("within a pillar file, the mine cannot be targeted by pillar")
	}
	return s.get(ctx, reader, q, false)
}

func (s *Service) get(ctx context.Context, reader string, q Query, hasPillar bool) (*value.Dict, error) {
	selection, err := s.index.Resolve(ctx, minions.Target{Expr: q.Target, Type: q.Type, ExactPillar: true})
	if err != nil {
		return nil, err
	}
	verdicts := map[string]bool{}
	return q.Answer(selection.IDs, s.Of, func(function string, access Access) bool {
		key := fmt.Sprintf("%q %q %s", function, access.Type, value.Repr(access.Target))
		if _, known := verdicts[key]; !known {
			verdicts[key] = s.granted(reader, function) && s.allows(ctx, access, reader, hasPillar)
		}
		return verdicts[key]
	}), ctx.Err()
}

func (s *Service) allows(ctx context.Context, access Access, reader string, hasPillar bool) bool {
	if !value.Truth(access.Target) {
		return true
	}
	matcher, err := target.Compile(access.Target, access.Type, s.targets)
	return err == nil && (hasPillar || !matcher.NeedsPillar()) && s.index.Matches(ctx, matcher, reader)
}

// accessOf unwraps a stored entry. A malformed limit is one that nobody meets.
func accessOf(entry any) (data any, access Access) {
	wrapper, _ := entry.(*value.Dict)
	if !wrapper.Has(wrapperKey) {
		return entry, access
	}
	if module.BindKnown(&access, wrapper) != nil {
		access = Access{Target: true, Type: "malformed"}
	}
	return wrapper.Get(dataKey), access
}
