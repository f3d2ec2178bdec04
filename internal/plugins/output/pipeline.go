package output

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/engine/bus"
	"datastash/plugin"
)

type pipelineOptions struct {
	SendTo []string `opt:"send_to,required" doc:"The addresses of the pipeline inputs that get a copy of each event."`
	Ensure bool     `opt:"ensure_delivery" default:"true" doc:"Wait for a pipeline that is being reloaded. If false, rows are set aside after ten seconds."`
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "pipeline",
		Summary: "Sends events to other pipelines of pipelines.yml.",
		Details: "A row counts as delivered when those pipelines have delivered it, so a slow one slows the sender.",
		Example: `pipeline { send_to => ["orders"] }`,
		Ignored: []string{"codec"},
	}, func(env *plugin.Env, o pipelineOptions) (plugin.Output, error) {
		if len(o.SendTo) == 0 {
			return nil, plugin.BadOption("send_to", "there is no address in the list")
		}
		codec, err := env.NewCodec("event")
		return &pipelineOutput{o, codec}, err
	})
}

type pipelineOutput struct {
	pipelineOptions
	codec *plugin.Codec
}

func (o *pipelineOutput) Traits() plugin.OutputTraits { return plugin.OutputTraits{SendTo: o.SendTo} }

func (o *pipelineOutput) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		c.Data = o.codec.Encode(c.Data, e)
		return nil
	})
}

func (o *pipelineOutput) Write(ctx context.Context, d *plugin.Delivery) error {
	if !o.Ensure {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
	}
	var sending sync.WaitGroup
	errs := make([]error, len(o.SendTo))
	for i, address := range o.SendTo {
		sending.Go(func() { errs[i] = bus.Send(ctx, address, d.Chunks) })
	}
	sending.Wait()
	for i, err := range errs {
		if err != nil && (o.Ensure || errors.Is(err, context.Canceled)) {
			return err
		}
		for _, c := range d.Chunks {
			for row := 0; err != nil && row < len(c.Rows); row++ {
				c.Refuse(row, fmt.Sprintf("the pipeline at the address %q is not running", o.SendTo[i]))
			}
		}
	}
	return nil
}
