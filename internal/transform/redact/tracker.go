// Package redact keeps hidden values from leaving a pipeline.
//
// A Tracker notes, for each event, the raw text that a parser read and the values
// that it produced, and each filter that did not finish. After the last filter,
// Finish compares the event with those notes. A value that is gone or masked is
// redacted in the raw text, and an event that would carry one after a failure is
// rejected. Filters therefore always see the original text.
package redact

import (
	"slices"

	"datastash/event"
	"datastash/internal/config/fieldusage"
	"datastash/plugin"
)

var (
	messagePath  = event.PathOf("message")
	originalPath = event.PathOf("event", "original")
)

// Tracker holds the notes on one worker's batch.
type Tracker struct {
	usage *fieldusage.Usage
	// fields may lose their values; hidden are those of them that some events do leave without.
	fields, hidden []*fieldusage.Field
	// topLevel caches the analysis of each key, if a filter may hide any field.
	topLevel map[event.Key]*fieldusage.Field
	// children caches the analysis of the fields beneath a tracked hash.
	children map[childKey]*fieldusage.Field
	// copies caches the fields that a holder of raw text may be copied to, itself included.
	copies map[*event.Path][]*event.Path
	// discarded caches whether the sources of a parser never reach an output.
	discarded map[*plugin.Parser]bool

	// notes form a linked list for each event, whose Trace is the index of its last note plus 1.
	notes   []note
	values  []parsedValue
	applied []redaction
	before  []snapshot
	// previous holds the values of fields before the current parser, len(fields) for each event.
	previous []event.Value

	earlyRedactions []earlyRedaction

	chain        []*note
	redactions   []redaction
	hiddenPaths  []*event.Path
	replacements []replacement
}

// note is a parse or a failure.
type note struct {
	previous int32
	failure  *Failure
	// isUnconverted is set if a filter has not converted a value into another field.
	isUnconverted bool

	parser *plugin.Parser
	raw    string
	// holders are the fields that held raw, or a text around it, after the parser.
	holders [2][]*event.Path
	// isPiece is set if raw is one of several pieces of its record.
	isPiece bool
	values  []parsedValue

	// redacted is raw after redactions, kept for the forks that share the note.
	redactions []redaction
	redacted   string
}

type parsedValue struct {
	field *fieldusage.Field
	value event.Value
}

type childKey struct {
	parent *fieldusage.Field
	key    event.Key
}

// snapshot is an event before a parser.
type snapshot struct {
	sources []event.Value
	fields  event.Object
}

// NewTracker returns a tracker for the filters and outputs of usage.
func NewTracker(usage *fieldusage.Usage) *Tracker {
	t := &Tracker{usage: usage, fields: usage.Fields(), hidden: usage.HiddenFields(), discarded: map[*plugin.Parser]bool{}}
	t.children, t.copies = map[childKey]*fieldusage.Field{}, map[*event.Path][]*event.Path{}
	if usage.OverwritesAny || usage.RemovesAny {
		t.topLevel = map[event.Key]*fieldusage.Field{}
	}
	t.fields = slices.DeleteFunc(t.fields, func(f *fieldusage.Field) bool { return f.Parsed })
	return t
}

// Reset forgets the notes on the last batch.
func (t *Tracker) Reset() { t.notes, t.values, t.applied = t.notes[:0], t.values[:0], t.applied[:0] }

// HasNotes reports whether any event of the batch has a note.
func (t *Tracker) HasNotes() bool { return len(t.notes) > 0 }

// Hides reports whether some events leave without a value that was parsed.
func (t *Tracker) Hides() bool { return len(t.hidden) > 0 || t.topLevel != nil }

