package input

import (
	"context"
	"errors"
	"io"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/connector/subprocess"
	"datastash/plugin"
)

type pipeOptions struct {
	subprocess.Options
	Codec *plugin.Codec `opt:"codec" default:"line" doc:"How the program's output is read."`
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "pipe",
		Summary: "Runs a program and reads what it writes.",
		Details: "The input ends when the program does. If the program fails, its complete lines are delivered, " +
			"and the run then ends with an error. Events get `host` and `command`, and a CSV table is read as from a file.",
		Example: `pipe { command => ["gzip", "-dc", "orders.jsonl.gz"] codec => json_lines }`,
	}, newPipe)
}

type pipeInput struct {
	command subprocess.Command
	codec   *plugin.Codec
	fields  []plugin.SourceField
}

func newPipe(env *plugin.Env, o pipeOptions) (plugin.Input, error) {
	command, err := o.Check()
	return &pipeInput{command, o.Codec, []plugin.SourceField{
		{Path: env.Field("host", "[host][name]"), Value: event.String(env.Hostname)},
		{Path: env.Field("command", "[process][command_line]"), Value: event.String(diag.Redact(strings.Join(command, " ")))},
	}}, err
}

func (p *pipeInput) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: true, Volatile: true}
}

func (p *pipeInput) Run(ctx context.Context, sink plugin.Sink) error {
	stream, err := sink.Stream(plugin.StreamConfig{
		Source: &plugin.Source{Name: p.command.String(), ID: plugin.NewID(), Fields: p.fields},
		Codec:  p.codec,
		Table:  true,
	})
	if err != nil {
		return err
	}
	process, output, err := p.command.StartPiped()
	if err != nil {
		return err
	}
	defer output.Close()
	defer process.Stop()
	defer context.AfterFunc(ctx, process.Stop)()
	process.CloseInput()
	text := &pipeOutput{Reader: output}
	if _, err := stream.ReadFrom(text); err != nil {
		return err
	}
	failure := process.Wait()
	if failure != nil && text.last != '\n' {
		stream.Abandon() // half a row must not pass for a whole one
	} else if err := stream.Close(nil); err != nil {
		return err
	}
	if failure == nil || ctx.Err() != nil {
		return nil
	}
	return errors.Join(sink.Drain(), failure)
}

// pipeOutput remembers the last byte that was read.
type pipeOutput struct {
	io.Reader
	last byte
}

func (o *pipeOutput) Read(p []byte) (int, error) {
	n, err := o.Reader.Read(p)
	if n > 0 {
		o.last = p[n-1]
	}
	return n, err
}
