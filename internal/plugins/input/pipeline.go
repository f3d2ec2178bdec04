package input

import (
	"context"

	"datastash/internal/engine/bus"
	"datastash/plugin"
)

type pipelineOptions struct {
	Address string `opt:"address,required" doc:"The name that other pipelines give in send_to."`
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "pipeline",
		Summary: "Takes the events that other pipelines of pipelines.yml send to it.",
		Details: "It ends when they all have. Events arrive as they were sent, with their types and `@metadata`.",
		Example: `pipeline { address => "orders" }`,
		Ignored: []string{"codec"},
	}, func(env *plugin.Env, o pipelineOptions) (plugin.Input, error) {
		codec, err := env.NewCodec("event")
		return &pipelineInput{env: env, address: o.Address, codec: codec}, err
	})
}

type pipelineInput struct {
	env     *plugin.Env
	address string
	codec   *plugin.Codec
	store   plugin.Positions
}

func (in *pipelineInput) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: in.env.Once, Address: in.address}
}

func (in *pipelineInput) Open(context.Context) (err error) {
	in.store, err = in.env.Positions("", "pipeline "+in.address)
	return err
}

func (in *pipelineInput) Run(ctx context.Context, sink plugin.Sink) error {
	return bus.Receive(ctx, in.address, sink, in.codec, in.store)
}
