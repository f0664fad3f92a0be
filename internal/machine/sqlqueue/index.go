package sqlqueue

import (
	"strings"

	"sless/internal/backend/queue"
)

const (
	// rowOverhead is about what a row takes beside its key, its label and its data.
	rowOverhead = 48
	// maxCachedBytes bounds the records of Open that stay in memory. Most are read once, soon after their write.
	maxCachedBytes = 8 << 20
)

// slot is what is known of a record without reading it. The zero slot stands for no record.
type slot struct {
	version uint64
	bytes   int64
	// label is kept only for Open, so that a watch can begin at an exact moment.
	label string
	// cached, if set, is the whole record.
	cached *queue.Record
}

func (t *table) slotOf(s queue.Summary) slot {
	found := slot{version: s.Version, bytes: s.Size + int64(len(s.Namespace)+len(s.ID)+len(s.Label)) + rowOverhead}
	if t.name == queue.Open {
		found.label = s.Label
	}
	return found
}

// index holds a slot for each committed record of a table.
type index struct {
	// slots is by namespace, and then by id.
	slots                       map[string]map[string]slot
	records, bytes, cachedBytes int64
	// last is the highest version that has been used.
	last uint64
}

func (i *index) find(key queue.Key) slot { return i.slots[key.Namespace][key.ID] }

// put replaces a key's slot.
func (i *index) put(key queue.Key, s slot) {
	ids := i.slots[key.Namespace]
	if old, found := ids[key.ID]; found {
		i.records, i.bytes = i.records-1, i.bytes-old.bytes
		if old.cached != nil {
			i.cachedBytes -= old.bytes
		}
	}
	if s.version == 0 {
		delete(ids, key.ID)
		if len(ids) == 0 {
			delete(i.slots, key.Namespace)
		}
		return
	}
	if i.slots == nil {
		i.slots = map[string]map[string]slot{}
	}
	if ids == nil {
		ids = map[string]slot{}
		i.slots[strings.Clone(key.Namespace)] = ids // it may be a part of a request
	}
	if s.cached != nil && i.cachedBytes+s.bytes <= maxCachedBytes {
		i.cachedBytes += s.bytes
	} else {
		s.cached = nil
	}
	ids[key.ID] = s
	i.records, i.bytes, i.last = i.records+1, i.bytes+s.bytes, max(i.last, s.version)
}
