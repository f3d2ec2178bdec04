package filter

import (
	"strings"

	"datastash/event"
	"datastash/internal/transform/redact"
	"datastash/plugin"
)

type jsonOptions struct {
	Source      *event.Path `opt:"source,required" doc:"Field that holds JSON text."`
	Target      *event.Path `opt:"target" doc:"Field to replace with the value. By default the value must be an object, whose fields go to the top level."`
	FailureTags []string    `opt:"tag_on_failure" default:"_jsonparsefailure" doc:"Tags for an event whose JSON cannot be read or stored."`
	SkipInvalid bool        `opt:"skip_on_invalid_json" doc:"Add no tag if the field is not JSON."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "json",
		Summary: "Reads the JSON in a field.",
		Details: "Numbers keep every digit, and keys are taken literally. At the top level, `@timestamp` is read as " +
			"ISO 8601. A missing or null field is left alone.",
		Example: `json { source => "payload" target => "order" }`,
	}, newJSON)
}

func newJSON(_ *plugin.Env, o jsonOptions) (plugin.Filter, error) {
	sources := []*event.Path{o.Source}
	traits := plugin.FilterTraits{Reads: sources, Parser: &plugin.Parser{Sources: sources, Target: o.Target, Redact: redact.JSON(o.Target)}}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		source := e.Get(o.Source)
		if source.IsNull() {
			e.Skip()
			return
		}
		s, _ := source.Str() // any other kind gives empty text, which is not JSON
		switch v, err := e.Batch().ParseJSON(s); {
		case err != nil && o.SkipInvalid && strings.HasPrefix(strings.TrimSpace(s), "{"):
			e.Fail() // a malformed object may hold hidden values
		case err != nil && o.SkipInvalid:
			e.Skip()
		case err == nil && o.Target == nil && v.Object() != nil:
			e.Absorb(v.Object())
		case err != nil || o.Target == nil || e.Set(o.Target, v) != nil:
			e.Fail(o.FailureTags...)
		}
	}), traits), nil
}
