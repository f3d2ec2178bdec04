package codec

import (
	"slices"

	"datastash/event"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
)

type rubydebugOptions struct {
	Metadata bool `opt:"metadata" default:"false" doc:"Show @metadata too."`
}

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "rubydebug",
		Summary: "Writes events for people to read, one field on each line.",
		Example: `rubydebug { metadata => true }`,
	}, newRubydebug)
}

func newRubydebug(_ *plugin.Env, o rubydebugOptions) (*plugin.Codec, error) {
	return &plugin.Codec{Encode: func(dst []byte, e *event.Event) []byte {
		shown := &e.Object
		if o.Metadata && len(e.Metadata().Fields) > 0 {
			shown = &event.Object{Fields: slices.Clip(e.Fields)}
			shown.Append(event.MetadataKey, event.Hash(e.Metadata()))
		}
		return append(rubycompat.AppendIndented(dst, event.Hash(shown)), '\n')
	}}, nil
}
