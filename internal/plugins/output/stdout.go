package output

import (
	"context"

	"datastash/internal/storage/device"
	"datastash/plugin"
)

type stdoutOptions struct {
	Codec *plugin.Codec `opt:"codec" default:"rubydebug" doc:"How each event is written."`
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "stdout",
		Summary: "Writes events to standard output.",
		Details: "If the program that reads it stops early, the run ends with an error, and no position advances " +
			"past what was written. After a crash, the last rows may be written again.",
		Example: `stdout { codec => json_lines }`,
	}, func(_ *plugin.Env, o stdoutOptions) (plugin.Output, error) {
		return &stdoutOutput{format: codecFormat(o.Codec, nil), device: device.Stdout()}, nil
	})
}

type stdoutOutput struct {
	stream
	device *device.Device
}

func (o *stdoutOutput) Traits() plugin.OutputTraits { return plugin.OutputTraits{WritesStdout: true} }

func (o *stdoutOutput) Write(_ context.Context, d *plugin.Delivery) error {
	for _, c := range d.Chunks {
		if err := o.device.Write(o.take(c)); err != nil {
			return err
		}
	}
	return nil
}
