package filter

import (
	"datastash/event"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type truncateOptions struct {
	Fields []*event.Path `opt:"fields" doc:"Fields to shorten, with all text in their arrays and hashes. By default all fields."`
	Limit  int           `opt:"length_bytes,required" min:"0" doc:"Most bytes of UTF-8 to keep."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "truncate",
		Summary: "Shortens text without splitting a character.",
		Details: "A named field that is a number is cut as text, and stays a number if it is short enough. The common options apply only if something was cut.",
		Example: `truncate { fields => ["note"] length_bytes => 80 }`,
	}, newTruncate)
}

func newTruncate(_ *plugin.Env, o truncateOptions) (plugin.Filter, error) {
	var cut bool
	edit := stringEdit(func(_ *event.Batch, s string) string {
		cut = cut || len(s) > o.Limit
		return rubycompat.Truncate(s, o.Limit)
	})
	cutNumber := func(b *event.Batch, v *event.Value) {
		if v.IsNumber() && len(b.Text(*v)) > o.Limit {
			*v = event.String(b.Text(*v))
		}
	}
	traits := plugin.FilterTraits{Masks: o.Fields, Overwrites: o.Fields, EditsAll: o.Fields == nil}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		cut = false
		if o.Fields == nil {
			edit.applyToFields(e.Batch(), &e.Object)
		}
		for _, field := range o.Fields {
			if v := e.Find(field); v != nil {
				cutNumber(e.Batch(), v)
				edit.applyDeeply(e.Batch(), v)
			}
		}
		if !cut {
			e.Skip()
		}
	}), traits), nil
}
