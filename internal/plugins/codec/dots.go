package codec

import (
	"datastash/event"
	"datastash/plugin"
)

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "dots",
		Summary: "Writes one dot for each event.",
		Example: `dots`,
	}, func(*plugin.Env, struct{}) (*plugin.Codec, error) {
		return &plugin.Codec{Encode: func(dst []byte, _ *event.Event) []byte { return append(dst, '.') }}, nil
	})
}
