package fieldmap

import (
	"slices"

	"datastash/event"
	"datastash/internal/format/csv"
)

// shortcut fills the events whose columns are all new, top-level fields, with no
// search. It is worked out once for the keys that they start with.
type shortcut struct {
	layout *Layout
	// without is the Filter.Removed that it was worked out for.
	without *event.KeySet
	keys    []event.Key
	// kept has the places of the keys that are not removed.
	kept []int
	// set has the columns that are not removed, or whose conversion may tag the event.
	set []placed
	// converted has the places in set of those with a conversion.
	converted []int
	// removed is set if some of those are to go once they are converted.
	removed *event.KeySet
}

type placed struct {
	key  event.Key
	cell int
}

func (s *shortcut) fits(e *event.Event, layout *Layout) bool {
	if s.layout != layout || len(e.Fields) != len(s.keys) {
		return false
	}
	for i, key := range s.keys {
		if e.Fields[i].Key != key {
			return false
		}
	}
	return true
}

// find makes the shortcut fit, if there is one.
func (s *shortcut) find(e *event.Event, layout *Layout, removed *event.KeySet) bool {
	if layout.tangled || slices.ContainsFunc(e.Fields, func(f event.Field) bool { return layout.keys[f.Key] }) {
		return false
	}
	stays := func(key event.Key) bool { return removed == nil || !removed.Has(key) }
	s.keys, s.kept = s.keys[:0], s.kept[:0]
	for i, f := range e.Fields {
		if s.keys = append(s.keys, f.Key); stays(f.Key) {
			s.kept = append(s.kept, i)
		}
	}
	if s.layout == layout {
		return true
	}
	s.without = removed
	s.layout, s.set, s.converted, s.removed = layout, s.set[:0], s.converted[:0], nil
	for i, c := range layout.columns {
		if c.convert != nil {
			if s.converted = append(s.converted, len(s.set)); !stays(c.key) {
				s.removed = removed
			}
		}
		if c.convert != nil || stays(c.key) {
			s.set = append(s.set, placed{c.key, i})
		}
	}
	return true
}

// room drops the fields that are removed, and adds one for each of set.
func (s *shortcut) room(e *event.Event) []event.Field {
	n := len(s.kept)
	for i, from := range s.kept {
		if i != from {
			e.Fields[i] = e.Fields[from]
		}
	}
	e.Fields = slices.Grow(e.Fields[:n], len(s.set))[:n+len(s.set)]
	return e.Fields[n:]
}

func (s *shortcut) fill(e *event.Event, cells []csv.Cell) {
	fields := s.room(e)[:len(s.set)]
	for i, p := range s.set {
		cell, field := &cells[p.cell], &fields[i]
		if field.Key = p.key; cell.Null() {
			field.Value = event.Null()
		} else {
			field.Value = event.String(cell.Text)
		}
	}
}

// fillMarked is fill straight from the record, which spares writing each cell twice.
//
//go:noinline
func fillMarked(fields []event.Field, set []placed, marks csv.Marks, record string) {
	fields = fields[:len(set)]
	for i, p := range set {
		if start, end, quoted := marks.Cell(p.cell); start < end {
			fields[i] = event.Field{Key: p.key, Value: event.String(record[start:end])}
		} else if quoted {
			fields[i] = event.Field{Key: p.key, Value: event.String("")}
		} else {
			fields[i] = event.Field{Key: p.key}
		}
	}
}

// convert finishes an event that was filled, and reports whether every cell could be converted.
func (s *shortcut) convert(e *event.Event) bool {
	fields, converted := e.Fields[len(s.kept):], true
	for _, i := range s.converted {
		text, _ := fields[i].Value.Str()
		var ok bool
		fields[i].Value, ok = s.layout.columns[s.set[i].cell].convert.apply(text, s.layout)
		converted = converted && ok
	}
	if s.removed != nil {
		e.DeleteAll(s.removed)
	}
	return converted
}
