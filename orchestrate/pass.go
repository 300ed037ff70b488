package orchestrate

import (
	"context"
	"slices"
	"strconv"

	"natron/internal/value"
)

// pass is one way over the minions: the change, or the rollback.
type pass struct {
	name   string
	action action
	waves  [][]string
	turns  map[string]turn
	failed []string // those that count
	// may is asked ahead of each wave, with how many are done.
	may func(ctx context.Context, done int) (bool, error)
	// going ends when waiting for a wave has no more point.
	going context.Context
}

const (
	forward  = "change/"
	backward = "rollback/"
)

func (r *rollout) runPass(ctx context.Context, p *pass) error {
	defer r.unclaim(ctx, p)
	return schedule{
		waves: p.waves,
		admit: func(ctx context.Context, wave int) (bool, error) { return r.admit(ctx, p, wave) },
		work: func(ctx context.Context, ids []string, ended func()) error {
			return each(ctx, ids, func(ctx context.Context, id string) error {
				err := r.takeTurn(ctx, p, id)
				if err == nil {
					ended()
				}
				return err
			})
		},
	}.run(ctx)
}

// admit returns true with the wave's minions claimed.
func (r *rollout) admit(ctx context.Context, p *pass, wave int) (bool, error) {
	key, ids := r.key+p.name+"wave/"+strconv.Itoa(wave), p.waves[wave]
	if r.journal.get(key) != nil {
		return true, nil
	}
	for claimed := false; ; {
		if !claimed || r.controls().Paused != "" {
			claimed = false
			r.unclaim(ctx, p)
		}
		if ok, err := p.may(ctx, wave); !ok || err != nil {
			return false, err
		}
		if claimed {
			break
		}
		// Either wait can be long, so may is asked again; it also reports whatever ended them early.
		claimed = r.awaitUnpaused(p.going) == nil && r.claims.take(p.going, r.JID+r.key+p.name, ids) == nil
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
	}
	r.journal.note(claimNotes+r.key+p.name, ids)
	r.journal.note(key, true)
	number := wave + 1
	if p.name == backward {
		number = slices.IndexFunc(r.waves, func(w []string) bool { return w[len(w)-1] >= ids[0] }) + 1
	}
	r.announce(ctx, key, kindWave, value.NewDict("step", r.number, "id", r.id, "wave", number, "waves", len(r.waves), "minions", ids, "rollback", p.name == backward))
	return true, nil
}

// unclaim keeps the claim of a wave that the master's stopping cuts short.
func (r *rollout) unclaim(ctx context.Context, p *pass) {
	if ctx.Err() == nil && r.claims.release(r.JID+r.key+p.name) {
		r.journal.note(claimNotes+r.key+p.name, []string{})
	}
}
