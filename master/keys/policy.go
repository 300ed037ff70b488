package keys

import (
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"hash/maphash"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"natron/bus"
	"natron/bus/pki"
	"natron/bus/server"
	"natron/internal/config"
	"natron/internal/value"
)

type policyOptions struct {
	AutoAccept      bool          `arg:"auto_accept" doc:"accept every new key"`
	OpenMode        bool          `arg:"open_mode" doc:"accept every key, even in place of another"`
	AutosignFile    string        `arg:"autosign_file" doc:"ids to accept, as globs or regular expressions"`
	AutorejectFile  string        `arg:"autoreject_file" doc:"ids to reject"`
	AutosignGrains  string        `arg:"autosign_grains_dir" doc:"a file for each grain, with the values to accept"`
	AutosignTimeout time.Duration `arg:"autosign_timeout" default:"120" doc:"how long a file in minions_autosign counts"`
	Permissive      bool          `arg:"permissive_pki_access" doc:"trust those files though their group can write them"`
	MaxMinions      int           `arg:"max_minions" doc:"how many minions may be connected; 0 is any number"`
	MaxPending      int           `arg:"max_pending_keys" default:"20000" doc:"past this, the keys longest silent are removed"`
	AuthEvents      bool          `arg:"auth_events" default:"true" doc:"fire salt/auth at each attempt"`
}

// Policy decides on the keys that minions offer. It implements [server.Keys].
type Policy struct {
	*Store
	policyOptions
	events *bus.Store
	log    *slog.Logger

	seed  maphash.Seed
	locks [64]sync.Mutex // by the hash of an id

	countMu sync.Mutex
	pending int // at least the number of pending keys; 0 until counted
}

// NewPolicy makes the key folders.
func NewPolicy(cfg *config.Config, events *bus.Store, log *slog.Logger) (*Policy, error) {
	p := &Policy{Store: NewStore(cfg), events: events, log: log, seed: maphash.MakeSeed()}
	return p, cmp.Or(cfg.Decode(&p.policyOptions), p.MakeFolders())
}

// filed says whether a state has a key for the id, and whether it is this one.
func (p *Policy) filed(k Key, key *rsa.PublicKey) (there, same bool, err error) {
	text, err := p.Read(k)
	if errors.Is(err, fs.ErrNotExist) {
		return false, false, nil
	}
	if err != nil {
		return false, false, err
	}
	other, unreadable := pki.ParsePublic(text)
	return true, unreadable == nil && key.Equal(other), nil
}

// look is Deleted for an id that has no key.
func (p *Policy) look(id string, key *rsa.PublicKey) (bus.Status, error) {
	// Pending comes first, so that a key that is being moved out of there is found in one place or the other.
	pending, samePending, err := p.filed(Key{Pending, id}, key)
	accepted, sameAccepted, err2 := p.filed(Key{Accepted, id}, key)
	rejected, _, err3 := p.filed(Key{Rejected, id}, key)
	switch err := cmp.Or(err, err2, err3); {
	case err != nil:
		return "", err
	case rejected:
		return bus.Rejected, nil
	case sameAccepted:
		return bus.Accepted, nil
	case samePending && !accepted:
		return bus.Pending, nil
	case accepted || pending:
		return bus.Denied, nil
	}
	return bus.Deleted, nil
}

// Status implements [server.Keys]. A key that cannot be read is not accepted.
func (p *Policy) Status(id string, key *rsa.PublicKey) bus.Status {
	status, err := p.look(id, key)
	if err != nil {
		p.log.Error("A minion's key could not be read", "error", err)
		return bus.Denied
	}
	return status
}

// Decide implements [server.Keys].
func (p *Policy) Decide(ctx context.Context, claim server.Claim) (bus.Status, error) {
	lock := &p.locks[maphash.String(p.seed, claim.ID)%uint64(len(p.locks))]
	lock.Lock()
	defer lock.Unlock()
	status, err := p.look(claim.ID, claim.Key)
	switch {
	case err != nil:
		return "", err
	case status == bus.Deleted && !ValidNewID(claim.ID):
		p.log.Warn("A minion with an invalid id was refused", "minion", claim.ID[:min(len(claim.ID), 300)])
		return bus.Invalid, nil
	case status == bus.Deleted && claim.Again:
		// Filing it again at once would undo salt-key -d before the operator's eyes.
		return bus.Deleted, nil
	case p.MaxMinions > 0 && claim.Connected >= p.MaxMinions:
		status = bus.Full
	default:
		if status, err = p.file(claim, status); err != nil {
			return "", err
		}
	}
	p.report(ctx, claim, status)
	return status, nil
}

// file applies Salt's rules to a key that stands as status, and returns how it stands then.
func (p *Policy) file(claim server.Claim, status bus.Status) (bus.Status, error) {
	id, text := claim.ID, pki.PublicPEM(claim.Key)
	fileAs := func(state State) error {
		if status == bus.Pending {
			return p.move(Key{Pending, id}, state)
		}
		return p.Write(Key{state, id}, text)
	}
	switch {
	case status == bus.Accepted || status == bus.Rejected:
		return status, nil
	case p.OpenMode:
		return bus.Accepted, fileAs(Accepted)
	case status == bus.Denied:
		p.log.Warn("A minion offered another key than the one on file", "minion", id)
		return status, fileAs(Denied)
	case p.listedIn(p.AutorejectFile, id):
		return bus.Rejected, fileAs(Rejected)
	case p.autosigned(claim):
		return bus.Accepted, fileAs(Accepted)
	case status == bus.Pending:
		return status, os.Chtimes(p.path(Key{Pending, id}), time.Time{}, time.Now())
	}
	return bus.Pending, cmp.Or(p.makeRoom(), fileAs(Pending))
}

// makeRoom removes the pending keys that have been silent longest, a hundredth at a time since it reads them all.
func (p *Policy) makeRoom() error {
	p.countMu.Lock()
	defer p.countMu.Unlock()
	if p.pending++; p.pending > 1 && p.pending <= p.MaxPending {
		return nil
	}
	ids, err := p.List(Pending)
	if p.pending = len(ids) + 1; err != nil || p.pending <= p.MaxPending {
		return err
	}
	heard := map[string]time.Time{}
	for _, id := range ids {
		if info, err := os.Stat(p.path(Key{Pending, id})); err == nil {
			heard[id] = info.ModTime()
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return heard[a].Compare(heard[b]) })
	ids = ids[:min(len(ids), p.pending-p.MaxPending+p.MaxPending/100)]
	p.log.Warn("Pending keys were removed, as there are more than max_pending_keys", "count", len(ids))
	for _, id := range ids {
		if err := os.Remove(p.path(Key{Pending, id})); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		p.pending--
	}
	return nil
}

func (p *Policy) report(ctx context.Context, claim server.Claim, status bus.Status) {
	if !p.AuthEvents {
		return
	}
	act := map[bus.Status]string{bus.Accepted: "accept", bus.Pending: "pend", bus.Rejected: "reject", bus.Denied: "denied", bus.Full: "full"}[status]
	data := value.NewDict("result", status == bus.Accepted || status == bus.Pending, "act", act, "id", claim.ID, "pub", string(pki.PublicPEM(claim.Key)))
	// A log that cannot be written is reported elsewhere, and must not keep minions out.
	p.events.Enqueue(ctx, []bus.Event{{Tag: "salt/auth", Data: data}}, func([]bus.Receipt, error) {})
}
