package event

import "datastash/internal/base/mem"

// Batch is the hundred or so events that one worker takes through all filters
// together, and the memory that they live in. The zero Batch is ready for use.
type Batch struct {
	// Events are those that the current filter is to work on. Filters change
	// the list only through Event.Drop and Event.Fork.
	Events []*Event
	// Origin is given to the events that NewEvent makes.
	Origin Origin
	// Table is set if the events are rows of a table.
	Table bool
	// SourceID is the plugin.Source.ID of the events.
	SourceID string
	// Metadata, unless nil, is what each event's @metadata starts as. It is
	// copied only for events whose @metadata is used.
	Metadata *Object
	// Failures are those that the runner has not yet dealt with.
	Failures []Failure
	// Unfinished are the events of Fail that the runner has not yet dealt with.
	Unfinished []Unfinished
	// EscapedFormulas counts the CSV cells that an encoder has escaped with a
	// leading apostrophe. The runner reads and clears it after each encoded event.
	EscapedFormulas int

	text    mem.Arena
	fields  mem.Slab[Field]
	values  mem.Slab[Value]
	objects mem.Slab[Object]
	events  []*Event // every event ever made; the first used are in use
	used    int

	keys  keyCache
	paths map[string]*Path
	json  jsonParser

	step, changed, skipped uint32
	forked, lastFork       *Event
}

// Reset ends the life of all the batch's events, values and strings.
func (b *Batch) Reset() {
	b.Events, b.Failures, b.Unfinished = b.Events[:0], b.Failures[:0], b.Unfinished[:0]
	b.text.Reset()
	b.fields.Reset()
	b.values.Reset()
	b.objects.Reset()
	b.used, b.step, b.changed, b.skipped = 0, 1, 0, 0
}

// NewEvent adds an empty event to Events.
func (b *Batch) NewEvent() *Event {
	e := b.newEvent(b.Origin, 16)
	b.Events = append(b.Events, e)
	return e
}

func (b *Batch) newEvent(origin Origin, room int) *Event {
	if b.used == len(b.events) {
		b.events = append(b.events, &Event{Object: Object{make([]Field, 0, room)}, batch: b})
	}
	e := b.events[b.used]
	b.used++
	e.Fields, e.Origin, e.Trace = e.Fields[:0], origin, 0
	e.metadata.kind, e.next, e.born, e.skipped, e.dropped = KindNull, nil, 0, 0, false
	return e
}

// NewObject returns an empty hash with room for n fields.
func (b *Batch) NewObject(n int) *Object {
	o := &b.objects.Take(1)[0]
	o.Fields = b.fields.Take(n)[:0]
	return o
}

// Values returns an empty slice with room for n values.
func (b *Batch) Values(n int) []Value { return b.values.Take(n)[:0] }

// Items sees any value as an array: null has no element, a scalar or hash one.
func (b *Batch) Items(v Value) []Value {
	if v.kind == KindArray || v.kind == KindNull {
		return v.Array()
	}
	return append(b.Values(1), v)
}

// Extend returns a new array of items and more.
func (b *Batch) Extend(items []Value, more ...Value) Value {
	return Array(append(append(b.Values(len(items)+len(more)), items...), more...))
}

// Clone copies arrays and hashes deeply, so that changing one leaves the other.
func (b *Batch) Clone(v Value) Value {
	switch v.kind {
	case KindArray:
		items := b.Values(int(v.n))
		for _, item := range v.Array() {
			items = append(items, b.Clone(item))
		}
		return Array(items)
	case KindObject:
		o := b.NewObject(len(v.Object().Fields))
		for _, f := range v.Object().Fields {
			o.Append(f.Key, b.Clone(f.Value))
		}
		return Hash(o)
	}
	return v
}

// Buffer returns an empty slice with room for at least n bytes. Append to it,
// beyond n if need be, and pass the result to Keep before the next call.
func (b *Batch) Buffer(n int) []byte { return b.text.Buffer(n) }

// Keep turns a slice from Buffer into a string that lives as long as the batch.
func (b *Batch) Keep(buffer []byte) string { return b.text.Keep(buffer) }

// LowerASCII puts some of the first values in lower case, and returns how many.
// It stops at the latest before one that is nil or not ASCII text.
func (b *Batch) LowerASCII(values []*Value) int {
	room := b.Buffer(256)
	done, size := copyLowered(room[:cap(room)], values)
	text := b.Keep(room[:size])
	for _, v := range values[:done] {
		v.ref, text = mem.StringRef(text), text[v.n:]
	}
	return done
}

// Text returns the value's text without allocating.
func (b *Batch) Text(v Value) string {
	if v.kind == KindString {
		return v.str()
	}
	return b.Keep(v.AppendText(b.Buffer(64)))
}

// Key is KeyOf with a cache, for names that come from the data.
func (b *Batch) Key(name string) Key { return b.keys.get(name) }

// Path is ParsePath with a cache, for references that come from the data.
func (b *Batch) Path(text string) *Path {
	p := b.paths[text]
	if p == nil {
		if b.paths == nil || len(b.paths) > 1<<12 {
			b.paths = map[string]*Path{}
		}
		p = ParsePath(text)
		b.paths[p.text] = p
	}
	return p
}

// Step is how the runner starts the next filter. It returns a mark for Settle.
func (b *Batch) Step() uint32 {
	b.step++
	b.forked = nil
	return b.step
}

// Made returns the number of events, forks included, since the last Reset.
func (b *Batch) Made() int { return b.used }

// Changed reports whether an event was dropped or forked since mark.
func (b *Batch) Changed(mark uint32) bool { return b.changed >= mark }

// Skipped reports whether the current filter has not succeeded on some event.
func (b *Batch) Skipped() bool { return b.skipped == b.step }

// Settle is how the runner updates a list that was right at mark: dropped
// events go, and forks take their places. It reuses spare for the result, and
// returns a slice to use as spare next time.
func (b *Batch) Settle(events, spare []*Event, mark uint32) (settled, nextSpare []*Event) {
	if !b.Changed(mark) {
		return events, spare
	}
	settled = spare[:0]
	for _, e := range events {
		for {
			// Which events are dropped is hard to predict, so this has no branch on it.
			gone := 0
			if e.dropped {
				gone = 1
			}
			settled = append(settled, e)
			settled = settled[:len(settled)-gone]
			if e = e.next; e == nil || e.born < mark {
				break
			}
		}
	}
	return settled, events
}