// Tracks reports whether events may take the raw text of parser, with a hidden
// value in it, to an output. isUniform says that all events have the same fields.
func (t *Tracker) Tracks(parser *plugin.Parser, events []*event.Event, isUniform bool) bool {
	if len(events) == 0 || len(t.fields) == 0 && t.topLevel == nil {
		return false
	}
	if parser.LogLine && !t.usage.OverwritesAny && !slices.ContainsFunc(t.fields, func(f *fieldusage.Field) bool { return f.Masked }) {
		return false
	}
	isDiscarded, isKnown := t.discarded[parser]
	if !isKnown {
		isDiscarded = t.usage.Discards(messagePath) && !slices.ContainsFunc(parser.Sources, func(p *event.Path) bool { return !t.usage.Discards(p) })
		if len(t.discarded) > 256 {
			clear(t.discarded)
		}
		t.discarded[parser] = isDiscarded
	}
	if isUniform {
		events = events[:1]
	}
	return !isDiscarded || slices.ContainsFunc(events, func(e *event.Event) bool { return e.Find(originalPath) != nil })
}

// BeforeParse notes the state of events before parser runs on them.
func (t *Tracker) BeforeParse(parser *plugin.Parser, events []*event.Event) {
	t.before, t.previous = t.before[:0], t.previous[:0]
	for _, e := range events {
		b := e.Batch()
		s := snapshot{sources: b.Values(len(parser.Sources))}
		for _, source := range parser.Sources {
			s.sources = append(s.sources, e.Get(source))
		}
		if t.topLevel != nil {
			s.fields.Fields = append(b.NewObject(len(e.Fields)).Fields, e.Fields...)
		}
		for _, field := range t.fields {
			value, _ := lookup(e, field.Path, field.Names)
			t.previous = append(t.previous, b.Clone(value))
		}
		t.before = append(t.before, s)
	}
}

// AfterParse notes the values that parser has set since BeforeParse.
func (t *Tracker) AfterParse(parser *plugin.Parser, events []*event.Event) {
	for i, e := range events {
		before := &t.before[i]
		values := t.collectValues(e, parser, t.previous[i*len(t.fields):], &before.fields)
		if len(values) == 0 && len(t.usage.Parsers()) < 2 {
			continue // else a later parser may find a hidden value in a part of this text
		}
		isPiece := i > 0 && events[i-1].Record == e.Record || i+1 < len(events) && events[i+1].Record == e.Record
		for index, source := range parser.Sources {
			for _, item := range e.Batch().Items(before.sources[index]) {
				t.addParse(e, note{parser: parser, values: values, isPiece: isPiece}, source, item)
			}
		}
	}
}

// AfterDecode notes the values that a codec has set on new events.
func (t *Tracker) AfterDecode(parser *plugin.Parser, events []*event.Event) {
	t.previous = append(t.previous[:0], make([]event.Value, len(t.fields))...)
	for _, e := range events {
		values := t.collectValues(e, parser, t.previous, new(event.Object))
		for _, source := range parser.Sources {
			if len(values) > 0 || len(t.usage.Parsers()) > 0 {
				t.addParse(e, note{parser: parser, values: values}, source, e.Get(source))
			}
		}
	}
}

// collectValues returns the values of e that differ from previous, which is
// parallel to t.fields, or from topLevelBefore.
func (t *Tracker) collectValues(e *event.Event, parser *plugin.Parser, previous []event.Value, topLevelBefore *event.Object) []parsedValue {
	b, start := e.Batch(), len(t.values)
	for i, field := range t.fields {
		// A null may follow another value under the same key in the raw text.
		value, exists := lookup(e, field.Path, field.Names)
		if !event.Equal(value, previous[i]) || exists && value.IsNull() && parser.Redact != nil {
			t.addValue(parser, field, b.Clone(value))
		}
	}
	for i := 0; t.topLevel != nil && i < len(e.Fields); i++ {
		f := e.Fields[i]
		old := topLevelBefore.Lookup(f.Key)
		if f.Value.IsNull() || old != nil && f.Value.Object() == nil && event.Equal(*old, f.Value) {
			continue
		}
		if field := t.analyzeKey(f.Key); !field.Parsed {
			t.addValue(parser, field, b.Clone(f.Value))
		}
	}
	return t.values[start:]
}

