package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"natron/bus"
	"natron/internal/value"
	"natron/master/minions"
)

// adoptedTags opens the jobs that minions begin themselves, for which Salt's readers expect no salt/job/JID/new.
const adoptedTags = "natron/job"

// Record is a job as the log has it.
type Record struct {
	JID string
	// Load holds fun, arg, tgt, tgt_type, user and what else the minions were sent.
	Load *value.Dict
	minions.Selection
	Cause bus.Cause
	Seq   uint64
}

func recordOf(opening bus.Event) Record {
	load := opening.Data
	ids, _ := load.Delete("minions")
	missing, _ := load.Delete("missing")
	load.Delete("_stamp")
	return Record{load.Text("jid"), load, minions.Selection{IDs: value.Strings(ids), Missing: value.Strings(missing)}, opening.Cause, opening.Seq}
}

// Lookup returns a stored job, or [bus.ErrNotFound].
func (s *Service) Lookup(ctx context.Context, jid string) (Record, error) {
	if _, err := bus.ParseJID(jid); err != nil {
		return Record{}, fmt.Errorf("%w: %w", bus.ErrNotFound, err)
	}
	event, err := s.store.Find(ctx, openingTag(jid))
	if errors.Is(err, bus.ErrNotFound) {
		event, err = s.store.Find(ctx, adoptedTags+"/"+jid+"/new")
	}
	if err != nil {
		return Record{}, err
	}
	return recordOf(event), nil
}

// opening is [Service.Lookup] with the fields that only the minions were sent.
func (s *Service) opening(ctx context.Context, jid string) (Record, error) {
	record, err := s.Lookup(ctx, jid)
	if err != nil {
		return record, err
	}
	// A crash can fall between two opening events, and then no minion was offered the job.
	published, err := s.store.Find(ctx, "salt/job/"+jid+"/publish")
	if err == nil {
		published.Data.Delete("_stamp")
		record.Load = published.Data
	}
	if errors.Is(err, bus.ErrNotFound) {
		err = nil
	}
	return record, err
}

// Returns passes the events of a job's stored returns to handle, in the order in which they came.
func (s *Service) Returns(ctx context.Context, jid string, handle func(bus.Event) error) error {
	if _, err := bus.ParseJID(jid); err != nil {
		return err
	}
	return s.store.Scan(ctx, bus.Query{Globs: []string{"salt/job/" + jid + "/ret/*"}}, handle)
}

// List passes each job stored since a time, which may be zero, to handle, oldest first.
func (s *Service) List(ctx context.Context, since time.Time, handle func(Record) error) error {
	var records []Record
	for _, prefix := range []string{"salt/job", adoptedTags} {
		err := s.store.ScanSiblings(ctx, prefix, "new", bus.Query{Since: since}, func(e bus.Event) error {
			records = append(records, recordOf(e))
			return nil
		})
		if err != nil {
			return err
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, record := range records {
		if err := handle(record); err != nil {
			return err
		}
	}
	return nil
}

// Sent implements server.Jobs.
func (s *Service) Sent(ctx context.Context, jid, minion string) (bus.Cause, error) {
	to, err := s.audienceOf(ctx, jid)
	if err != nil {
		return bus.Cause{}, err
	}
	if _, found := slices.BinarySearch(to.IDs, minion); !found {
		return bus.Cause{}, bus.ErrNotFound
	}
	return to.cause, nil
}

func (s *Service) audienceOf(ctx context.Context, jid string) (*audience, error) {
	s.mu.Lock()
	j := s.active[jid]
	s.mu.Unlock()
	if j != nil {
		return &j.audience, nil
	}
	return s.past.Get(jid, 1, func() (*audience, error) {
		record, err := s.Lookup(ctx, jid)
		return &audience{record.Selection, record.Cause}, err
	})
}

// Adopt implements server.Jobs.
func (s *Service) Adopt(minion string, returned *value.Dict) (string, bus.Event) {
	jid := s.JIDs.Next()
	return jid, bus.Event{Tag: adoptedTags + "/" + jid + "/new", Data: value.NewDict(
		"jid", jid, "tgt_type", "glob", "tgt", minion, "user", "minion:"+minion, "fun", returned.Get("fun"),
		"arg", value.OneOrMany(returned.Get("fun_args")), "minions", []string{minion}, "missing", []string{},
	)}
}
