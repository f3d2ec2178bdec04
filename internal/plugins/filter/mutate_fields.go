package filter

import (
	"datastash/event"
	"datastash/internal/config/fieldusage"
)

func (m *mutate) coerce(field *event.Path, value *event.Template) {
	m.traits.Copies = append(m.traits.Copies, fieldusage.PairFields(value, field)...)
	m.present(field, func(e *event.Event, v *event.Value) error {
		if !v.IsNull() {
			return nil
		}
		return e.Set(field, event.String(value.Text(e)))
	})
}

func (m *mutate) update(field *event.Path, value *event.Template) {
	m.traits.Masks, m.traits.Overwrites = append(m.traits.Masks, field), append(m.traits.Overwrites, field)
	m.traits.Copies = append(m.traits.Copies, fieldusage.PairFields(value, field)...)
	m.present(field, func(e *event.Event, _ *event.Value) error { return e.Set(field, event.String(value.Text(e))) })
}

func (m *mutate) replace(field *event.Path, value *event.Template) {
	// Fixed text blots a column out. Text from other fields makes a new one, and
	// type is how configs label their events.
	if value.Static() && !samePath(field, event.PathOf("type")) {
		m.traits.Masks = append(m.traits.Masks, field)
	} else {
		m.traits.Handles = append(m.traits.Handles, field)
	}
	m.traits.Assigns = append(m.traits.Assigns, field)
	m.traits.Copies = append(m.traits.Copies, fieldusage.PairFields(value, field)...)
	m.each(func(e *event.Event) error { return e.Set(field, event.String(value.Text(e))) })
}

func (m *mutate) rename(from, to *event.Template) {
	if from.Static() && to.Static() {
		m.traits.Renames = append(m.traits.Renames, [2]*event.Path{from.Path(nil), to.Path(nil)})
		m.traits.Replaces = append(m.traits.Replaces, to.Path(nil))
	}
	for _, name := range []*event.Template{from, to} {
		if name.Static() {
			m.traits.Handles = append(m.traits.Handles, event.ParsePath(name.String()))
		}
	}
	var mover mutateMover
	m.each(func(e *event.Event) error { return mover.move(e, from.Path(e), to.Path(e)) })
}

// mutateMover renames fields. It remembers the parent of the last nested one.
type mutateMover struct{ child, parent *event.Path }

func (r *mutateMover) move(e *event.Event, from, to *event.Path) error {
	found := e.Find(from)
	if found == nil {
		return from.Err()
	}
	oldKey, fromTop := from.Key()
	if newKey, toTop := to.Key(); fromTop && toTop && newKey != event.TimestampKey && to.Err() == nil {
		mutateRenameKey(&e.Object, oldKey, newKey)
		return nil
	}
	// The source goes first, so that a field can move beneath itself. If the
	// write then fails, it is put back.
	value := *found
	undoAt, undo := from, value
	if parent := r.parentOf(from); parent != nil && e.Get(parent).Kind() == event.KindArray {
		undoAt, undo = parent, e.Batch().Extend(e.Get(parent).Array())
	}
	e.Remove(from)
	err := e.Set(to, value)
	if err != nil && e.Set(undoAt, undo) != nil {
		e.Put(oldKey, value) // a column whose name is no reference
	}
	return err
}

func (r *mutateMover) parentOf(child *event.Path) *event.Path {
	if child != r.child {
		r.child, r.parent = child, nil
		if names := child.Names(); len(names) > 1 {
			r.parent = event.PathOf(names[:len(names)-1]...)
		}
	}
	return r.parent
}

// mutateRenameKey leaves the field in its place, so that columns keep their order.
func mutateRenameKey(o *event.Object, from, to event.Key) {
	if from != to {
		o.Delete(to)
	}
	for i := range o.Fields {
		if o.Fields[i].Key == from {
			o.Fields[i].Key = to
			return
		}
	}
}

func (m *mutate) merge(destination *event.Path, sources []*event.Path) {
	m.traits.Handles = append(m.traits.Handles, destination)
	for _, source := range sources {
		m.traits.Copies = append(m.traits.Copies, [2]*event.Path{source, destination})
		m.each(func(e *event.Event) error {
			if err := source.Err(); err != nil && e.Find(source) == nil {
				return err
			}
			b := e.Batch()
			into, added := e.Get(destination), b.Clone(e.Get(source))
			if into.Object() == nil && added.Object() == nil {
				return e.Set(destination, b.Extend(b.Items(into), b.Items(added)...))
			}
			if into.Object() != nil {
				for _, f := range added.Fields() {
					into.Object().Put(f.Key, f.Value)
				}
			}
			return nil
		})
	}
}

func (m *mutate) copy(source, destination *event.Path) {
	m.traits.Handles = append(m.traits.Handles, destination)
	m.traits.Copies = append(m.traits.Copies, [2]*event.Path{source, destination})
	m.traits.Replaces = append(m.traits.Replaces, destination)
	m.present(source, func(e *event.Event, v *event.Value) error {
		if v.IsNull() {
			return nil
		}
		return e.Set(destination, e.Batch().Clone(*v))
	})
}
