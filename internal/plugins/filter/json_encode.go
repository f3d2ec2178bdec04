package filter

import (
	"cmp"

	"datastash/event"
	"datastash/plugin"
)

type jsonEncodeOptions struct {
	Source *event.Path `opt:"source,required" doc:"Field to encode."`
	Target *event.Path `opt:"target" doc:"Field that gets the JSON text. By default source."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "json_encode",
		Summary: "Writes a field's value as JSON text.",
		Details: "A missing field stays missing. If target cannot be set, the event gets the tag `_jsongeneratefailure`.",
		Example: `json_encode { source => "order" target => "order_json" }`,
	}, newJSONEncode)
}

func newJSONEncode(_ *plugin.Env, o jsonEncodeOptions) (plugin.Filter, error) {
	target := cmp.Or(o.Target, o.Source)
	traits := plugin.FilterTraits{Handles: []*event.Path{target}, Copies: [][2]*event.Path{{o.Source, target}}}
	if !samePath(o.Source, target) {
		traits.Replaces = traits.Handles
	}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		value, b := e.Find(o.Source), e.Batch()
		if value == nil {
			e.Skip()
		} else if e.Set(target, event.String(b.Keep(value.AppendJSON(b.Buffer(256))))) != nil {
			e.Fail("_jsongeneratefailure")
		}
	}), traits), target.Err()
}
