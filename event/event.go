package event

import "slices"

// Event is one row on its way through a pipeline. Its Fields are what outputs
// write; @metadata is kept apart and reached through a Path.
type Event struct {
	Object
	// Origin is the record that the event came from. Forks share it.
	Origin
	// Index is the runner's. After the filters it is the event's place in its batch.
	Index int
	// Trace is the runner's record of what was parsed for the event. Forks inherit it.
	Trace int32

	batch    *Batch
	metadata Value
	next     *Event // the first fork, or the fork after this one
	born     uint32 // the batch's step when it was forked
	skipped  uint32 // the last step that did not succeed on it
	dropped  bool
	failed   bool // the step in skipped failed
}

// Origin places a record in its source.
type Origin struct {
	Offset int64 // of its first byte
	Record int   // its index in the block
}

// Failure is something that went wrong with one event.
type Failure struct {
	Event *Event
	Tag   string
	// Cause is set if the event is not safe to pass on.
	Cause error
	// Fatal stops the run before the event's record.
	Fatal bool
}

// Unfinished is an event on which a filter or codec called Fail.
type Unfinished struct {
	Event *Event
	Tags  []string
}

// Batch returns the batch that owns the event's memory.
func (e *Event) Batch() *Batch { return e.batch }

// Metadata returns the fields of @metadata.
func (e *Event) Metadata() *Object { return e.top(MetadataKey).Object() }

// Drop ends the event's life, because the config asks for that.
func (e *Event) Drop() {
	e.dropped = true
	e.batch.changed = e.batch.step
}

// Dropped reports whether the event was dropped.
func (e *Event) Dropped() bool { return e.dropped }

// Skip says that the current filter did not succeed, so its add_field and
// other common options do not apply.
func (e *Event) Skip() { e.skipped, e.batch.skipped, e.failed = e.batch.step, e.batch.step, false }

// Failed reports whether the current filter called Fail or Reject.
func (e *Event) Failed() bool { return e.skipped == e.batch.step && e.failed }

// Succeeded reports whether the current filter's common options apply.
func (e *Event) Succeeded() bool { return e.skipped != e.batch.step && !e.dropped }

// Warn adds a failure tag, which the run's summary counts.
func (e *Event) Warn(tag string) { e.report(tag, nil) }

// Fail is Skip, and Warn for each tag. If the event would then carry a hidden
// value to an output, its row is rejected, unless the config tests for a tag.
func (e *Event) Fail(tags ...string) {
	e.Skip()
	e.failed = true
	e.batch.Unfinished = append(e.batch.Unfinished, Unfinished{e, tags})
	for _, tag := range tags {
		e.Warn(tag)
	}
}

// Reject is Fail for an event that may still hold what the config meant to
// remove or mask. Its row is set aside, unless the config tests for the tag.
// The cause must not point into the batch.
func (e *Event) Reject(tag string, cause error) {
	e.Skip()
	e.failed = true
	e.report(tag, cause)
}

// Abort stops the run before the event's record, because neither it nor any
// later record can be read safely. The cause must not point into the batch.
func (e *Event) Abort(cause error) {
	e.Skip()
	e.batch.Failures = append(e.batch.Failures, Failure{Event: e, Cause: cause, Fatal: true})
}

func (e *Event) report(tag string, cause error) {
	if !e.HasTag(tag) {
		e.AddTag(tag)
	} else if cause == nil {
		return
	}
	e.batch.Failures = append(e.batch.Failures, Failure{Event: e, Tag: tag, Cause: cause})
}

// HasTag reports whether tags holds tag.
func (e *Event) HasTag(tag string) bool {
	tags := e.Lookup(TagsKey)
	return tags != nil && slices.ContainsFunc(e.batch.Items(*tags), func(v Value) bool { return Equal(v, String(tag)) })
}

// AddTag appends to tags, even if tag is already there.
func (e *Event) AddTag(tag string) {
	var old []Value
	if tags := e.Lookup(TagsKey); tags != nil {
		old = e.batch.Items(*tags)
	}
	e.Put(TagsKey, e.batch.Extend(old, String(tag)))
}

// RemoveTag removes every copy of tag.
func (e *Event) RemoveTag(tag string) {
	if tags := e.Lookup(TagsKey); tags != nil && !tags.IsNull() {
		*tags = Array(slices.DeleteFunc(e.batch.Items(*tags), func(v Value) bool { return Equal(v, String(tag)) }))
	}
}

// Add sets a missing field, and otherwise makes it an array that ends in v.
func (e *Event) Add(p *Path, v Value) error {
	if old := e.Find(p); old != nil {
		v = e.batch.Extend(e.batch.Items(*old), v)
	}
	return e.Set(p, v)
}

// Fork returns a deep copy that follows e, and the forks that this filter has
// already made of it, from the next filter on.
func (e *Event) Fork() *Event {
	return e.ForkWith(func(f Field) Value { return e.batch.Clone(f.Value) })
}

// ForkWith is Fork, but copyValue gives the fork's value of each top-level array or hash.
func (e *Event) ForkWith(copyValue func(Field) Value) *Event {
	b := e.batch
	fork := b.newEvent(e.Origin, len(e.Fields))
	for _, f := range e.Fields {
		if f.Value.kind >= KindArray {
			f.Value = copyValue(f)
		}
		fork.Fields = append(fork.Fields, f)
	}
	fork.metadata, fork.born, fork.Trace = b.Clone(e.metadata), b.step, e.Trace
	after := e
	if b.forked == e {
		after = b.lastFork
	}
	fork.next, after.next = after.next, fork
	b.forked, b.lastFork, b.changed = e, fork, b.step
	return fork
}
