package jobs

import (
	"math"
	"slices"
	"strings"
	"time"

	"natron/bus"
	"natron/bus/classic"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/minions"
)

const (
	// probeMark, in the metadata of a saltutil.find_job, holds the jid that the master itself asks about.
	// Minions send metadata back, so a late answer is still known for what it is.
	probeMark = "natron_probe"
	// unwatchedLife is how long a job that nobody waits for is followed on classic minions.
	unwatchedLife = time.Hour
	// queuePoll is how often a job that is overdue, and still in the bridge's queue, is looked at.
	queuePoll = 50 * time.Millisecond
)

// silence follows a job on classic minions, which neither acknowledge it nor send heartbeats. Once the timeout has
// passed they are asked whether they are running it, as Salt asks. The service's lock guards it.
type silence struct {
	gather  time.Duration
	classic map[string]*classicTarget
	// watched says that someone waits for the endings. Each probe starts a process on the minion.
	watched   bool
	nextProbe time.Time
}

type classicTarget struct {
	// fate is what its silence would mean, or "" while the job has yet to be published.
	fate Fate
	// since is when it was first probed, or when it said that it had stopped running the job.
	since time.Time
}

func (j *Job) began() time.Time {
	began, _ := bus.ParseJID(j.JID) // the service made it
	return began
}

// activateClassic publishes a job for the targets that are not known to be native. One that is resumed may have
// been published already, and is only asked about.
func (s *Service) activateClassic(j *Job) {
	if s.PublishClassic == nil {
		return
	}
	j.classic = map[string]*classicTarget{}
	began := j.began()
	for id, heard := range j.heard {
		switch {
		case !heard.IsZero():
		case j.offer.Resumed && s.minions.WasClassic(id, began):
			j.classic[id] = &classicTarget{fate: LostContact}
		case !j.offer.Resumed && s.minions.Kind(id) != minions.Native:
			j.classic[id] = &classicTarget{}
		}
	}
	if len(j.classic) > 0 && !j.offer.Resumed {
		s.PublishClassic(classic.Publication{Deadline: j.deadline, Prepare: func(to classic.Audience) (*value.Dict, []string) {
			ids := s.claim(j, to)
			if len(ids) == 0 {
				return nil, nil
			}
			return s.classicLoad(j, ids), ids
		}})
	}
}

// claim settles whom a job is published for. The others are left to the rules for native minions.
func (s *Service) claim(j *Job, to classic.Audience) (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, target := range j.classic {
		if to.Empty() || s.minions.Kind(id) == minions.Native {
			delete(j.classic, id)
			continue
		}
		if ids, target.fate = append(ids, id), NeverReceived; to.MayInclude(id) {
			target.fate = LostContact
		}
	}
	slices.Sort(ids)
	return ids
}

// offerTo offers a job to a native daemon, unless the Salt minion that it replaced may have run it.
func (s *Service) offerTo(j *Job, id string) {
	target := j.classic[id]
	if target != nil && (s.minions.Kind(id) == minions.Classic || target.fate != "" && s.minions.WasClassic(id, j.began())) {
		return
	}
	s.send(id, j.encoded)
}

// classicLoad keeps a plain glob as it was written. Minions match targets themselves, by grains that may have
// changed, so any other becomes the ids that it selected.
func (s *Service) classicLoad(j *Job, ids []string) *value.Dict {
	load := value.NewDict("ret", "").Update(j.offer.Load)
	glob, isText := load.Get("tgt").(string)
	if !isText || load.Text("tgt_type") != "glob" || !s.minions.GlobSelects(glob, ids) {
		load.Set("tgt", ids).Set("tgt_type", "list")
	}
	if !j.offer.Reaction {
		return load
	}
	funs, several := value.Items(load.Get("fun"))
	if !several {
		return load.Set("arg", queued(load.Text("fun"), load.Get("arg")))
	}
	args := slices.Clone(value.OneOrMany(load.Get("arg")))
	for i := range min(len(funs), len(args)) {
		args[i] = queued(value.Str(funs[i]), args[i])
	}
	return load.Set("arg", value.NewList(args...))
}

// queued makes a state run wait its turn, unless its arguments say how it should.
func queued(fun string, arg any) any {
	name, isState := strings.CutPrefix(fun, "state.")
	if !isState || !slices.Contains([]string{
		"apply", "test", "sls", "highstate", "top", "sls_id", "high", "low", "single", "template", "template_str",
	}, name) {
		return arg
	}
	args := module.Unpack(value.OneOrMany(arg))
	for _, key := range [...]string{"queue", "concurrent"} {
		// A Salt minion reads a word of the form key=value as a keyword.
		if args.Named.Has(key) || slices.ContainsFunc(args.Positional, func(word any) bool {
			text, _ := word.(string)
			return strings.HasPrefix(text, key+"=")
		}) {
			return arg
		}
	}
	args.Named = args.Named.Copy().Set("queue", true)
	return args.Pack()
}

func (s *Service) watch(j *Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !j.watched && len(j.classic) > 0 {
		j.timer.Reset(time.Until(j.deadline))
	}
	j.watched = true
}

// probe asks the silent minions about a job if that is due, and returns how long it is until the next time.
func (s *Service) probe(j *Job) time.Duration {
	if len(j.classic) == 0 || !j.watched {
		return math.MaxInt64
	}
	if wait := max(time.Until(j.deadline), time.Until(j.nextProbe)); wait > 0 {
		return wait
	}
	var ids []string
	for id, target := range j.classic {
		if target.fate == "" {
			return queuePoll
		}
		if target.since.IsZero() && j.heard[id].IsZero() {
			target.since = time.Now()
		}
		if s.minions.Kind(id) != minions.Native {
			ids = append(ids, id)
		}
	}
	j.nextProbe = time.Now().Add(j.gather)
	s.PublishClassic(classic.Publication{Deadline: j.nextProbe, Prepare: func(classic.Audience) (*value.Dict, []string) {
		return value.NewDict(
			"jid", s.JIDs.Next(), "fun", "saltutil.find_job", "arg", []string{j.JID}, "tgt", ids, "tgt_type", "list", "ret", "",
			"user", j.offer.Load.Get("user"), "metadata", value.NewDict(probeMark, j.JID),
		), ids
	}})
	return j.gather
}

// TakeProbe reports whether a classic minion's return answers the master's own question, and so is not to be stored.
func (s *Service) TakeProbe(id string, returned *value.Dict) bool {
	jid := returned.Dict("metadata").Text(probeMark)
	if jid == "" || returned.Text("fun") != "saltutil.find_job" {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.active[jid]
	if j == nil || j.classic[id] == nil || j.classic[id].fate == "" {
		return true
	}
	target := j.classic[id]
	target.fate = LostContact // it can hear the master, wherever it is
	if returned.Dict("return").Len() > 0 {
		j.heard[id], target.since = time.Now(), time.Time{}
		s.withdraw(j, id)
	} else if target.since.IsZero() {
		target.since = time.Now() // its return may be on its way
	}
	return true
}

// dueClassic is [Service.due] for a target that the job is or will be published for.
func (j *Job) dueClassic(target *classicTarget, heard time.Time) (time.Time, Fate) {
	switch {
	case !target.since.IsZero():
		return target.since.Add(j.gather), target.fate
	case !heard.IsZero():
		return heard.Add(missedBeats*j.gather + ackGrace), LostContact
	case !j.watched && target.fate != "":
		return j.deadline.Add(unwatchedLife), target.fate
	}
	return time.Now().Add(unwatchedLife), LostContact // not before it has been probed
}
