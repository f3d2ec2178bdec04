package filter

import "datastash/event"

// enrichment is the fields that one lookup adds to an event. Its values are
// scalars that belong to no batch.
type enrichment []enrichmentField

type enrichmentField struct {
	path  *event.Path
	value event.Value
	// key is set if path is directly beneath the filter's target.
	key event.Key
}

func (fields enrichment) with(path, target *event.Path, v event.Value) enrichment {
	f := enrichmentField{path: path, value: v}
	if target != nil {
		f.key = path.KeyUnder(target)
	}
	return append(fields, f)
}

// apply sets the fields, and reports whether the event could take them all.
func (fields enrichment) apply(e *event.Event, target *event.Path) bool {
	var hash *event.Object
	if target != nil {
		hash = e.Get(target).Object()
	}
	for i := range fields {
		if f := &fields[i]; hash != nil && f.key != (event.Key{}) && len(hash.Fields) < cap(hash.Fields) {
			hash.Put(f.key, f.value)
		} else if e.Set(f.path, f.value) != nil {
			return false
		}
	}
	return true
}

// makeRoom creates a missing target at its full size, so that it need not grow.
func (fields enrichment) makeRoom(e *event.Event, target *event.Path) {
	if target != nil && e.Find(target) == nil {
		_ = e.Set(target, event.Hash(e.Batch().NewObject(len(fields)+1))) // a failure shows again in apply
	}
}

// enrichmentCache remembers a worker's recent lookups. It forgets the older
// half at a time, which spares each hit the upkeep of an exact order.
type enrichmentCache[K comparable] struct {
	size          int
	recent, older map[K]enrichment
}

// get returns what is known for key. A hit among the older half has to be put again.
func (c *enrichmentCache[K]) get(key K) (fields enrichment, known, recent bool) {
	if fields, recent = c.recent[key]; recent {
		return fields, true, true
	}
	fields, known = c.older[key]
	return fields, known, false
}

// put remembers a lookup. The key must not point into a batch.
func (c *enrichmentCache[K]) put(key K, fields enrichment) {
	if c.recent == nil || 2*len(c.recent) >= c.size {
		c.older, c.recent = c.recent, map[K]enrichment{}
	}
	c.recent[key] = fields
}

// firstValue returns v or, of an array, its first element.
func firstValue(v event.Value) event.Value {
	if v.Kind() != event.KindArray {
		return v
	}
	if items := v.Array(); len(items) > 0 {
		return items[0]
	}
	return event.Null()
}
