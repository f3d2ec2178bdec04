package pipeline

import (
	"slices"

	"datastash/event"
	"datastash/plugin"
)

var typeKey = event.KeyOf("type")

// sourceFieldSetter gives events the fields of their input and source.
type sourceFieldSetter struct {
	input  *input
	source *plugin.Source
	codec  *plugin.Codec

	flat     []event.Field
	nested   []plugin.SourceField
	metadata *event.Object
	// fresh says that no decoded event has any of flat.
	fresh bool

	// omitter, if set, is a first filter that would remove the omitted fields
	// unread. They are set only if it fails.
	omitter *step
	omitted []event.Field
}

func (s *sourceFieldSetter) prepare(f *sourceContext, steps []*step) {
	if s.input == f.input && s.source == f.source && s.codec == f.codec {
		return
	}
	*s = sourceFieldSetter{input: f.input, source: f.source, codec: f.codec, fresh: f.codec.Text && f.codec.NewFilter == nil}
	if !f.input.bare && !f.codec.WholeEvents {
		s.add(event.TimestampKey, event.Null())
		s.add(event.VersionKey, event.String("1"))
	}
	for _, field := range f.source.Fields {
		if key, ok := field.Path.Key(); ok && field.Value.Array() == nil && field.Value.Object() == nil && key != event.MessageKey && key.String() != "event" {
			s.add(key, field.Value)
		} else if names := field.Path.Names(); len(names) == 2 && names[0] == "@metadata" {
			if s.metadata == nil {
				s.metadata = new(event.Object)
			}
			s.metadata.Put(event.KeyOf(names[1]), field.Value)
		} else {
			s.nested = append(s.nested, field)
		}
	}
	if replay := f.source.Replay; replay != nil && replay.Type != "" {
		s.add(typeKey, event.String(replay.Type))
	}
	if f.input.Type != "" {
		s.add(typeKey, event.String(f.input.Type))
	}
	if len(steps) > 0 && steps[0].filter != nil && steps[0].traits.Reads != nil &&
		areStatic(steps[0].common.AddField) && areStatic(f.input.AddField, f.input.Tags...) {
		s.omit(steps[0])
	}
}

func (s *sourceFieldSetter) add(key event.Key, v event.Value) {
	if !slices.ContainsFunc(s.flat, func(f event.Field) bool { return f.Key == key }) {
		s.flat = append(s.flat, event.Field{Key: key, Value: v})
	}
}

func (s *sourceFieldSetter) omit(first *step) {
	if !areStatic(nil, first.common.RemoveField...) {
		return
	}
	s.omitter = first
	names := func(p *event.Path, key event.Key) bool { return p.Names()[0] == key.String() }
	s.flat = slices.DeleteFunc(s.flat, func(f event.Field) bool {
		removed := slices.ContainsFunc(first.common.RemoveField, func(t *event.Template) bool {
			key, ok := t.Path(nil).Key()
			return ok && key == f.Key
		})
		needed := slices.ContainsFunc(first.traits.Reads, func(p *event.Path) bool { return names(p, f.Key) }) ||
			slices.ContainsFunc(s.input.AddField, func(added plugin.Pair[*event.Template, []*event.Template]) bool {
				return names(added.Key.Path(nil), f.Key)
			})
		if removed && !needed {
			s.omitted = append(s.omitted, f)
		}
		return removed && !needed
	})
}

func (s *sourceFieldSetter) apply(events []*event.Event) {
	if len(events) == 0 {
		return
	}
	now := event.Now()
	for _, fields := range [][]event.Field{s.flat, s.omitted} {
		if len(fields) > 0 && fields[0].Key == event.TimestampKey {
			fields[0].Value = now
		}
	}
	var replayed []string
	if s.source.Replay != nil {
		replayed = s.source.Replay.Tags
	}
	more := len(s.nested)+len(s.input.AddField)+len(s.input.Tags)+len(replayed) > 0
	if len(s.flat) == 0 && !more {
		return
	}
	for _, e := range events {
		if s.fresh {
			e.Fields = append(e.Fields, s.flat...)
		} else {
			setMissing(e, s.flat)
		}
		if more {
			s.decorate(e, replayed)
		}
	}
}

func (s *sourceFieldSetter) decorate(e *event.Event, replayed []string) {
	for _, field := range s.nested {
		if e.Find(field.Path) == nil {
			_ = e.Set(field.Path, e.Batch().Clone(field.Value)) // the event's own value is in the way, and stays
		}
	}
	addFields(e, s.input.AddField)
	for _, tag := range s.input.Tags {
		e.AddTag(tag.Text(e))
	}
	for _, tag := range replayed {
		if !e.HasTag(tag) {
			e.AddTag(tag)
		}
	}
}

// restore sets the omitted fields of events on which the omitter failed.
func (s *sourceFieldSetter) restore(events []*event.Event) {
	for _, e := range events {
		if !e.Succeeded() {
			setMissing(e, s.omitted)
		}
	}
}

func setMissing(e *event.Event, fields []event.Field) {
	for _, field := range fields {
		if e.Lookup(field.Key) == nil {
			e.Fields = append(e.Fields, field)
		}
	}
}
