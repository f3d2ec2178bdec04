package pipeline

import (
	"datastash/event"
	"datastash/plugin"
)

// CommonOptions are those that every plugin has.
type CommonOptions struct {
	ID  string `opt:"id" doc:"A name for this use of the plugin, for rejects and monitoring."`
	ECS string `opt:"ecs_compatibility" enum:"disabled,v1,v8" doc:"Whether fields get the names of Logstash 8 and 9. Without it, the pipeline's setting holds."`
}

type (
	addedFields = plugin.Hash[*event.Template, []*event.Template]
	addedField  = plugin.Pair[*event.Template, []*event.Template]
)

// InputOptions are those that every input has.
type InputOptions struct {
	CommonOptions
	Type     string            `opt:"type" doc:"Sets the field type, unless the event has one."`
	Tags     []*event.Template `opt:"tags" doc:"Tags to add to each event."`
	AddField addedFields       `opt:"add_field" doc:"Fields to add to each event."`
}

// FilterOptions are those that every filter has. They apply, in this order, to
// each event on which the filter succeeds.
type FilterOptions struct {
	CommonOptions
	AddField    addedFields       `opt:"add_field" doc:"Fields to add if the filter succeeds. A field that is already there becomes an array."`
	RemoveField []*event.Template `opt:"remove_field" doc:"Fields to remove if the filter succeeds."`
	AddTag      []*event.Template `opt:"add_tag" doc:"Tags to add if the filter succeeds."`
	RemoveTag   []*event.Template `opt:"remove_tag" doc:"Tags to remove if the filter succeeds."`

	// removed, if set, is all of RemoveField.
	removed *event.KeySet
}

// OutputOptions are those that every output has.
type OutputOptions struct{ CommonOptions }

var ignoredOptions = map[plugin.Kind][]string{
	plugin.KindInput:  {"enable_metric"},
	plugin.KindFilter: {"enable_metric", "periodic_flush"},
	plugin.KindOutput: {"enable_metric", "workers"},
	plugin.KindCodec:  {"enable_metric"},
}

// formerConditions are options that Logstash 2 gave up.
var formerConditions = map[string]string{
	"type":         `put the plugin inside if [type] == "..." { }`,
	"tags":         `put the plugin inside if "..." in [tags] { }, or use add_tag to add one`,
	"exclude_tags": `put the plugin inside if "..." not in [tags] { }`,
}

func (o *FilterOptions) decorates() bool {
	return len(o.AddField)+len(o.RemoveField)+len(o.AddTag)+len(o.RemoveTag) > 0
}

// prepare lets fields with fixed, plain names be removed in one pass.
func (o *FilterOptions) prepare() {
	keys := new(event.KeySet)
	for _, name := range o.RemoveField {
		if !name.Static() {
			return
		}
		key, ok := name.Path(nil).Key()
		if !ok {
			return
		}
		keys.Add(key)
	}
	if len(o.RemoveField) > 0 {
		o.removed = keys
	}
}

func (o *FilterOptions) decorate(e *event.Event) {
	if len(o.AddField) > 0 {
		addFields(e, o.AddField)
	}
	if len(o.RemoveField) > 1 && o.removed != nil {
		e.DeleteAll(o.removed)
	} else {
		removeFields(e, o.RemoveField)
	}
	for _, tag := range o.AddTag {
		e.AddTag(tag.Text(e))
	}
	for _, tag := range o.RemoveTag {
		e.RemoveTag(tag.Text(e))
	}
}

func addFields(e *event.Event, fields addedFields) {
	for _, field := range fields {
		path := field.Key.Path(e)
		for _, value := range field.Value {
			if e.Add(path, event.String(value.Text(e))) != nil {
				e.Warn("_addfieldfailure")
			}
		}
	}
}

func removeFields(e *event.Event, names []*event.Template) {
	for _, name := range names {
		e.Remove(name.Path(e))
	}
}

// areStatic reports whether no name or value looks at the event.
func areStatic(fields addedFields, more ...*event.Template) bool {
	for _, field := range fields {
		more = append(append(more[:len(more):len(more)], field.Key), field.Value...)
	}
	for _, t := range more {
		if !t.Static() {
			return false
		}
	}
	return true
}