// addValue tracks a value. Of a hash that is the whole document, or of which some
// fields move elsewhere, it tracks each field.
func (t *Tracker) addValue(parser *plugin.Parser, field *fieldusage.Field, value event.Value) {
	object := value.Object()
	if object == nil || !(parser.Target != nil && field.Path.Contains(parser.Target) || t.usage.HasMovesBeneath(field.Path)) {
		t.values = append(t.values, parsedValue{field, value})
		return
	}
	for _, f := range object.Fields {
		child := t.children[childKey{field, f.Key}]
		if child == nil {
			if len(t.children) > 1<<15 {
				clear(t.children)
			}
			child = t.usage.Analyze(event.PathOf(f.Key.String()).Under(field.Path))
			t.children[childKey{field, f.Key}] = child
		}
		t.addValue(parser, child, f.Value)
	}
}

func (t *Tracker) findCopies(holder *event.Path) []*event.Path {
	paths := t.copies[holder]
	if paths == nil {
		for _, alias := range t.usage.Analyze(holder).Aliases {
			if !alias.Converted {
				paths = append(paths, alias.Path)
			}
		}
		t.copies[holder] = paths
	}
	return paths
}

// NoteUnconverted notes that a filter has not converted a value of e into its target.
func (t *Tracker) NoteUnconverted(e *event.Event) {
	if e.Trace != 0 {
		t.addNote(e, note{isUnconverted: true})
	}
}

func (t *Tracker) analyzeKey(key event.Key) *fieldusage.Field {
	field := t.topLevel[key]
	if field == nil {
		if len(t.topLevel) > 1<<15 {
			clear(t.topLevel)
		}
		field = t.usage.Analyze(event.PathOf(key.String()))
		t.topLevel[key] = field
	}
	return field
}

func (t *Tracker) addParse(e *event.Event, n note, source *event.Path, raw event.Value) {
	n.raw, _ = raw.Str()
	if n.raw == "" {
		return
	}
	// The data may have overwritten the source with a field of the same name.
	if event.Equal(e.Get(source), raw) {
		n.holders[0] = t.findCopies(source)
	}
	if e.Find(originalPath) != nil && !originalPath.Contains(source) {
		n.holders[1] = t.findCopies(originalPath)
	}
	t.addNote(e, n)
}

func (t *Tracker) addNote(e *event.Event, n note) {
	n.previous = e.Trace
	t.notes = append(t.notes, n)
	e.Trace = int32(len(t.notes))
}

// Finish redacts the hidden values in the raw text that e holds. It returns an
// error, which quotes no value, if e would carry one after a failure.
func (t *Tracker) Finish(e *event.Event) error {
	t.loadChain(e)
	for _, n := range t.chain {
		if n.failure == nil {
			continue
		}
		if err := t.checkFailure(e, n.failure); err != nil {
			return err
		}
	}
	for _, n := range t.chain {
		if n.parser != nil {
			t.redactRaw(e, n, false)
		}
	}
	return nil
}

// loadChain sets t.chain to the notes of e, oldest first.
func (t *Tracker) loadChain(e *event.Event) {
	t.chain = t.chain[:0]
	for index := e.Trace; index != 0; index = t.notes[index-1].previous {
		t.chain = append(t.chain, &t.notes[index-1])
	}
	slices.Reverse(t.chain)
}

// lookup returns the value at path. Unlike Event.Find it goes through arrays,
// and then returns an array of the values in their elements.
func lookup(e *event.Event, path *event.Path, names []string) (value event.Value, exists bool) {
	if v := e.Find(path); v != nil {
		return *v, true
	}
	if len(names) == 1 {
		return value, false
	}
	found := appendNested(nil, event.Hash(&e.Object), names)
	if found == nil {
		return value, false
	}
	return event.Array(found), true
}

func appendNested(found []event.Value, v event.Value, names []string) []event.Value {
	if len(names) == 0 {
		return append(found, v)
	}
	for _, item := range v.Array() {
		found = appendNested(found, item, names)
	}
	if object := v.Object(); object != nil {
		for _, f := range object.Fields {
			if f.Key.String() == names[0] {
				found = appendNested(found, f.Value, names[1:])
			}
		}
	}
	return found
}
