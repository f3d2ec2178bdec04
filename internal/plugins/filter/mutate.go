package filter

import (
	"errors"
	"slices"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type mutateOptions struct {
	Coerce     plugin.Hash[*event.Path, *event.Template]     `opt:"coerce" doc:"Gives a value to fields that are null."`
	Rename     plugin.Hash[*event.Template, *event.Template] `opt:"rename" doc:"Moves fields: old name => new name."`
	Update     plugin.Hash[*event.Path, *event.Template]     `opt:"update" doc:"Sets fields that exist."`
	Replace    plugin.Hash[*event.Path, *event.Template]     `opt:"replace" doc:"Sets fields, whether they exist or not."`
	Convert    plugin.Hash[*event.Path, string]              `opt:"convert" enum:"integer,integer_eu,float,float_eu,string,boolean" doc:"Changes the type of fields. The _eu types read 1.234,5."`
	Gsub       []string                                      `opt:"gsub" doc:"Replaces every match, given triples of field, regular expression and replacement. \\1 is the first group. A number that it changes becomes text; but one that this block converts is left alone by a pattern that is literal or matches only punctuation."`
	Uppercase  []*event.Path                                 `opt:"uppercase" doc:"Fields to put in upper case."`
	Capitalize []*event.Path                                 `opt:"capitalize" doc:"Fields to start with a capital and go on in lower case."`
	Lowercase  []*event.Path                                 `opt:"lowercase" doc:"Fields to put in lower case."`
	Strip      []*event.Path                                 `opt:"strip" doc:"Fields to rid of ASCII whitespace at both ends."`
	Split      plugin.Hash[*event.Path, string]              `opt:"split" doc:"Turns text into an array: field => separator. One space means any run of whitespace."`
	Join       plugin.Hash[*event.Path, string]              `opt:"join" doc:"Turns an array into text: field => separator."`
	Merge      plugin.Hash[*event.Path, []*event.Path]       `opt:"merge" doc:"Adds hashes to a hash, or other values to an array: destination => sources."`
	Copy       plugin.Hash[*event.Path, *event.Path]         `opt:"copy" doc:"Copies fields: source => destination."`
	Tag        string                                        `opt:"tag_on_failure" default:"_mutate_error" doc:"Tag for an event on which an operation fails."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "mutate",
		Summary: "Renames, converts, cleans, splits and copies fields.",
		Details: "Operations run in the order of the options below, whatever the order written. For another order, " +
			"use several blocks.\n\n" +
			"`convert` never invents a number. Text such as `12kg` or `4,50` stays as it is, the event is tagged, and " +
			"the rest of the block runs. Empty text becomes null. Commas may only group digits in threes." +
			" In a table, `(42.10)`, `42.10-` and `1 250.50` are numbers; a currency or percent sign is not removed.\n\n" +
			"Any other failure, such as writing beneath a field that is not a hash, tags the event and ends the " +
			"block, though `remove_field` still applies. A row of a CSV file is then set aside, since a mask may " +
			"have been skipped. So is any event on which `gsub` takes over a second.",
		Example: `mutate { rename => { "Sku" => "sku" } convert => { "Price" => "float" } strip => ["Name"] }`,
		Refused: map[string]string{"remove": "use remove_field"},
	}, newMutate)
}

// mutate takes the whole batch through one operation on one field at a time,
// which keeps its loops tight and their branches predictable.
type mutate struct {
	steps  []mutateStep
	tag    string
	traits plugin.FilterTraits
	// converted are the fields of convert.
	converted []*event.Path

	failed bool           // the current step has cut an event short
	alive  []*event.Event // room for the events that go on
	values []*event.Value // room for a column
}

type mutateStep func(b *event.Batch, events []*event.Event)

func newMutate(_ *plugin.Env, o mutateOptions) (plugin.Filter, error) {
	m := &mutate{tag: o.Tag, traits: plugin.FilterTraits{AlwaysRemoves: true}}
	addPairs(o.Coerce, m.coerce)
	addPairs(o.Rename, m.rename)
	addPairs(o.Update, m.update)
	addPairs(o.Replace, m.replace)
	addPairs(o.Convert, m.convert)
	for _, pair := range o.Convert {
		m.converted = append(m.converted, pair.Key)
	}
	err := m.gsubs(o.Gsub)
	for _, field := range o.Uppercase {
		m.edit(field, appendingEdit(rubycompat.AppendUpper))
	}
	for _, field := range o.Capitalize {
		m.edit(field, appendingEdit(rubycompat.AppendCapitalized))
	}
	for _, field := range o.Lowercase {
		m.column(field, mutateLowercase)
	}
	for _, field := range o.Strip {
		m.column(field, mutateStrip)
	}
	addPairs(o.Split, m.split)
	addPairs(o.Join, m.join)
	addPairs(o.Merge, m.merge)
	addPairs(o.Copy, m.copy)
	return m, err
}

func addPairs[K, V any](pairs plugin.Hash[K, V], add func(K, V)) {
	for _, pair := range pairs {
		add(pair.Key, pair.Value)
	}
}

func (m *mutate) Traits() plugin.FilterTraits { return m.traits }

func (m *mutate) Filter(b *event.Batch) {
	events := b.Events
	for _, step := range m.steps {
		step(b, events)
		if m.failed {
			m.alive = slices.DeleteFunc(append(m.alive[:0], events...), func(e *event.Event) bool { return !e.Succeeded() })
			events, m.failed = m.alive, false
		}
	}
}

// check ends the block for e, if err is not nil.
func (m *mutate) check(e *event.Event, err error) {
	if err == nil {
		return
	}
	m.failed = true
	if e.Batch().Table || errors.Is(err, regex.ErrTimeout) {
		e.Reject(m.tag, err)
	} else {
		e.Fail(m.tag)
	}
}

// each adds a step that works on every event.
func (m *mutate) each(apply func(e *event.Event) error) {
	m.steps = append(m.steps, func(_ *event.Batch, events []*event.Event) {
		for _, e := range events {
			if err := apply(e); err != nil {
				m.check(e, err)
			}
		}
	})
}

// column adds a step that works on one field of all events at once. values has
// an entry for each event, which is nil where the field is missing.
func (m *mutate) column(field *event.Path, apply func(b *event.Batch, events []*event.Event, values []*event.Value)) {
	key, _ := field.Key()
	place := 0
	m.steps = append(m.steps, func(b *event.Batch, events []*event.Event) {
		m.values = slices.Grow(m.values[:0], len(events))
		values := m.values[:len(events)]
		for i, e := range events {
			// This is Event.Find's own guess, without the cost of a call.
			if uint(place) < uint(len(e.Fields)) && e.Fields[place].Key == key {
				values[i] = &e.Fields[place].Value
			} else if values[i] = e.Find(field); values[i] == nil {
				m.check(e, field.Err())
			} else if key != (event.Key{}) {
				place = slices.IndexFunc(e.Fields, func(f event.Field) bool { return f.Key == key })
			}
		}
		apply(b, events, values)
	})
}

// present adds a step that works on a field wherever it exists.
func (m *mutate) present(field *event.Path, apply func(e *event.Event, v *event.Value) error) {
	m.column(field, func(_ *event.Batch, events []*event.Event, values []*event.Value) {
		for i, v := range values {
			if v == nil {
				continue
			}
			if err := apply(events[i], v); err != nil {
				m.check(events[i], err)
			}
		}
	})
}
