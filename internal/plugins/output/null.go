package output

import (
	"context"

	"datastash/event"
	"datastash/plugin"
)

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "null",
		Summary: "Discards events, for trying and timing a pipeline.",
		Example: `null {}`,
		Ignored: []string{"codec"},
	}, func(*plugin.Env, struct{}) (plugin.Output, error) { return nullOutput{}, nil })
}

type nullOutput struct{}

func (nullOutput) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(*plugin.Chunk, *event.Event) error { return nil })
}

func (nullOutput) Write(context.Context, *plugin.Delivery) error { return nil }
