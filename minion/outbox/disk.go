package outbox

import (
	"maps"
	"slices"
	"time"

	"natron/bus"
)

// retryWrite is how often an outbox that could not be written tries again.
const retryWrite = 5 * time.Second

func (o *Outbox) load() error {
	gone := map[string]bool{}
	cut, err := o.journal.open(func(kind byte, content []byte, at span) {
		switch kind {
		case recordSeen:
			o.remember(string(content), true)
		case recordGone:
			for id, rest, err := bus.CutPart(content); err == nil; id, rest, err = bus.CutPart(rest) {
				gone[string(id)] = true
			}
		default:
			o.loadEntry(kind, content, at)
		}
	})
	if err != nil {
		return err
	}
	if cut > 0 {
		o.log.Warn("The end of the outbox was damaged, as by a power cut, and has been cut off", "bytes", cut)
	}
	o.queue = slices.DeleteFunc(o.queue, func(it *item) bool {
		if gone[it.id] {
			o.bytes -= it.size
			if it.kind == bus.EntryReturn {
				delete(o.open, it.jid)
			}
		}
		return gone[it.id]
	})
	for _, jid := range slices.Sorted(maps.Keys(o.open)) {
		if it := o.open[jid]; it != nil {
			it.made, it.at = time.Now(), o.write(recordEntry, it.encoded)
			o.enqueue(it)
		}
	}
	return nil
}

func (o *Outbox) loadEntry(kind byte, content []byte, at span) {
	var entry bus.Entry
	if err := bus.Decode(content, &entry); err != nil {
		o.dropped++
		return
	}
	it := &item{entry.ID, entry.Kind, entry.JID, time.UnixMilli(int64(entry.Made)), at.size, content, at}
	if entry.Kind == bus.EntryReturn {
		o.remember(entry.JID, kind == recordBegun)
	}
	if kind == recordBegun {
		o.open[entry.JID] = it
	} else {
		o.enqueue(it)
	}
}

// Sync puts all that has been added or taken on disk. A failure is logged: a full disk must not stop the command
// that would free it.
func (o *Outbox) Sync() {
	o.fileMu.Lock()
	defer o.fileMu.Unlock()
	o.mu.Lock()
	file := o.journal.file
	o.mu.Unlock()
	if file == nil {
		return
	}
	if err := file.Sync(); err != nil {
		o.log.Error("The outbox could not be synced", "error", err)
	}
}

func (o *Outbox) syncIfWaiting() {
	o.mu.Lock()
	unwritten := o.unwritten
	o.mu.Unlock()
	if unwritten {
		o.compact()
	}
	o.mu.Lock()
	waiting := len(o.queue) > 0
	if o.syncTimer = nil; o.unwritten && o.journal.file != nil {
		o.syncTimer = time.AfterFunc(retryWrite, o.syncIfWaiting)
	}
	o.mu.Unlock()
	if waiting {
		o.Sync()
	}
}

// compact rewrites the file with only what is still needed.
func (o *Outbox) compact() {
	o.fileMu.Lock()
	defer o.fileMu.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.journal.file == nil {
		return
	}
	moved := make([]span, len(o.queue))
	err := o.journal.rewrite(func(add func(byte, []byte) span) error {
		for _, jid := range o.seenOrder {
			if o.seen[jid] {
				add(recordSeen, []byte(jid))
			}
		}
		for _, it := range o.open {
			if it != nil {
				add(recordBegun, it.encoded)
			}
		}
		for i, it := range o.queue {
			content, err := o.content(it)
			if err != nil {
				return err
			}
			moved[i] = add(recordEntry, content)
		}
		return nil
	})
	if err != nil {
		o.log.Debug("The outbox could not be compacted", "error", err)
		return
	}
	o.unwritten = false
	for i, it := range o.queue {
		it.at = moved[i]
	}
}

// Close syncs the file and closes it.
func (o *Outbox) Close() error {
	o.syncIfWaiting()
	o.fileMu.Lock()
	defer o.fileMu.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	file := o.journal.file
	if o.journal.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
