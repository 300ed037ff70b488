package access

import (
	"cmp"
	"fmt"
	"slices"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/pattern"
	"natron/internal/target"
	"natron/internal/value"
	"natron/master/jobs"
)

type options struct {
	Users     *value.Dict `arg:"publisher_acl" doc:"what local users may run, by name or pattern"`
	Peers     *value.Dict `arg:"peer" doc:"what minions may run on others, by pattern of id"`
	PeerRuns  *value.Dict `arg:"peer_run" doc:"the runners that minions may call"`
	Blacklist struct {
		Users     []string `arg:"users"`
		Functions []string `arg:"modules"`
	} `arg:"publisher_acl_blacklist" doc:"users who may publish nothing, and functions that no command may publish"`
}

// Rules holds a master's grants.
type Rules struct {
	options
	users, peers []holder
}

type holder struct {
	name  string
	grant Grant
}

// Load fails on a rule that it cannot read, with its file and line.
func Load(cfg *config.Config) (*Rules, error) {
	r := &Rules{}
	err := cfg.Decode(&r.options)
	parse := func(option, name string, entries any) holder {
		grant, failure := ParseGrant(entries, target.OptionsFrom(cfg.Options))
		if _, bad := pattern.Regexp(name, 0); option != "publisher_acl" {
			failure = cmp.Or(failure, bad)
		}
		if failure != nil {
			err = cmp.Or(err, cfg.ErrorAt(failure, option, name))
		}
		return holder{name, grant}
	}
	for name, entries := range r.Users.All() {
		r.users = append(r.users, parse("publisher_acl", name, entries))
	}
	for id, entries := range r.Peers.All() {
		r.peers = append(r.peers, parse("peer", id, entries))
	}
	for id, functions := range r.PeerRuns.All() {
		r.peers = append(r.peers, parse("peer_run", id, value.NewDict("@runner", functions)))
	}
	return r, err
}

// User returns what a local user who is no operator may do.
func (r *Rules) User(name string) (grant Grant) {
	for _, h := range r.users {
		if pattern.GlobOrRegexp(h.name, name) {
			grant = append(grant, h.grant...)
		}
	}
	return grant
}

// Peer returns what a minion may do.
func (r *Rules) Peer(id string) (grant Grant) {
	for _, h := range r.peers {
		if re, err := pattern.Regexp(h.name, 0); err == nil && matches(re, id) {
			grant = append(grant, h.grant...)
		}
	}
	return grant
}

// CheckBlacklist fails with [bus.ErrRefused] for a command that publisher_acl_blacklist forbids, even to root.
func (r *Rules) CheckBlacklist(req jobs.Request) error {
	listed := func(patterns []string, text string) bool {
		return slices.ContainsFunc(patterns, func(p string) bool { return pattern.GlobOrRegexp(p, text) })
	}
	if listed(r.Blacklist.Users, req.User) || slices.ContainsFunc(req.Calls(), func(c jobs.Call) bool { return listed(r.Blacklist.Functions, c.Fun) }) {
		return fmt.Errorf("%w: publisher_acl_blacklist lists the user or the function", bus.ErrRefused)
	}
	return nil
}
