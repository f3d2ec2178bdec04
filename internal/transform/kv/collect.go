package kv

import (
	"encoding/json/jsontext"

	"datastash/event"
)

// maxScannedFields is the number of keys up to which a linear search is faster than a map.
const maxScannedFields = 64

// Collector gathers pairs into an object, in constant time for each pair. A
// repeated key collects an array.
type Collector struct {
	Object *event.Object
	// SkipDuplicates leaves out a value that its key already has.
	SkipDuplicates bool

	// fieldIndexes holds the fields after the first maxScannedFields.
	fieldIndexes map[event.Key]int
	// arrays holds the values of repeated keys, with their spare capacity.
	arrays map[event.Key][]event.Value
	// seen holds the values of repeated keys, if SkipDuplicates is set.
	seen map[seenValue]bool
}

type seenValue struct {
	key       event.Key
	canonical string
}

// Lookup returns the value under key, or nil.
func (c *Collector) Lookup(key event.Key) *event.Value {
	fields := c.Object.Fields
	if len(fields) > maxScannedFields {
		index, found := c.fieldIndexes[key]
		if found {
			return &fields[index].Value
		}
		fields = fields[:maxScannedFields]
	}
	return (&event.Object{Fields: fields}).Lookup(key)
}

// Add adds one pair.
func (c *Collector) Add(key event.Key, v event.Value) {
	old := c.Lookup(key)
	if old == nil {
		c.appendField(key, v)
		return
	}
	if c.arrays == nil {
		c.arrays = map[event.Key][]event.Value{}
	}
	items := c.arrays[key]
	if items == nil {
		items = []event.Value{*old}
		c.arrays[key] = items
		c.markSeen(key, *old)
	}
	if c.markSeen(key, v) {
		return
	}
	c.arrays[key] = append(items, v)
	*old = event.Array(c.arrays[key])
}

func (c *Collector) appendField(key event.Key, v event.Value) {
	index := len(c.Object.Fields)
	c.Object.Append(key, v)
	if index == maxScannedFields {
		c.fieldIndexes = map[event.Key]int{}
	}
	if index >= maxScannedFields {
		c.fieldIndexes[key] = index
	}
}

// markSeen records a pair, and reports whether it is a duplicate to skip.
func (c *Collector) markSeen(key event.Key, v event.Value) (isDuplicate bool) {
	if !c.SkipDuplicates {
		return false
	}
	if c.seen == nil {
		c.seen = map[seenValue]bool{}
	}
	text := jsontext.Value(v.AppendJSON(nil))
	if v.Kind() == event.KindObject {
		_ = text.Canonicalize() // sorts the keys; after an error, equal hashes may count as distinct
	}
	entry := seenValue{key, string(text)}
	isDuplicate = c.seen[entry]
	c.seen[entry] = true
	return isDuplicate
}
